"""The interface of the extension, for type checkers. Where that cannot load, this does nothing."""

from __future__ import annotations

from contextvars import ContextVar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar, overload

    _Function = TypeVar("_Function", bound=Callable[..., Any])


scope: ContextVar[Any] = ContextVar("stackline.labels")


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


if TYPE_CHECKING:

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

    def leave(self) -> None:
        """Suspends it and those inside it."""

    def park(self) -> None:
        """Says that the running strand is about to await what this one, just left, awaits."""


class Adapter:
    """Stands for a method, which it calls with what `adapt(arguments, keywords)` returns."""

    def __init__(self, method: object, adapt: Callable[..., tuple[Any, ...]], /) -> None:
        pass


def follow_callbacks(step: object, wakeup: object, /) -> None:
    """From now on, sees the calls of all that are like these two of one task."""


def in_task() -> bool:
    """Whether the step of an asyncio task is being followed on this thread."""
    return False


def leave_loose() -> None:
    """Ends the step that was under way when its loop came to be followed."""


def run_labelled(labels: object, function: Callable[..., object], /, *arguments: object) -> object:
    return function(*arguments)


def swap_labels(labels: bytes, /) -> bytes:
    """Gives the running strand keys and values that each end in NUL, and returns those it had."""
    return b""


def enable_subsystem(subsystem: str, on: bool, /) -> None:
    pass


def enable_backend(name: str, /) -> bool:
    return False


def write_counts(fd: int, csv: bool, /) -> bool:
    return False
