"""Plays the scenes named on the command line, each for a fixed amount of CPU time.

Wherever probe() is called, the interpreter's own view of its callers goes into truth.json.

A tracer may be kept off the CPU for a whole scene. So with PAUSES set, spin() goes on until its
thread has been stopped that often, or for a second more at most.
"""

import asyncio
import contextlib
import ctypes
import gc
import json
import os
import resource
import sys
import threading
import time
import zlib

NOISE = os.urandom(200000)
PAUSES = int(os.environ.get("PAUSES", "0"))
truth = []


def cpu_time():
    return time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID)


def spin(seconds):
    end = cpu_time() + seconds
    pauses = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw + PAUSES
    while cpu_time() < end:
        for _ in range(2000):
            pass
    while resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw < pauses and cpu_time() < end + 1:
        for _ in range(2000):
            pass


def squeeze(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        zlib.compress(NOISE)


def probe(*_):
    callers = []
    frame = sys._getframe(1)
    while frame:
        code = frame.f_code
        callers.insert(0, [getattr(code, "co_qualname", code.co_name), frame.f_lineno])
        frame = frame.f_back
    truth.append(callers)
    spin(0.01)
    return 1


def decorate(function):
    return function


class Outer:
    class Inner:
        def __init__(self):
            probe()

        @decorate
        def method(self):
            def nested():
                return probe()

            return nested()

        @property
        def value(self):
            return probe()


class Countdown:
    left = 2

    def __iter__(self):
        return self

    def __next__(self):
        probe()
        self.left -= 1
        if self.left < 0:
            raise StopIteration


@contextlib.contextmanager
def managed():
    probe()
    yield
    probe()


def delegate():
    try:
        yield probe()
    except KeyError:
        yield probe()


def delegator():
    yield from delegate()


async def leaf_coroutine():
    probe()
    await asyncio.sleep(0)
    probe()


async def coroutine():
    await leaf_coroutine()


def café():
    кириллица()


def кириллица():
    𠀀()


def 𠀀():
    probe()


def lines():
    probe(
        1,
        # A call over several lines.
        probe(),
    )

    for _ in Countdown():
        pass
    with managed():
        pass
    inner = Outer.Inner()
    inner.method()
    [inner.value for _ in range(1)]
    sorted([1], key=lambda _: probe())
    generator = delegator()
    next(generator)
    if sys.version_info[:2] != (3, 9):  # There, throw() cuts a generator off from its callers.
        generator.throw(KeyError())
    loop = asyncio.new_event_loop()
    loop.run_until_complete(coroutine())
    loop.close()
    café()
    exec(compile("\n" * 70000 + "probe()", os.fsdecode(b"/nowhere/caf\xe9.py"), "exec"))


def compare(a, b):
    spin(0.05)
    return 0


def callback():
    comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, comparison)
    sorted([0.05], key=spin)


def alone():
    squeeze(0.05)
    spin(0.05)


class Garbage:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        spin(0.01)


def litter():
    for _ in range(10):
        Garbage()
        gc.collect()


class Worker(threading.Thread):
    def run(self):
        squeeze(0.15)


def threads():
    workers = [
        Worker(name="squeezer with a lông name"),
        threading.Thread(target=spin, args=[0.15], name="spinner"),
        threading.Thread(target=litter, name="collector"),
    ]
    vars(workers[1])  # From 3.11, this changes where the attributes are kept.
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


SUBINTERPRETER = """
import time
def in_subinterpreter():
    end = time.process_time() + 0.05
    while time.process_time() < end:
        sum(range(1000))
in_subinterpreter()
"""


def subinterpreter():
    import _testcapi

    assert _testcapi.run_in_subinterp(SUBINTERPRETER) == 0


def lent():
    """Up to 3.12, the thread runs in a thread state that was made for this one."""
    if sys.version_info < (3, 13):
        import _xxsubinterpreters as interpreters
    else:
        import _interpreters as interpreters
    interpreter = interpreters.create()
    source = SUBINTERPRETER.replace("in_subinterpreter", "in_lent_state")
    thread = threading.Thread(target=interpreters.run_string, args=[interpreter, source])
    thread.start()
    spin(0.05)
    thread.join()
    interpreters.destroy(interpreter)


def churn():
    """Each function takes the memory of the one before, as do its name and its file's."""
    for number in range(1000, 1600):
        source = "def made_{0}():\n    for _ in range(10000): pass\nmade_{0}()".format(number)
        scope = {}
        exec(compile(source, "<made_{}>".format(number), "exec"), scope)
        scope.clear()


def descend(depth):
    return descend(depth - 1) if depth else spin(0.03)


def deep():
    sys.setrecursionlimit(5000)
    descend(1020)  # With <module>, deep and spin, that makes 1,024.


def too_deep():
    sys.setrecursionlimit(5000)
    descend(2000)


def traced():
    sys.setprofile(lambda frame, event, argument: event == "call" and spin(0.01))
    list(_ for _ in range(2))
    sys.setprofile(None)


for scene in sys.argv[1:]:
    globals()[scene]()
with open("truth.json", "w") as file:
    json.dump(truth, file)
