"""Chooses between the extension and its stand-in."""

from __future__ import annotations

import sys

__all__ = ["core", "unavailable_reason"]

unavailable_reason: str | None = None

TYPE_CHECKING = False
if TYPE_CHECKING:
    from . import _fallback as core
else:
    try:
        # Such a Python would load the extension, and crash: its objects have another layout.
        if "t" in getattr(sys, "abiflags", ""):
            raise ImportError("a free-threaded Python has no stable ABI")
        if sys.implementation.name != "cpython":
            raise ImportError(f"the extension is for CPython, not {sys.implementation.name}")
        import stackline._native as core
    except ImportError as error:
        from . import _fallback as core

        unavailable_reason = str(error)
