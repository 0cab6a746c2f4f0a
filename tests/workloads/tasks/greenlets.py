"""Greenlets of gevent or eventlet, until the input closes.

usage: greenlets.py LIBRARY park       prints the stack of each, as gr_frame has it
       greenlets.py LIBRARY work [N]   at the end prints their time in each function; N more idle
       greenlets.py LIBRARY spin N     computes beside N that idle
"""

import sys

LIBRARY, MODE = sys.argv[1:3]
if LIBRARY == "gevent":
    from gevent import monkey, sleep, spawn

    start_thread = monkey.get_original("_thread", "start_new_thread")
else:
    from _thread import start_new_thread as start_thread

    from eventlet import sleep, spawn

import ctypes  # noqa: E402
import gc  # noqa: E402
import json  # noqa: E402
import os  # noqa: E402
import random  # noqa: E402
import select  # noqa: E402
import signal  # noqa: E402
import time  # noqa: E402

import greenlet  # noqa: E402

parked = []
seconds = {"slow_call": 0, "quick_call": 0}


def park():
    parked.append(greenlet.getcurrent())
    sleep(1000)


def descend(depth):
    return descend(depth - 1) if depth else park()


def through_c():
    sorted([1], key=lambda _: list(in_generator()))


def in_generator():
    yield park()


def in_thread():
    spawn(descend, 1)
    sleep(1000)


def stack_of(task):
    frame, lines = task.gr_frame, []
    while frame:
        lines.append([frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name])
        frame = frame.f_back
    return lines


def slow_call():
    start = time.monotonic()
    sleep(random.uniform(0.05, 0.17))
    seconds["slow_call"] += time.monotonic() - start


def quick_call():
    start = time.monotonic()
    sleep(random.uniform(0.03, 0.15))
    seconds["quick_call"] += time.monotonic() - start


def handle():
    # Containers that live on, so that the collector runs and moves greenlets between its lists.
    kept = [[] for _ in range(20)]
    slow_call()
    quick_call()
    return kept


def serve():
    """Each request has a greenlet of its own."""
    while not is_over():
        request = spawn(handle)
        (request.join if LIBRARY == "gevent" else request.wait)()


def is_over():
    return bool(select.select([0], [], [], 0)[0])


def spin():
    while not is_over():
        sum(range(100_000))


signal.alarm(300)
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))  # PR_SET_PTRACER, for Yama.
if MODE == "park":
    spawn(descend, 3)
    sleep(0.01)
    gc.collect()
    gc.freeze()
    spawn(through_c)
    sleep(0.01)
    gc.collect()
    spawn(descend, 200)
    spawn(lambda: None)
    start_thread(in_thread, ())
    while len(parked) < 4 or not all(task.gr_frame for task in parked):
        sleep(0.01)
    print(json.dumps({id(task): stack_of(task) for task in parked}), flush=True)
    os.read(0, 1)
    os._exit(0)

idlers = [spawn(park) for _ in range(int(sys.argv[3]) if sys.argv[3:] else 0)]
while len(parked) < len(idlers):
    sleep(0.01)
if MODE == "spin":
    print("{}", flush=True)
    spin()
else:
    servers = [spawn(serve) for _ in range(200)]
    for server in servers:
        (server.join if LIBRARY == "gevent" else server.wait)()
    print(json.dumps(seconds), flush=True)
os._exit(0)
