"""Wraps a function in a zone. The wrapper is of the same kind, since frameworks look at that.

It is written in Python, so that a deep recursion takes no more of the C stack than it did. Its
frames say that they are at the line of the decorator, so tracebacks show only the program's files.
"""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ._labels import NO_LABELS, encode, scope
from ._loader import core
from ._locations import Location, location_of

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
    location = location_of(function)
    return functools.wraps(function)(wrap(function, zone, location))


def _driver(zone: core.Zone, location: Location) -> Function:
    """For a function that can be suspended. Its zone is open only while it runs."""

    @types.coroutine
    @location.apply
    def run(
        strand: core.Strand, steps: Generator[Any, Any, Any], begins: bool, ends: bool, awaits: bool
    ) -> Generator[Any, Any, Any]:
        """Like `yield from steps`. The zone `ends` with them, and with any exception."""
        resume: Function = steps.send
        box: list[object] = [None]  # So that nothing stays referenced from here while suspended.
        while True:
            labels = scope.get(NO_LABELS)
            strand.enter(labels.packed)
            if begins:
                begins = False
                zone.__enter__()
            try:
                box.append(resume(box.pop()))
            except StopIteration as stop:
                if ends:
                    zone.__exit__()
                return stop.value
            except BaseException:
                zone.__exit__()
                raise
            finally:
                strand.leave()
                if scope.get(NO_LABELS) is not labels:  # A generator shares its caller's context.
                    core.swap_labels(scope.get(NO_LABELS).packed)
            if awaits:
                strand.park()
            try:
                box.append((yield box.pop()))
                resume = steps.send
            except BaseException as error:
                box.append(error)
                resume = steps.throw

    return run


def _wrap_function(function: Function, zone: core.Zone, location: Location) -> Function:
    @location.apply
    def in_zone(*arguments: object, **keywords: object) -> object:
        with zone:
            return function(*arguments, **keywords)

    return in_zone


def _wrap_generator(function: Function, zone: core.Zone, location: Location) -> Function:
    code, run = getattr(function, "__code__", None), _driver(zone, location)
    is_awaitable = code is not None and bool(code.co_flags & inspect.CO_ITERABLE_COROUTINE)

    @location.apply
    def in_zone(*arguments: object, **keywords: object) -> Generator[Any, Any, Any]:
        steps = function(*arguments, **keywords)
        return (yield from run(core.Strand(), steps, True, True, is_awaitable))

    return types.coroutine(in_zone) if is_awaitable else in_zone


def _wrap_coroutine(function: Function, zone: core.Zone, location: Location) -> Function:
    run = _driver(zone, location)

    @location.apply
    async def in_zone(*arguments: object, **keywords: object) -> object:
        # Where the event loop is followed, a plain await keeps the task's stack readable.
        if core.in_task():
            with zone:
                return await function(*arguments, **keywords)
        steps = function(*arguments, **keywords).__await__()
        return await run(core.Strand(), steps, True, True, True)

    return in_zone


def _wrap_async_generator(function: Function, zone: core.Zone, location: Location) -> Function:
    run = _driver(zone, location)

    @location.apply
    async def in_zone(*arguments: object, **keywords: object) -> AsyncGenerator[Any, Any]:
        strand, inner, begins = core.Strand(), function(*arguments, **keywords), True
        # The event loop closes this wrapper, and that closes `inner`. It must not close both.
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, lambda generator: None)
        try:
            step = inner.asend(None)
        finally:
            sys.set_asyncgen_hooks(*hooks)
        while True:
            try:
                item = await run(strand, step, begins, False, True)
            except StopAsyncIteration:
                return
            begins = False
            try:
                step = inner.asend((yield item))
            except BaseException as error:
                step = inner.athrow(error)

    return in_zone
