"""Two hot loops for a compiler of Python, until the input ends. With `numba`, it compiles them."""

import os
import signal
import sys
import threading


def whole_numbers(count: int) -> int:
    total = 0
    for step in range(count):
        total = (total * 5 + step) % 65521
    return total


def fractions(count: int) -> float:
    total = 0.0
    for step in range(count):
        total = total / 3 + step
    return total


def alternate() -> None:
    loops = [whole_numbers, fractions]
    if "numba" in sys.argv:
        loops = [__import__("numba").njit(loop) for loop in loops]
    while True:
        for loop in loops:
            loop(100_000)


def await_end() -> None:
    sys.stdin.read()
    os._exit(0)


signal.alarm(150)
threading.Thread(target=await_end, daemon=True).start()
alternate()
