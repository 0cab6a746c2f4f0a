"""Makes what a long run piles up.

usage: agent_churn.py code           runs ever new functions, for 1.5 s of CPU time
       agent_churn.py files LIBRARY  has processes, threads and libraries come and go, then waits
"""

import _ctypes
import ctypes
import itertools
import mmap
import os
import select
import shutil
import sys
import threading
import time

CODE = """
def inner_{n}():
    for _ in range(30000):
        pass

def outer_{n}():
    inner_{n}()

outer_{n}()
"""


def run_new_code():
    for number in itertools.count():
        exec(compile(CODE.format(n=number), f"/{'long' * 100}/{number}.py", "exec"), {})
        if time.process_time() > 1.5:
            return


def come_and_go(library):
    handles = []
    for number in range(40):
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)
        thread = threading.Thread()
        thread.start()
        thread.join()
        copy = shutil.copy(library, f"./library-{number}.so")
        handle = ctypes.CDLL(copy)._handle
        _ctypes.dlclose(handle)
        handles.append(mmap.mmap(-1, 5 * mmap.PAGESIZE))  # No later library gets its place.
    print("done", flush=True)
    select.select([sys.stdin], [], [], 120)


if sys.argv[1] == "code":
    run_new_code()
else:
    come_and_go(sys.argv[2])
