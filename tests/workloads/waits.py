"""Threads that wait in known ways. Each prints its name and how long it waited.

With the argument "forever", nothing ends the waits.
"""

import contextlib
import os
import sys
import threading
import time

there, here = os.pipe()
lock = threading.Lock()


def sleeper():
    time.sleep(100 if sys.argv[1:] else 0.8)  # sleeps here


def reader():
    os.read(there, 1)  # reads here


def locker():
    lock.acquire()  # locks here


def timed(function):
    start = time.monotonic()
    function()
    sys.stdout.write(f"{function.__name__} {time.monotonic() - start}\n")


def others_sleep():
    awake = 0
    for tid in os.listdir("/proc/self/task"):
        with contextlib.suppress(OSError), open(f"/proc/self/task/{tid}/stat") as file:
            awake += ") S " not in file.read()
    return awake == 1


lock.acquire()
threads = [
    threading.Thread(target=timed, args=(f,), name=f.__name__) for f in (sleeper, reader, locker)
]
for thread in threads:
    thread.start()
while not others_sleep():
    time.sleep(0.001)
time.sleep(0.6)
if sys.argv[1:]:
    print("ready", flush=True)
    time.sleep(100)
os.write(here, b"x")
time.sleep(0.4)
lock.release()
for thread in threads:
    thread.join()
