"""Prints results as Markdown, ready for the docs."""

import statistics
from collections.abc import Callable, Sequence


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, ["-" * width for width in widths], *rows):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def spread(ratios: Sequence[float], show: Callable[[float], str] = "{:.2f}x".format) -> str:
    """The median, and then the quartiles."""
    low, middle, high = statistics.quantiles(ratios, n=4, method="inclusive")
    return f"{show(middle)} ({show(low)} to {show(high)})"


def fraction(ours: float, theirs: float = 1) -> str:
    """Like 1/120, or 1/2.5."""
    times = theirs / ours
    return f"1/{times:.0f}" if times >= 10 else f"1/{times:.1f}"
