"""As known.c, with bytes objects: small ones come from pymalloc, and large ones pass through it.

The loops run over lists that are already there, so that they allocate no integers.
"""

import sys


def churn(length, slots, indexes):
    for _ in indexes:
        b"x" * length


def keep(length, slots, indexes):
    for index in indexes:
        slots[index] = b"x" * length


def large(length, slots, indexes):
    for index in indexes:
        slots[index] = b"x" * length


def spike(length, slots, indexes):
    for index in indexes:
        slots[index] = b"x" * length
    for index in indexes:
        slots[index] = None


numbers = [int(word) for word in sys.argv[1:]]
plans = [
    (size - sys.getsizeof(b""), [None] * count, [*range(count)])
    for size, count in zip(numbers[::2], numbers[1::2], strict=True)
]
for site, plan in zip((churn, keep, large, spike), plans, strict=True):
    site(*plan)
