"""Wraps a function in a zone. The wrapper is of the same kind, since frameworks look at that."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ._labels import encode, scope
from ._loader import core

Function = Callable[..., Any]


def decorate_bare(function: object, subsystem: str) -> object:
    """For `@zone` without a name."""
    target = getattr(function, "__func__", function)
    if not callable(target):
        raise TypeError(f"name must be a str, not {type(function)}")
    name = getattr(target, "__qualname__", type(target).__qualname__)
    return decorate(function, core.zone(name, subsystem=subsystem))


def decorate(function: object, zone: core.Zone) -> object:
    if isinstance(function, (staticmethod, classmethod)):
        inner: Any = decorate(function.__func__, zone)
        return type(function)(inner)
    if isinstance(function, type) or not callable(function):
        raise TypeError(f"a zone decorates a function, not {function!r}")

    if code := getattr(inspect.unwrap(function), "__code__", None):
        name = getattr(function, "__qualname__", code.co_name)
        zone = zone._at(encode(name), encode(code.co_filename), code.co_firstlineno)
    if inspect.iscoroutinefunction(function):
        wrap = _wrap_coroutine
    elif inspect.isasyncgenfunction(function):
        wrap = _wrap_async_generator
    elif inspect.isgeneratorfunction(function):
        wrap = _wrap_generator
    else:
        wrap = _wrap_function
    return functools.wraps(function)(wrap(function, zone))


class _Call:
    """One call of a function that can be suspended. Its zone is open only while it runs."""

    __slots__ = ("has_begun", "strand", "zone")

    def __init__(self, zone: core.Zone) -> None:
        self.zone = zone
        self.strand = core.Strand()
        self.has_begun = False

    def step(self, resume: Function, value: object, stop_is_end: bool) -> object:
        labels = scope.get()
        self.strand.enter(labels.packed)
        if not self.has_begun:
            self.has_begun = True
            self.zone.__enter__()
        try:
            return resume(value)
        except BaseException as error:
            if stop_is_end or not isinstance(error, StopIteration):
                self.zone.__exit__()
            raise
        finally:
            self.strand.leave()
            if scope.get() is not labels:  # A generator shares its caller's context.
                core.swap_labels(scope.get().packed)

    @types.coroutine
    def run(self, steps: Generator[Any, Any, Any], is_whole: bool) -> Generator[Any, Any, Any]:
        """Like `yield from steps`."""
        resume: Function = steps.send
        box: list[object] = [None]  # So that nothing stays referenced from here while suspended.
        while True:
            try:
                box.append(self.step(resume, box.pop(), is_whole))
            except StopIteration as stop:
                return stop.value
            try:
                box.append((yield box.pop()))
                resume = steps.send
            except BaseException as error:
                box.append(error)
                resume = steps.throw


def _wrap_function(function: Function, zone: core.Zone) -> Function:
    def in_zone(*arguments: object, **keywords: object) -> object:
        with zone:
            return function(*arguments, **keywords)

    return in_zone


def _wrap_generator(function: Function, zone: core.Zone) -> Function:
    def in_zone(*arguments: object, **keywords: object) -> Generator[Any, Any, Any]:
        return (yield from _Call(zone).run(function(*arguments, **keywords), True))

    code = getattr(function, "__code__", None)
    is_awaitable = code is not None and code.co_flags & inspect.CO_ITERABLE_COROUTINE
    return types.coroutine(in_zone) if is_awaitable else in_zone


def _wrap_coroutine(function: Function, zone: core.Zone) -> Function:
    async def in_zone(*arguments: object, **keywords: object) -> object:
        # Where the event loop is followed, a plain await keeps the task's stack readable.
        if core.in_strand() and _in_asyncio_task():
            with zone:
                return await function(*arguments, **keywords)
        return await _Call(zone).run(function(*arguments, **keywords).__await__(), True)

    return in_zone


def _in_asyncio_task() -> bool:
    try:
        return sys.modules["asyncio"].current_task() is not None
    except (KeyError, RuntimeError):
        return False


def _wrap_async_generator(function: Function, zone: core.Zone) -> Function:
    async def in_zone(*arguments: object, **keywords: object) -> AsyncGenerator[Any, Any]:
        call, inner = _Call(zone), function(*arguments, **keywords)
        # The event loop closes this wrapper, and that closes `inner`. It must not close both.
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, lambda generator: None)
        try:
            step = inner.asend(None)
        finally:
            sys.set_asyncgen_hooks(*hooks)
        while True:
            try:
                item = await call.run(step, False)
            except StopAsyncIteration:
                return
            try:
                step = inner.asend((yield item))
            except BaseException as error:
                step = inner.athrow(error)

    return in_zone
