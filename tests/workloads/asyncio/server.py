"""server.py serve LOOP SECONDS | clients PORT COUNT SECONDS

A server on loopback that prints its port. Each request awaits 200 ms in one place and 10 ms in
another, and computes a little. At the end it prints the time that it measured in each.
"""

import asyncio
import contextlib
import json
import os
import sys
import time

SPENT = {"slow_query": 0, "fast_query": 0, "cpu": 0}


async def slow_query():
    start = time.monotonic()
    await asyncio.sleep(0.2)
    SPENT["slow_query"] += time.monotonic() - start


async def fast_query():
    start = time.monotonic()
    await asyncio.sleep(0.01)
    SPENT["fast_query"] += time.monotonic() - start


async def load():
    await fast_query()
    await asyncio.gather(slow_query())


async def render():
    return b"%d\n" % sum(range(3000))


async def handle(reader, writer):
    while await reader.readline():
        await load()
        writer.write(await render())
    writer.close()


async def serve(seconds):
    server = await asyncio.start_server(handle, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    done = asyncio.Event()
    asyncio.get_running_loop().add_reader(0, done.set)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(done.wait(), seconds)
    print(json.dumps(SPENT | {"cpu": time.process_time()}), flush=True)
    os._exit(0)  # An orderly exit would take CPU time that the figure lacks.


async def client(port, seconds):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    # All at once, so that a busy machine does not make the server wait for them.
    writer.write(b"request\n" * 5 * seconds)
    writer.write_eof()
    await reader.read()
    writer.close()


async def clients(port, count, seconds):
    await asyncio.gather(*(client(port, seconds) for _ in range(count)))


if sys.argv[1] == "clients":
    asyncio.run(clients(*map(int, sys.argv[2:])))
elif sys.argv[2] == "uvloop":
    import uvloop

    uvloop.run(serve(int(sys.argv[3])))
else:
    asyncio.run(serve(int(sys.argv[3])))
