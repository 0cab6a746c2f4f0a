"""Stands in for any program that the docs name. With --stay it waits for its input."""

import asyncio
import sys
import threading
import time


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(1000))


async def main():
    helper = threading.Thread(target=work, args=(0.05,))
    helper.start()
    for _ in range(5):
        work(0.01)
        await asyncio.sleep(0.02)
    helper.join()


asyncio.run(main())
if "--stay" in sys.argv:
    print("{}", flush=True)
    sys.stdin.read()
