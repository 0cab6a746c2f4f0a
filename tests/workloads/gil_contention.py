"""One thread sleeps 100 times for 1 ms beside two that spin, and prints its wait for the GIL.

The argument is gil_contention.c as a library.
"""

import ctypes
import sys
import threading
import time

library = ctypes.CDLL(sys.argv[1])
library.nap.restype = ctypes.c_double
deadline = time.monotonic() + 60
done = False


def spin():
    while not done and time.monotonic() < deadline:
        for _ in range(10000):
            pass


def nap():
    global done
    waited = 0
    for _ in range(100):
        woken = library.nap()
        waited += time.monotonic() - woken
    done = True
    print(waited)


threads = [threading.Thread(target=spin, name=f"spinner-{i}") for i in (1, 2)]
threads.append(threading.Thread(target=nap, name="napper"))
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
