"""Python above a C function above Python, in a named thread. usage: guest_job.py SECONDS"""

import sys
import threading
import time


def weigh(item):
    return sum(range(item))


def arrange(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sorted(range(300), key=weigh)


thread = threading.Thread(target=arrange, args=(float(sys.argv[1]),), name="sorter")
thread.start()
thread.join()
