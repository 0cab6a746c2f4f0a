"""One thread sleeps 100 times for 1 ms beside two that spin. It prints its own wait for the GIL.

That is the time of the sleeps, less what the kernel says that it ran or slept by the clock. Time in
the run queue may lie inside the wait or before it, so the truth is a range.
"""

import ctypes
import json
import threading
import time

deadline = time.monotonic() + 60
done = False


def spin():
    while not done and time.monotonic() < deadline:
        for _ in range(10000):
            pass


def scheduled(libc, fd):
    """Seconds on the CPU and in the run queue. The call keeps the GIL, and so adds no wait."""
    text = ctypes.create_string_buffer(100)
    libc.pread(fd, text, 99, ctypes.c_long(0))
    return [int(field) / 1e9 for field in text.value.split()[:2]]


def nap():
    global done
    libc = ctypes.PyDLL(None)
    fd = libc.open(b"/proc/thread-self/schedstat", 0)
    before, start = scheduled(libc, fd), time.monotonic()
    for _ in range(100):
        time.sleep(0.001)  # the nap
    elapsed, after = time.monotonic() - start, scheduled(libc, fd)
    done = True
    most = elapsed - 0.1 - (after[0] - before[0])
    print(json.dumps({"least": most - (after[1] - before[1]), "most": most}))


threads = [threading.Thread(target=spin, name=f"spinner-{i}") for i in (1, 2)]
threads.append(threading.Thread(target=nap, name="napper"))
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
