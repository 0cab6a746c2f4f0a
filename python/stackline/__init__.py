"""Names the phases of a program, on one timeline with the samples of the stackline profiler."""

from __future__ import annotations

from . import _loops  # noqa: F401 (the extension calls it)
from ._greenlets import follow_greenlets
from ._labels import current_labels, labels
from ._loader import core as _core
from ._loader import unavailable_reason

TYPE_CHECKING = False  # To import typing would load a dozen modules into the program.
if TYPE_CHECKING:
    from ._fallback import Span, Zone, zone
    from ._magic import load_ipython_extension
    from ._profile import ProfileError, profile
else:
    Span, Zone, zone = _core.Span, _core.Zone, _core.zone

    def __getattr__(name: str) -> object:
        """What starts a recorder needs much of the standard library, and so is loaded on demand."""
        if name == "load_ipython_extension":
            from . import _magic as module
        elif name in ("ProfileError", "profile"):
            from . import _profile as module
        else:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(module, name)


__all__ = [
    "ProfileError",
    "Span",
    "Zone",
    "counter",
    "current_labels",
    "enable_backend",
    "enable_subsystem",
    "follow_greenlets",
    "labels",
    "load_ipython_extension",
    "mark",
    "profile",
    "span",
    "unavailable_reason",
    "write_counts",
    "zone",
]


def mark(name: str, /, text: str | None = None, *, subsystem: str = "python") -> None:
    """Notes an instant."""
    zone(name, subsystem=subsystem, text=text)._mark()


def counter(name: str, /, value: float, *, subsystem: str = "python") -> None:
    """Notes the present value of a quantity."""
    zone(name, subsystem=subsystem)._count(value)


def span(name: str, /, text: str | None = None, *, subsystem: str = "python") -> Span:
    """Begins a stretch of time that lasts through awaits, and may end in any thread or task."""
    return zone(name, subsystem=subsystem, text=text)._span()


def enable_subsystem(subsystem: str, on: bool = True) -> None:
    """Switches a subsystem, or with "*" all of them, as STACKLINE_SUBSYSTEMS does."""
    _core.enable_subsystem(subsystem, on)


def enable_backend(name: str) -> bool:
    """Starts "counts", "tracy" or "itt". False if it is not available."""
    return _core.enable_backend(name)


def write_counts(fd: int = 2, *, csv: bool = False) -> bool:
    """Writes what the "counts" back end has gathered. False if it is off, or the write fails."""
    return _core.write_counts(fd, csv)
