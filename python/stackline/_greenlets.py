"""Follows greenlets, which have a hook for that."""

from __future__ import annotations

from ._labels import NO_LABELS, scope
from ._loader import core, unavailable_reason

# A greenlet keeps its strand in this attribute, so the two are freed together.
_STRAND = "_stackline_strand"


def follow_greenlets() -> None:
    """Gives each greenlet of this thread its own zones and labels, as gevent and eventlet need."""
    greenlet = __import__("greenlet")
    earlier = greenlet.gettrace()
    if unavailable_reason is not None or getattr(earlier, "__module__", None) == __name__:
        return

    def enter(target: object) -> None:
        if _STRAND not in vars(target):
            setattr(target, _STRAND, core.Strand())
        getattr(target, _STRAND).enter(scope.get(NO_LABELS).packed)

    def on_switch(event: str, greenlets: tuple[object, object]) -> None:
        origin, target = greenlets
        if strand := getattr(origin, _STRAND, None):
            strand.leave()
        enter(target)
        if earlier:
            earlier(event, greenlets)

    greenlet.settrace(on_switch)
    enter(greenlet.getcurrent())
