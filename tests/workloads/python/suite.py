"""The workload of the shared suite, for every Python: see docs/adding-a-runtime.md."""

import ctypes
import json
import os
import signal
import sys
import threading
import time

LEAST_GAP_S = 1e-6
MOST_GAP_S = 200e-6
backtraces = {}
arrived = threading.Semaphore(0)
clock = getattr(time, "perf_counter", time.time)


def note_callers():
    backtrace = backtraces[threading.current_thread().name] = []
    frame = sys._getframe(1)
    while frame:
        code = frame.f_code
        backtrace.insert(0, [getattr(code, "co_qualname", code.co_name), frame.f_lineno])
        frame = frame.f_back
    arrived.release()
    return 300


def probe():
    time.sleep(note_callers())


def compare(a, b):
    probe()


def callback():
    comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, comparison)


def descend(depth):
    return descend(depth - 1) if depth else probe()


def deep():
    descend(1018)  # With the thread's three frames, deep, the last descend and probe: 1,024.


def park(*scenes):
    signal.alarm(300)
    sys.setrecursionlimit(5000)
    for scene in scenes:
        threading.Thread(target=globals()[scene], name=scene).start()
        arrived.acquire()
    os.write(1, (json.dumps(backtraces) + "\n").encode())
    os.read(0, 1)
    os._exit(0)


MADE = """\
def made{0}_0(): made{0}_1()
def made{0}_1(): made{0}_2()
def made{0}_2(): sum(range(20000))
"""


def drive(number):
    scope = {}
    source = "\n" * (number % 50) + MADE.format(number)
    eval(compile(source, "made{0}.py".format(number), "exec"), scope)
    scope["made{0}_0".format(number)]()
    scope.clear()


def churn(seconds):
    number, end = 0, clock() + float(seconds)
    while clock() < end:
        number += 1
        drive(number)


def measure(seconds):
    short_s = all_s = 0
    last = clock()
    end = last + seconds
    while last < end:
        now = clock()
        gap, last = now - last, now
        if gap >= LEAST_GAP_S:
            all_s += gap
            short_s += gap * (gap < MOST_GAP_S)
    print("gaps {0:.9f} {1:.9f}".format(short_s, all_s))


def spin(depth, seconds):
    levels = {"level0": measure}
    outermost = int(depth) - 3
    for level in range(1, outermost + 1):
        source = "def level{0}(seconds): level{1}(seconds)".format(level, level - 1)
        eval(compile(source, "levels.py", "exec"), levels)
    levels["level{0}".format(outermost)](float(seconds))


globals()[sys.argv[1]](*sys.argv[2:])
