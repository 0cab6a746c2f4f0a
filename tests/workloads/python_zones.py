"""Scenes for the stackline package. A function named in_A_B runs only inside the zones A and B,
and one named for_X only under the label request=X. `outside` runs in no zone and under no label."""

import asyncio
import contextlib
import gc
import sys
import threading
import time

import stackline
from stackline import labels, zone


def worker(name):
    def work(ms=4):
        end = time.thread_time() + ms / 1000
        while time.thread_time() < end:
            sum(range(500))

    names = {"co_qualname": name} if sys.version_info >= (3, 11) else {}
    work.__code__ = work.__code__.replace(co_name=name, **names)
    return work


class Workers:
    def __getattr__(self, name):
        setattr(self, name, worker(name))
        return getattr(self, name)


do = Workers()
ROUNDS = 8


async def in_block(name):
    with zone(name):
        for _ in range(ROUNDS):
            getattr(do, f"in_loop_{name}")()
            await asyncio.sleep(0.001)


@zone("coroutine")
async def decorated():
    for _ in range(ROUNDS):
        do.in_loop_coroutine()
        await asyncio.sleep(0)


async def bare():
    for _ in range(ROUNDS):
        do.in_loop()
        await asyncio.sleep(0.001)


async def parent():
    """A task is not inside the zones of the one that made it, unless that runs its first step."""
    with zone("parent"):
        child = asyncio.create_task(late_child())
        do.in_loop_parent(30)
        await child


async def late_child():
    await asyncio.sleep(0)
    do.in_loop(30)


@zone("stream")
async def stream():
    for number in range(ROUNDS):
        do.in_loop_reader_stream()
        await asyncio.sleep(0)
        yield number


async def reader():
    with zone("reader"):
        async for _ in stream():
            do.in_loop_reader()


async def cancelled():
    with zone("cancelled"):
        do.in_loop_cancelled(30)
        await asyncio.sleep(100)


async def request(name):
    work = getattr(do, f"for_{name}")

    async def subtask():
        await asyncio.sleep(0)
        work(10)

    with labels(request=name):
        for _ in range(ROUNDS):
            work()
            await asyncio.sleep(0.001)
        await asyncio.create_task(subtask())
        await asyncio.to_thread(getattr(do, f"threaded_for_{name}"), 30)
    await asyncio.to_thread(do.outside, 10)
    do.in_loop(10)


async def everything():
    if "eager" in sys.argv:
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    victim = asyncio.create_task(cancelled())
    await asyncio.gather(in_block("a"), in_block("b"), decorated(), bare(), parent(), reader())
    victim.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await victim
    await asyncio.gather(request("one"), request("two"), bare())


@zone("generator")
def generator():
    with zone("held"):
        for number in range(ROUNDS):
            do.in_generator_held()
            yield number


class Pause:
    def __await__(self):
        yield


@zone("stepped")
async def without_asyncio():
    for _ in range(ROUNDS):
        do.in_stepped()
        await Pause()


shared = zone("shared")


def in_thread():
    with shared:
        do.in_shared(20)
        with shared:
            do.in_shared(10)


def main():
    with zone("loop"):
        if "uvloop" in sys.argv:
            import uvloop

            uvloop.run(everything())
        else:
            asyncio.run(everything())

    for _ in generator():
        do.outside()
    coroutine = without_asyncio()
    with contextlib.suppress(StopIteration):
        while True:
            coroutine.send(None)
            do.outside()

    threads = [threading.Thread(target=in_thread) for _ in range(2)]
    for thread in threads:
        thread.start()
    do.outside(20)
    for thread in threads:
        thread.join()

    with zone("query", subsystem="db", text="SELECT 1") as query:
        query.text("3 rows")
    stackline.mark("ready", "for work")
    stackline.counter("queue", 2.5)
    ender = threading.Thread(target=stackline.span("request").end)
    ender.start()
    ender.join()
    gc.collect()


def greenlets():
    import gevent

    def job(name):
        with zone(name), labels(request=name):
            for _ in range(ROUNDS):
                getattr(do, f"in_{name}_for_{name}")()
                gevent.sleep(0.001)

    def idler():
        for _ in range(ROUNDS):
            do.outside()
            gevent.sleep(0.001)

    stackline.follow_greenlets()
    gevent.joinall([gevent.spawn(job, "a"), gevent.spawn(job, "b"), gevent.spawn(idler)])


assert stackline.unavailable_reason is None, stackline.unavailable_reason
greenlets() if "gevent" in sys.argv else main()
