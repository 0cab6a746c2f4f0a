"""Tasks that wait inside zones and labels. A coroutine named in_A_B_for_X waits only inside the
zones A and B, and only under the label request=X. All is inside the zone `loop`.

They go on until the input closes.
"""

import asyncio
import sys

from stackline import labels, zone

COPIES = 20
released = asyncio.Event()


def waiter(name):
    async def wait(seconds=None):
        await (asyncio.sleep(seconds) if seconds else released.wait())

    wait.__code__ = wait.__code__.replace(co_name=name, co_qualname=name)
    return wait


class Waiters:
    def __getattr__(self, name):
        setattr(self, name, waiter(name))
        return getattr(self, name)


do = Waiters()


async def request(name, stays):
    with labels(request=name), zone("request"):
        with zone(name):
            await (getattr(do, f"in_request_{name}_for_{name}")() if stays else asyncio.sleep(0))
        await getattr(do, f"in_request_for_{name}")()


async def child_with_its_own():
    with labels(request="own"), zone("child"):
        await do.in_parent_child_for_own()


async def child_with_none():
    with labels(request=None):
        await do.in_parent()


async def parent():
    earlier = asyncio.create_task(do.in_parent_for_family())
    with labels(request="family"), zone("parent"):
        await asyncio.gather(
            earlier, do.in_parent_for_family(), child_with_its_own(), child_with_none()
        )


async def leaves_one_behind():
    with labels(request="behind"), zone("maker"):
        task = asyncio.create_task(do.for_behind())
    await do.outside()
    return task


async def group():
    with zone("group"):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(do.in_group())
            with zone("body"):
                await do.in_group_body()


@zone("decorated")
async def decorated():
    await do.in_decorated()


@zone("stream")
async def stream():
    await asyncio.sleep(0)
    yield
    await released.wait()


async def reader(stays):
    async for _ in stream():
        if stays:
            await do.outside()


def release_at_end_of_input():
    loop = asyncio.get_running_loop()
    loop.add_reader(0, released.set)
    loop.call_later(300, released.set)


async def main():
    if "eager" in sys.argv:
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    release_at_end_of_input()
    kinds = [("a", False), ("a", True), ("b", True), ("b", True)]
    requests = [request(*kind) for kind in kinds * COPIES]
    readers = reader(stays=True), reader(stays=False)
    others = parent(), leaves_one_behind(), group(), decorated(), do.outside()
    await asyncio.gather(*requests, *readers, *others)


async def churn():
    """Tasks that change their labels and places far faster than a recorder can look."""

    async def turn(name, work):
        with labels(request=name), zone(name):
            await work(0.001)

    async def serve(number):
        while not released.is_set():
            for name in "ab":
                step = turn(name, getattr(do, f"in_{name}_for_{name}"))
                await (asyncio.create_task(step) if number % 2 else step)

    release_at_end_of_input()
    await asyncio.gather(*map(serve, range(100)))


with zone("loop"):
    run = __import__("uvloop").run if "uvloop" in sys.argv else asyncio.run
    run(churn() if "churn" in sys.argv else main())
