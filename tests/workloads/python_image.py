"""python_image.py TOOL: has the tool read this process, which holds one of each kind of object."""

import os
import sys
import threading


def interpreter():
    with open("/proc/self/maps") as maps:
        rows = [line.split() for line in maps if "/" in line]
    row = next((row for row in rows if "/libpython3" in row[-1]), rows[0])
    return row[-1], row[0].split("-")[0]


def stand(number, *rest, **named):
    texts = ["é\n'", "€", "\U0001f40d", b"\0'"]
    nested = {"a": (1.5, None), 2: {True}, 3: frozenset([1 << 70])}
    texts.append(texts)
    words = [sys.argv[1], *interpreter(), str(threading.get_ident())]
    os._exit(os.spawnv(os.P_WAIT, words[0], words))
    return lambda: (number, texts, nested)


async def sleeper():
    await asyncio.Event().wait()


async def gatherer():
    await asyncio.gather(sleeper(), asyncio.wait([asyncio.create_task(sleeper())]))


async def main():
    async with asyncio.TaskGroup() as group:
        group.create_task(gatherer(), name="gatherer")
        for _ in range(5):
            await asyncio.sleep(0)
        stand(-7, object(), key=1e100)


if "tasks" in sys.argv:
    import asyncio
    import time

    time.monotonic = lambda: 1.0  # The loop keeps the time in a variable.

    asyncio.run(main())
stand(-7, object(), key=1e100)
