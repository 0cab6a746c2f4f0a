"""The package's very first use comes in the middle of a task's step, with others already queued.

    python_first_use.py asyncio|uvloop early|late|inside [eager]

`early` imports it before asyncio, and `inside` only in the task. Names are as in python_zones.py.
"""

import sys
import time

if "early" in sys.argv:
    import stackline

import asyncio

if "late" in sys.argv:
    import stackline  # noqa: F401


def work():
    end = time.thread_time() + 0.04
    while time.thread_time() < end:
        sum(range(500))


def in_a():
    work()


def in_b():
    work()


def outside():
    work()


async def job(name, function):
    import stackline

    with stackline.zone(name), stackline.labels(request=name):
        function()
        await asyncio.sleep(0.001)
        function()
    outside()


async def bare():
    outside()
    await asyncio.sleep(0)
    outside()


async def main():
    if "eager" in sys.argv:
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    tasks = asyncio.gather(job("a", in_a), bare(), job("b", in_b), bare())
    outside()
    await tasks


__import__(sys.argv[1]).run(main())
