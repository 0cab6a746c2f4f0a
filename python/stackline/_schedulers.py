"""Tells the library when a thread turns from one task to another.

Python has no hook for that, so the few methods through which an event loop runs a task are wrapped.
That is done whether or not anything listens, since a recorder may attach in the middle of a step.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
import threading
from collections.abc import Callable, Sequence
from contextvars import Context
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ._labels import NO_LABELS, Scope, scope
from ._loader import core, unavailable_reason

if TYPE_CHECKING:
    from asyncio import Handle

Function = Callable[..., Any]

# A task or greenlet keeps its strand in this attribute, so the two are freed together.
_STRAND = "_stackline_strand"


def _wrap(owner: type, name: str, make: Callable[[Function], Function]) -> None:
    if original := getattr(owner, name, None):
        setattr(owner, name, functools.wraps(original)(make(original)))


def _task_types() -> tuple[type, ...]:
    tasks = sys.modules["asyncio.tasks"]
    return tasks.Task, getattr(tasks, "_PyTask", tasks.Task)


def _follow_handles(run: Function) -> Function:
    task_types, new_strand = _task_types(), core.Strand

    def run_in_strand(handle: Handle) -> object:
        fields: Any = handle
        task = getattr(fields._callback, "__self__", None)
        is_task = issubclass(type(task), task_types)
        strand = (is_task and getattr(task, _STRAND, None)) or new_strand()
        try:
            strand.enter(fields._context.get(scope, NO_LABELS).packed)
            return run(handle)
        finally:
            if strand.leave() and is_task:
                setattr(task, _STRAND, strand)

    return run_in_strand


def _run_step(task: object, step: Function, *arguments: object) -> None:
    strand = getattr(task, _STRAND, None) or core.Strand()
    try:
        strand.enter(scope.get().packed)
        step(*arguments)
    finally:
        if strand.leave():
            setattr(task, _STRAND, strand)


def _follow_call_soon(call_soon: Function) -> Function:
    """For a loop whose handles are not Python's. Every step of a task is scheduled through this."""
    task_types = _task_types()

    def call_in_strand(loop: object, callback: object, *rest: object, **keywords: object) -> object:
        task = getattr(callback, "__self__", None)
        if issubclass(type(task), task_types):
            return call_soon(loop, _run_step, task, callback, *rest, **keywords)
        return call_soon(loop, callback, *rest, **keywords)

    return call_in_strand


def _follow_eager_start(create_task: Function) -> Function:
    """An eager task takes its first step inside create_task."""
    task_types = _task_types()

    def create_in_strand(*arguments: object, **keywords: object) -> object:
        strand, context = core.Strand(), keywords.get("context")
        labels = context.get(scope, NO_LABELS) if isinstance(context, Context) else scope.get()
        try:
            strand.enter(labels.packed)
            task = create_task(*arguments, **keywords)
        finally:
            is_used = strand.leave()
        if is_used and issubclass(type(task), task_types):
            setattr(task, _STRAND, strand)
        return task

    return create_in_strand


def _run_labelled(labels: Scope, function: Function, *arguments: object) -> object:
    token, before = scope.set(labels), core.swap_labels(labels.packed)
    try:
        return function(*arguments)
    finally:
        scope.reset(token)
        core.swap_labels(before)


def _follow_executor(run_in_executor: Function) -> Function:
    from concurrent.futures import ThreadPoolExecutor

    def run_with_labels(loop: object, executor: object, func: object, *rest: object) -> object:
        labels, pool = scope.get(), executor or getattr(loop, "_default_executor", None)
        # Any other kind of pool may have to pickle the function.
        if labels.values and (pool is None or type(pool) is ThreadPoolExecutor):
            return run_in_executor(loop, executor, _run_labelled, labels, func, *rest)
        return run_in_executor(loop, executor, func, *rest)

    return run_with_labels


def _follow_loop(loop_type: type) -> None:
    _wrap(loop_type, "run_in_executor", _follow_executor)
    if sys.version_info >= (3, 12):
        _wrap(loop_type, "create_task", _follow_eager_start)


def _follow_asyncio(asyncio: ModuleType) -> None:
    _wrap(asyncio.Handle, "_run", _follow_handles)
    _follow_loop(asyncio.BaseEventLoop)


def _follow_uvloop(uvloop: ModuleType) -> None:
    _wrap(uvloop.Loop, "call_soon", _follow_call_soon)
    _follow_loop(uvloop.Loop)


class _AfterImport:
    """Stands in for a module's loader, until that has run."""

    def __init__(self, loader: object, follow: Callable[[ModuleType], None]) -> None:
        self._loader: Any = loader
        self._follow = follow

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._follow(module)


class _ImportWatch:
    """Importing asyncio takes longer than starting Python, so it is left to the program."""

    def __init__(self) -> None:
        self.waiting = {"asyncio": _follow_asyncio, "uvloop": _follow_uvloop}
        self.searching: set[tuple[int, str]] = set()  # Another finder may also ask all the rest.

    def follow(self, module: ModuleType) -> None:
        if follow := self.waiting.pop(module.__name__, None):
            # A module that only has the name of an event loop must still import.
            with contextlib.suppress(AttributeError, KeyError):
                follow(module)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        search = (threading.get_ident(), name)
        if name not in self.waiting or search in self.searching:
            return None
        self.searching.add(search)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self.searching.remove(search)
        if spec and hasattr(spec.loader, "exec_module"):
            loader: Any = _AfterImport(spec.loader, self.follow)
            spec.loader = loader
        return spec


def follow_event_loops() -> None:
    watch = _ImportWatch()
    for name in list(watch.waiting):
        if module := sys.modules.get(name):
            watch.follow(module)
    if watch.waiting:
        sys.meta_path.insert(0, watch)


def follow_greenlets() -> None:
    """Gives each greenlet of this thread its own zones and labels, as gevent and eventlet need."""
    greenlet = importlib.import_module("greenlet")
    earlier = greenlet.gettrace()
    if unavailable_reason is not None or getattr(earlier, "__module__", None) == __name__:
        return

    def enter(target: object) -> None:
        if _STRAND not in vars(target):
            setattr(target, _STRAND, core.Strand())
        getattr(target, _STRAND).enter(scope.get().packed)

    def on_switch(event: str, greenlets: tuple[object, object]) -> None:
        origin, target = greenlets
        if strand := getattr(origin, _STRAND, None):
            strand.leave()
        enter(target)
        if earlier:
            earlier(event, greenlets)

    greenlet.settrace(on_switch)
    enter(greenlet.getcurrent())
