"""Profiles blocks of itself. The argument chooses the scene."""

import contextlib
import ctypes
import os
import sys
import threading
import time
import zlib

import stackline


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


def outside():
    spin(0.1)


def inside():
    with stackline.zone("phase"):
        spin(0.4)
    time.sleep(0.1)


def scene_block():
    outside()
    with stackline.profile("test.sl", idle=True):
        inside()
        if not os.fork():
            return  # The child leaves the block too.
        with contextlib.suppress(ChildProcessError):
            while os.wait():
                pass
        inside()
    outside()


def small_objects():
    return [bytes(200) for _ in range(200_000)]


def native_blocks():
    malloc = ctypes.CDLL(None).malloc
    return [malloc(1 << 20) for _ in range(64)]


def passing():
    return len(bytes(100 << 20))


def churn(stop):
    """It allocates without the GIL while the hooks go in, and while sampling starts and ends. Any
    faster, it would have the samples thinned."""
    while not stop.wait(0.001):
        zlib.compress(b"")


def scene_memory():
    stop = threading.Event()
    threading.Thread(target=churn, args=[stop], daemon=True).start()
    held = small_objects()
    for name in ("first.sl", "second.sl"):
        with stackline.profile(name, memory=True, quiet=True):
            held = small_objects(), native_blocks()  # Those of the block before are freed here.
            passing()
    stop.set()
    print(sys.getsizeof(held[0][0]) * len(held[0]))


def scene_failure():
    try:
        with stackline.profile("absent/test.sl"):
            print("the block has run")
    except stackline.ProfileError as error:
        print(error)
    with stackline.profile("test.sl"):
        inside()
        raise KeyError("from the block")


globals()["scene_" + sys.argv[1]]()
