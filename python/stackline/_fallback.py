"""The interface of the extension, for type checkers. Where that cannot load, this does nothing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, overload

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Span:
    """A stretch of time that has begun. As a context manager, it ends with the block."""

    def end(self) -> None:
        """Ends the span, from any thread or task."""

    def __enter__(self) -> Span:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


class Zone:
    """A context manager and decorator. Any number of threads and tasks may share one."""

    @property
    def is_on(self) -> bool:
        """Whether anything listens to it."""
        return False

    def text(self, text: str, /) -> None:
        """Adds a line of text, if this is the innermost open zone."""

    def __enter__(self) -> Zone:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __call__(self, function: _Function, /) -> _Function:
        return function

    def _at(self, function: bytes, file: bytes, line: int, /) -> Zone:
        return self

    def _mark(self) -> None:
        pass

    def _count(self, value: float, /) -> None:
        pass

    def _span(self) -> Span:
        return Span()


_ZONE = Zone()


@overload
def zone(
    name: str, /, *, subsystem: str = "python", text: str | None = None, color: int = 0
) -> Zone: ...
@overload
def zone(function: _Function, /) -> _Function: ...
def zone(
    name: object, /, *, subsystem: str = "python", text: str | None = None, color: int = 0
) -> object:
    """A context manager and decorator that names what the code inside it is doing."""
    return _ZONE if isinstance(name, str) else name


class Strand:
    """The open zones and the labels of a task, a generator or a greenlet."""

    def enter(self, labels: bytes, /) -> None:
        """Runs it on this thread, inside whatever is running, with these labels."""

    def leave(self) -> bool:
        """Suspends it and those inside it. False if a new strand would do as well next time."""
        return False


def in_strand() -> bool:
    """Whether a strand is running on this thread."""
    return False


def swap_labels(labels: bytes, /) -> bytes:
    """Gives the running strand keys and values that each end in NUL, and returns those it had."""
    return b""


def enable_subsystem(subsystem: str, on: bool, /) -> None:
    pass


def enable_backend(name: str, /) -> bool:
    return False


def write_counts(fd: int, csv: bool, /) -> bool:
    return False
