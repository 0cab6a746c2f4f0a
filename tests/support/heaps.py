"""For the tests of how allocations are sampled."""

from collections import Counter

from support.record import function_of

# At this interval a block of 256 KiB or more is always sampled, and weighs just its size.
EXACT = ["--memory-interval", "4K"]
MIB = 1 << 20
BROKEN = ("[stack error]", "[truncated stack]")


def heap_stacks(made, measure, *options):
    return made.stacks("--measure", measure, "--frames", "all", "--root", "none", *options)


def bytes_under(made, measure, names, *options):
    """{name: bytes}, by the outermost of these functions in each stack."""
    sums = Counter(dict.fromkeys(names, 0))
    for stack, size in heap_stacks(made, measure, *options).items():
        if name := next((name for name in map(function_of, stack) if name in names), None):
            sums[name] += size
    return dict(sums)


def broken_heap_stacks(made):
    return [stack for stack in heap_stacks(made, "allocated") if stack[0] in BROKEN]
