"""python_scenes.py repeat|park SCENE...

repeat  Plays each scene for a fixed amount of CPU time, again and again until its input closes.
park    Parks a thread at each call of spin() in the scenes, until its input closes.

It prints the interpreter's own view of the callers as JSON: of each probe() at the end, or of
each parked thread once they all are.
"""

import asyncio
import contextlib
import ctypes
import gc
import json
import os
import select
import signal
import sys
import threading
import time
import zlib

NOISE = os.urandom(200000)
MODE = sys.argv[1]
truth = []
parked = []
arrived = threading.Semaphore(0)
own = threading.local()


def cpu_time():
    return time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID)


def callers():
    """Those of the function that calls this."""
    stack = []
    frame = sys._getframe(2)
    while frame:
        code = frame.f_code
        stack.insert(0, [getattr(code, "co_qualname", code.co_name), frame.f_lineno])
        frame = frame.f_back
    return stack


def is_over():
    return select.select([0], [], [], 0)[0]


def spin(seconds):
    if MODE == "park":
        own.calls_to_pass -= 1
        if own.calls_to_pass < 0:
            parked.append([ctypes.CDLL(None).gettid(), own.scene, callers()])
            arrived.release()
            time.sleep(300)
    elif not is_over():
        end = cpu_time() + seconds
        while cpu_time() < end:
            for _ in range(2000):
                pass


def squeeze(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        zlib.compress(NOISE)


def probe(*_):
    truth.append(callers())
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
    gc.collect()
    for _ in range(10):
        Garbage()
        gc.collect()


class Worker(threading.Thread):
    def run(self):
        squeeze(0.15)


def spin_beside(thread):
    while thread.is_alive():
        spin(0.01)


def threads():
    squeezer = Worker(name="squeezer with a lông name")
    workers = [
        squeezer,
        threading.Thread(target=spin_beside, args=[squeezer], name="spinner"),
        threading.Thread(target=litter, name="collector"),
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


SUBINTERPRETER = """
import time
def in_subinterpreter():
    end = time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID) + 0.05
    while time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID) < end:
        sum(range(1000))
in_subinterpreter()
"""

PARKED_SUBINTERPRETER = """
import os, time
def in_subinterpreter():
    os.write({}, b".")
    time.sleep(300)
in_subinterpreter()
"""


def subinterpreter(source=SUBINTERPRETER):
    import _testcapi

    assert _testcapi.run_in_subinterp(source) == 0


def lent(source=SUBINTERPRETER):
    """Up to 3.12, the thread runs in a thread state that was made for this one."""
    if sys.version_info < (3, 13):
        import _xxsubinterpreters as interpreters
    else:
        import _interpreters as interpreters
    interpreter = interpreters.create()
    source = source.replace("in_subinterpreter", "in_lent_state")
    thread = threading.Thread(target=interpreters.run_string, args=[interpreter, source])
    thread.name = "lent"
    thread.start()
    if MODE != "park":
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
    descend(1021 - len(callers()))  # With deep, the last descend and spin, that makes 1,024.


def too_deep():
    sys.setrecursionlimit(5000)
    descend(2000)


def traced():
    sys.setprofile(lambda frame, event, argument: event == "call" and spin(0.01))
    list(_ for _ in range(2))
    sys.setprofile(None)


def play(scene, calls_to_pass):
    own.scene, own.calls_to_pass = scene, calls_to_pass
    globals()[scene]()
    arrived.release()


def park_threads(scene):
    """Thread n passes n calls. One that passes all shows that each call has its thread."""
    if scene in ("subinterpreter", "lent"):
        reader, writer = os.pipe()
        source = PARKED_SUBINTERPRETER.format(writer)
        name = "host of " + scene
        threading.Thread(target=globals()[scene], args=[source], name=name).start()
        os.read(reader, 1)
        return
    first = len(parked)
    # A collection that never ends keeps all others from starting.
    for number in range(1 if scene == "litter" else 100):
        name = "{} nº {}".format(scene, number)
        thread = threading.Thread(target=play, args=[scene, number], name=name)
        if number % 2:
            vars(thread)  # From 3.11, this changes where the attributes are kept.
        thread.start()
        arrived.acquire()
        if len(parked) <= first + number:
            return


signal.alarm(300)
if MODE == "park":
    ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))  # PR_SET_PTRACER, for Yama.
    gc.disable()
    for scene in sys.argv[2:]:
        park_threads(scene)
    print(json.dumps(parked), flush=True)
    os.read(0, 1)
    os._exit(0)
rounds = 0
while not is_over():
    rounds += 1
    for scene in sys.argv[2:]:
        globals()[scene]()
print(json.dumps({"probes": truth, "rounds": rounds, "cpu_s": time.process_time()}))
