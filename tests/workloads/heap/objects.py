"""Keeps small and large objects, and prints how many bytes each function has asked for."""

import sys
import threading

COUNT = 20000


def small(kept):
    for i in range(COUNT):
        kept[i] = b"x" * (100 + i % 2)


def large(kept):
    for i in range(COUNT // 10):
        kept[i] = b"x" * (2000 + i % 2)


def freed(kept):
    small(kept)


def through_native_code(kept):
    sorted([kept], key=small)


held = {}
for function in small, large, freed, through_native_code:
    kept = held[function] = [None] * COUNT
    thread = threading.Thread(target=function, args=(kept,))
    thread.start()
    thread.join()
    print(function.__name__, sum(sys.getsizeof(item) for item in kept if item))
del held[freed]
