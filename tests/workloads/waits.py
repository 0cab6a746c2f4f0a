"""Threads that wait in known ways. Each prints its name and how long it waited.

With the argument "forever", nothing ends the waits.
"""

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


lock.acquire()
threads = [
    threading.Thread(target=timed, args=(f,), name=f.__name__) for f in (sleeper, reader, locker)
]
for thread in threads:
    thread.start()
time.sleep(0.6)
if sys.argv[1:]:
    print("ready", flush=True)
    time.sleep(100)
os.write(here, b"x")
time.sleep(0.4)
lock.release()
for thread in threads:
    thread.join()
