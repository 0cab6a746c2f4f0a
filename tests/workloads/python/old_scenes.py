"""old_scenes.py SCENE: as dump/scenes.py, in what 2.7 and 3.4 understand."""

import ctypes
import json
import os
import signal
import sys
import threading
import time


def start(name, target, *arguments):
    thread = threading.Thread(target=target, args=arguments, name=name)
    thread.start()
    return thread


def stay(**truth):
    os.write(1, (json.dumps(truth) + "\n").encode())
    os.read(0, 1)
    os._exit(0)


class Pair(object):
    def __init__(self):
        self.first, self.second = 1, "two"


def hold_values(then, captured, *others, **named):
    nothing, yes, no = None, True, False
    numbers = [0, -1, 2**30, -(2**64), 10**100, 0.1]
    texts = ["", "it's", "a\0\n\\\x7f", b"\0\xff'a", b"\xc3\xa9\xf0\x9f\x98\x80".decode("utf-8")]
    nested = {"a": [(1,), (), {}], 2: {3}, None: (set(), frozenset(), frozenset([4]))}
    holes = {key: key for key in range(6)}
    del holes[0], holes[3]
    members = set(range(9))
    members.remove(0)
    members.remove(4)
    shared_keys = Pair().__dict__
    captured = "changed"
    truth = dict((name, repr(value)) for name, value in locals().items() if name != "then")
    then(values=truth)
    return lambda: captured


def take_both(first, second, taken, go):
    with first:
        taken.release()
        go.wait()
        second.acquire()


def locks_and_values():
    a, b, c, d = (threading.RLock() for _ in range(4))
    taken, go = threading.Semaphore(0), threading.Event()

    def join():
        with d:
            taken.release()
            joined.join()

    start("ab", take_both, a, b, taken, go)
    start("ba", take_both, b, a, taken, go)
    joined = start("joined", take_both, c, d, taken, go)
    start("joiner", join)
    for number in range(40):  # Enough for their ids to collide in a dict.
        start("idle {0}".format(number), time.sleep, 300 * (number % 2))
    for _ in range(4):
        taken.acquire()
    go.set()
    hold_values(lambda values: stay(values=values, b=id(b)), "cell", 3, extra=[5])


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
    os.write(1, b"{}\n")
    ctypes.PyDLL(None).pthread_mutex_lock(mutex)


class Garbage(object):
    def __del__(self):
        sum(range(1000))


def litter():
    while True:
        cycle = [Garbage()]
        cycle.append(cycle)


def spin():
    while True:
        pass


def busy():
    start("collector", litter)
    start("spinner", spin)
    stay()


def image():
    """Has the tool that is named next read this process: see python_image.py."""
    with open("/proc/self/maps") as maps:
        row = next(line.split() for line in maps if "/libpython" in line)
    words = [sys.argv[2], row[-1], row[0].split("-")[0], str(threading.current_thread().ident)]
    hold_values(lambda values: os._exit(os.spawnv(os.P_WAIT, words[0], words)), "cell")


signal.alarm(300)
globals()[sys.argv[1]]()
