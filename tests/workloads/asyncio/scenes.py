"""scenes.py MODE SECONDS [spin]: tasks that wait in every way, and asyncio's view of them as JSON.

MODE is c, python (its tasks and futures), no_module (the same, without _asyncio) or uvloop. A
function named spin_X burns CPU time in the task X, or in no task if X is none. Those come
first, and with `spin` they are repeated for SECONDS.
"""

import sys

if sys.argv[1] == "no_module":
    sys.modules["_asyncio"] = None

import asyncio
import gc
import json
import threading
import time

PARENTS = {}  # A coroutine function's name -> that of the task that waits for it.


async def forever():
    await asyncio.sleep(1000)


async def nested():
    await forever()


def leaf(name, parent):
    """A coroutine whose function has that name."""

    async def function():
        await nested()

    function.__code__ = function.__code__.replace(co_name=name, co_qualname=name)
    PARENTS[name] = parent
    return function()


async def on_task():
    await asyncio.create_task(leaf("of_task", "on_task"))


async def on_gather():
    inner = asyncio.gather(leaf("of_inner_gather", "on_gather"))
    shielded = asyncio.shield(leaf("of_gathered_shield", "on_gather"))
    await asyncio.gather(leaf("of_gather", "on_gather"), inner, shielded, asyncio.sleep(0))


async def on_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(leaf("of_group", "on_group"))
        group.create_task(on_wait())
        PARENTS["on_wait"] = "on_group"


async def in_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(leaf("of_open_group", "in_group"))
        await forever()


async def on_wait():
    await asyncio.wait([asyncio.create_task(leaf("of_wait", "on_wait"))])


async def on_wait_for():
    await asyncio.wait_for(asyncio.create_task(leaf("of_wait_for", "on_wait_for")), 1000)


async def on_shield():
    await asyncio.shield(leaf("of_shield", "on_shield"))


async def items():
    yield 1
    await nested()


async def on_generator():
    async for _ in items():
        pass


async def on_anext():
    generator = items()
    await anext(generator)
    await anext(generator, None)


class Awaitable:
    def __await__(self):
        return (yield from forever().__await__())


async def on_awaitable():
    await Awaitable()


async def on_lock(lock):
    async with lock:
        pass


async def in_thread(ready):
    asyncio.get_running_loop().call_soon(ready.set)
    await forever()


def burn():
    end = time.thread_time() + 0.06
    while time.thread_time() < end:
        pass


def spin_none():
    burn()


async def spin_worker():
    burn()


async def spin_eager():
    burn()


async def eager():
    await spin_eager()


async def worker():
    await asyncio.sleep(0)
    await spin_worker()
    if sys.version_info >= (3, 12):
        await asyncio.eager_task_factory(asyncio.get_running_loop(), eager())
    if sys.version_info >= (3, 12) and "_asyncio" not in sys.builtin_module_names:
        await asyncio.Task(eager(), eager_start=True, loop=asyncio.get_running_loop())


def chain_of(awaitable):
    while awaitable is not None:
        for prefix, field in ("cr", "await"), ("ag", "await"), ("gi", "yieldfrom"):
            if frame := getattr(awaitable, f"{prefix}_frame", None):
                yield frame.f_code.co_qualname, frame.f_lineno
                awaitable = getattr(awaitable, f"{prefix}_{field}")
                break
        else:
            if "Future" in type(awaitable).__name__:
                return
            awaitable = gc.get_referents(awaitable)[0]


def describe(task):
    chain = list(chain_of(task.get_coro()))
    [frame] = task.get_stack()
    assert chain[0] == (frame.f_code.co_qualname, frame.f_lineno)
    return {"name": task.get_name(), "chain": chain, "parent": PARENTS.get(chain[0][0])}


async def main():
    loop = asyncio.get_running_loop()
    if sys.argv[1] == "python":
        loop.set_task_factory(lambda loop, coro, **_: asyncio.tasks._PyTask(coro, loop=loop))
        loop.create_future = lambda: asyncio.futures._PyFuture(loop=loop)
    asyncio.current_task().set_name("main")
    end = time.monotonic() + float(sys.argv[2])
    while True:
        loop.call_soon(spin_none)
        await asyncio.create_task(worker())
        if "spin" not in sys.argv or time.monotonic() > end:
            break

    ready = threading.Event()
    threading.Thread(target=asyncio.run, args=[in_thread(ready)], name="other", daemon=True).start()
    ready.wait()
    lock = asyncio.Lock()
    await lock.acquire()
    roots = [on_task(), on_gather(), on_group(), in_group(), on_wait_for(), on_shield()]
    roots += [on_generator(), on_anext(), on_awaitable(), on_lock(lock)]
    tasks = [asyncio.create_task(root) for root in roots]
    tasks[0].set_name("first é")
    for _ in range(10):
        await asyncio.sleep(0)
    others = asyncio.all_tasks() - {asyncio.current_task()}
    print(json.dumps([describe(task) for task in others]), flush=True)
    await asyncio.sleep(float(sys.argv[2]))


if sys.argv[1] == "uvloop":
    import uvloop

    loop = uvloop.new_event_loop()
    loop.run_until_complete(main())
else:
    asyncio.run(main())
