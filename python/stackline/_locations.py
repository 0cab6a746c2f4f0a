"""Makes a function's frames say that they are at one line of the program."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

NAME = "<zone>"


def _one_line(code_size: int) -> dict[str, Any]:
    """The table of lines that keeps all of a code object on its first."""
    if sys.version_info >= (3, 11):
        # Entries without columns, of one unit of two bytes each, that move the line by 0.
        return {"co_linetable": b"\xe8\0" * (code_size // 2)}
    if sys.version_info >= (3, 10):
        return {"co_linetable": b"\2\0" * (code_size // 2)}
    return {"co_lnotab": b""}


class Location(NamedTuple):
    file: str
    line: int
    owner: str

    def apply(self, function: _Function) -> _Function:
        code = function.__code__
        changes = _one_line(len(code.co_code))
        if sys.version_info >= (3, 11):
            changes["co_qualname"] = f"{self.owner}.{NAME}"
        function.__code__ = code.replace(
            co_filename=self.file, co_firstlineno=self.line, co_name=NAME, **changes
        )
        return function


def location_of(function: Callable[..., Any]) -> Location:
    """Where its decorators begin; or for what has no code, where it is being decorated."""
    owner = getattr(function, "__qualname__", type(function).__qualname__)
    if code := getattr(inspect.unwrap(function), "__code__", None):
        return Location(code.co_filename, code.co_firstlineno, owner)
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno or 1, owner)
