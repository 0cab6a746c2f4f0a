"""Labels live in a context variable, so that a new task starts with those of its maker."""

from __future__ import annotations

from ._loader import core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from contextvars import ContextVar


def encode(text: str) -> bytes:
    """For the library, whose strings end at a NUL."""
    return text.replace("\0", "\\x00").encode("utf-8", "backslashreplace")


class Scope:
    """The labels inside one `with` block, and how to undo it."""

    __slots__ = ("before", "outer", "owner", "packed", "packed_inside", "values")

    def __init__(self, values: dict[str, str], owner: object, outer: Scope | None) -> None:
        self.values = values
        self.packed = b"".join([encode(text) + b"\0" for pair in values.items() for text in pair])
        self.packed_inside = None if outer is None else self.packed  # For the extension.
        self.owner = owner
        self.outer = outer
        # What the thread had. That is not outer.packed if the context was copied from another.
        self.before = b""


NO_LABELS = Scope({}, None, None)
scope: ContextVar[Scope] = core.scope


class labels:
    """A context manager that attaches labels to samples. A value of None hides an outer label."""

    __slots__ = ("_changes",)

    def __init__(self, mapping: Mapping[str, object] | None = None, /, **values: object) -> None:
        self._changes: dict[str, str | None] = {}
        for key, value in {**(mapping or {}), **values}.items():
            if not isinstance(key, str):
                raise TypeError(f"the key of a label must be a str, not {type(key)}")
            if not key:
                raise ValueError("the key of a label must not be empty")
            self._changes[key] = None if value is None else str(value)

    def __enter__(self) -> None:
        outer = scope.get(NO_LABELS)
        merged = {**outer.values, **self._changes}.items()
        inner = Scope({key: value for key, value in merged if value is not None}, self, outer)
        scope.set(inner)
        inner.before = core.swap_labels(inner.packed)

    def __exit__(self, *exception: object) -> None:
        # It is not found when the collector closes an abandoned coroutine from another context.
        found = scope.get(NO_LABELS)
        while found.outer is not None:
            if found.owner is self:
                scope.set(found.outer)
                core.swap_labels(found.before)
                return
            found = found.outer


def current_labels() -> dict[str, str]:
    """The labels of the calling thread or task."""
    return dict(scope.get(NO_LABELS).values)
