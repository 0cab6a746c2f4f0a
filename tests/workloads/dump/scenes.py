"""Parks a scene for a dump: `scenes.py NAME`. Runs on every Python from 3.6.

Its first line of output is JSON with the truth about the scene. It ends when its input does.
"""

import ctypes
import faulthandler
import json
import os
import signal
import sys
import threading
import time

signal.alarm(300)
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))  # PR_SET_PTRACER, for machines with Yama.


def start(name, target, *arguments):
    thread = threading.Thread(target=target, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def stay(**truth):
    print(json.dumps(truth), flush=True)
    os.read(0, 1)
    os._exit(0)


def rest():
    time.sleep(300)


class Shelf:
    def __init__(self, depth):
        self.descend(depth)

    def descend(self, depth):
        return self.descend(depth - 1) if depth else next(self.generate())

    def generate(self):
        yield sorted([1], key=lambda _: rest())


async def awaited():
    rest()


async def awaiting():
    await awaited()


def stacks():
    with open("faulthandler.txt", "w") as log:
        faulthandler.register(signal.SIGUSR1, log)
        start("nested", Shelf, 8)
        start("coroutine", lambda: awaiting().send(None))
        start("event", threading.Event().wait)
        stay()


def hold_values(plain, captured, *others, keyword=2.5, **named):
    nothing, yes, no = None, True, False
    numbers = [0, -1, 2**30, -(2**64), 10**100]
    floats = (0.0, -0.0, 0.1, 1e15, 1e16, 1.5e-5, 1e-4, 1 / 3, float("inf"), float("nan"))
    texts = ["", "it's", "'\"", "a\0\n\\\x7f", "é", "日本\u202e", "\U0001f600", "\udc80"]
    data = b"\0\xff'a"
    nested = {"a": [(1,), (), {}], 2: {3}, None: (set(), frozenset(), frozenset([4]))}
    holes = {key: key for key in range(6)}
    del holes[0], holes[3]
    members = set(range(9))
    members -= {0, 4}
    shared_keys = Loud().__dict__
    ring = [1]
    ring.append(ring)
    truth = {name: repr(value) for name, value in locals().items()}

    long_text, long_list, huge = "x" * 10**6, list(range(10**5)), 1 << 10**4
    long_dict, long_set = dict.fromkeys(long_list), set(long_list)
    loud, impostor = Loud(), type("int", (), {})()
    unbound = 1
    del unbound

    def inner():
        stay(values=truth, captured=captured, loud=id(loud))

    inner()


class Loud:
    def __init__(self):
        self.first, self.second = 1, "two"

    def __repr__(self):
        os._exit(9)


def values():
    hold_values(1, "cell", 3, 4, extra=[5])


def take_both(first, second, barrier, timeout=-1):
    with first:
        barrier.wait()
        second.acquire(timeout=timeout)


def locks():
    barrier = threading.Barrier(10)
    a, b, c, d, e, f, g, h = (threading.RLock() for _ in range(8))
    plain, unused = threading.Lock(), threading.RLock()
    start("ab", take_both, a, b, barrier)
    start("bc", take_both, b, c, barrier)
    start("ca", take_both, c, a, barrier)
    start("behind", take_both, d, a, barrier)
    start("timed", take_both, e, f, barrier, 300)
    start("untimed", take_both, f, e, barrier)
    plain.acquire()
    start("plain", take_both, unused, plain, barrier)
    joined = start("joined", take_both, g, h, barrier)

    def join():
        with h:
            barrier.wait()
            joined.join()

    start("joiner", join)
    barrier.wait()
    stay(b=id(b))


def gil_deadlock():
    """A call through PyDLL keeps the GIL, and one through CDLL gives it up."""
    mutex = ctypes.create_string_buffer(64)
    locked = threading.Event()

    def own():
        ctypes.CDLL(None).pthread_mutex_lock(mutex)
        locked.set()
        while True:
            time.sleep(0.001)

    start("owner", own)
    locked.wait()
    print("{}", flush=True)
    ctypes.PyDLL(None).pthread_mutex_lock(mutex)


def spin():
    while True:
        pass


def busy():
    for number in range(3):
        start(f"spinner {number}", spin)
    stay()


def crowd():
    for number in range(200):
        start(f"sleeper {number}", Shelf, 8)
    stay()


def family():
    reader, writer = os.pipe()
    for _ in range(2):
        if os.fork() == 0:
            signal.alarm(300)
            os.write(writer, b".")
            os.read(0, 1)
            os._exit(0)
        os.read(reader, 1)
    stay()


def named():
    """Runs in a file of any name, at any line, with any name for all else: NAME FILE LINE."""
    name, file, line = sys.argv[2:]
    scope = {"stay": stay, "name": name}
    code = "\n" * (int(line) - 1) + "def f(value): stay()"
    exec(compile(code, file, "exec"), scope)
    function = scope["f"]
    changes = {"co_name": name, "co_qualname": name, "co_varnames": (name,)}
    function.__code__ = function.__code__.replace(**changes)
    threading.current_thread().name = name
    function(name)


globals()[sys.argv[1]]()
