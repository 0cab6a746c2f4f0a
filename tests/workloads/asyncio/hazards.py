"""hazards.py SCENE SECONDS [uvloop]: what could mislead a reader of tasks, or never let it go."""

import asyncio
import ctypes
import gc
import multiprocessing
import os
import random
import sys
import time

SECONDS = float(sys.argv[2])
WORD = ctypes.sizeof(ctypes.c_void_p)


def words_of(target):
    return (ctypes.c_size_t * (sys.getsizeof(target) // WORD - 2)).from_address(id(target))


def repoint(holder, old, address):
    words = words_of(holder)
    words[[word & ~3 for word in words].index(id(old))] = address


async def bystander():
    await asyncio.sleep(1000)


async def roomy():
    """Of a size that little else has, so that nothing takes its place once it is freed."""
    a = b = c = d = e = f = g = h = i = j = k = m = n = o = p = 0
    return a, b, c, d, e, f, g, h, i, j, k, m, n, o, p


async def victim():
    await bystander()


async def awaits(tasks, index):
    await asyncio.gather(tasks[index])


async def circles():
    tasks = []
    tasks += [asyncio.create_task(awaits(tasks, index)) for index in (1, 2, 0, 3)]
    gathering = asyncio.gather(asyncio.Future())
    gathering._children += [gathering] * 100
    # So many that one is read before the others, in whatever order they are kept.
    tasks += [asyncio.create_task(awaits([gathering], 0)) for _ in range(50)]
    await asyncio.sleep(0)
    await asyncio.sleep(SECONDS)


async def corrupt():
    """Coroutines that await themselves, freed objects, and noise. They never run again."""
    tasks = [asyncio.create_task(victim()) for _ in range(40)]
    await asyncio.sleep(0)
    gc.disable()
    noise = ctypes.create_string_buffer(random.Random(1).randbytes(4096))
    neighbour = roomy()  # It keeps their pool from going to objects of another size.
    neighbour.close()
    for index, task in enumerate(tasks):
        outer = task.get_coro()
        inner = outer.cr_await
        freed = roomy()
        freed.close()
        addresses = [id(outer), id(inner), id(freed), ctypes.addressof(noise), 8]
        del freed
        repoint(inner, inner.cr_await, addresses[index % len(addresses)])
    print("ready", flush=True)
    await asyncio.sleep(SECONDS)
    os._exit(0)


async def broken_list():
    """From 3.14 a task ends in the two pointers of its list. These come to form a circle."""
    tasks = [asyncio.create_task(victim()) for _ in range(10)]
    await asyncio.sleep(0)
    node = asyncio.Task.__basicsize__ - 2 * WORD
    ctypes.c_size_t.from_address(id(tasks[7]) + node).value = id(tasks[2]) + node
    await asyncio.sleep(SECONDS)


def change_layout():
    words = (ctypes.c_size_t * 8).from_address(id(asyncio.Task))
    words[list(words).index(asyncio.Task.__basicsize__, 2)] += WORD


async def other_layout():
    print("ready", flush=True)
    await asyncio.sleep(SECONDS)


async def left():
    await asyncio.sleep(0)


async def right():
    await asyncio.sleep(0)


async def via_left():
    await left()


async def via_right():
    await right()


async def alternate(end):
    while time.monotonic() < end:
        await via_left()
        await via_right()


async def spawn_left():
    await asyncio.gather(left())


async def spawn_right():
    await asyncio.gather(right())


async def spawn(end):
    while time.monotonic() < end:
        await spawn_left()
        await spawn_right()


def stand_still():
    """A reader on another CPU is too slow for the churn, and learns what is possible only now."""
    time.sleep(0.003)
    asyncio.get_running_loop().call_later(0.007, stand_still)


async def churn():
    """Each coroutine and task takes the memory of the one before it."""
    stand_still()
    end = time.monotonic() + SECONDS
    await asyncio.gather(alternate(end), alternate(end), spawn(end), spawn(end))


async def brief():
    await asyncio.sleep(0.001)


async def crowd():
    """10,000 tasks that stay, with others that come and go between them."""
    tasks = []
    for _ in range(100):
        tasks += [asyncio.create_task(victim()) for _ in range(100)]
        tasks.append(asyncio.create_task(brief()))
    await asyncio.sleep(0)
    start = time.monotonic()
    while time.monotonic() < start + SECONDS:
        await asyncio.gather(*(brief() for _ in range(20)))


async def fork():
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[SECONDS])
    child.start()
    print(child.pid, flush=True)
    await asyncio.sleep(SECONDS)
    child.join()


async def main():
    kept = asyncio.create_task(bystander())
    await globals()[sys.argv[1]]()
    os._exit(kept.done())


if sys.argv[1] == "other_layout":
    change_layout()
if sys.argv[3:] == ["uvloop"]:
    import uvloop

    uvloop.new_event_loop().run_until_complete(main())
else:
    asyncio.run(main())
