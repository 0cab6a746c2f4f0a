"""Prints all that a program can see of its interpreter and of asyncio, as JSON.

    python_unseen.py without|before|after|used asyncio|uvloop

The first word says whether stackline is imported before or after the loop, or is also used. What
is printed must not depend on it, but for the key `files`."""

import sys

WAY, LOOP = sys.argv[1:]


def surroundings():
    import os
    import signal

    return {
        "modules": set(sys.modules),
        "meta_path": [*sys.meta_path, *sys.path_hooks, *sys.path],
        "hooks": [sys.gettrace(), sys.getprofile(), sys.excepthook, *sys.get_asyncgen_hooks()],
        "filters": [*getattr(sys.modules.get("warnings"), "filters", [])],
        "descriptors": os.listdir("/proc/self/fd"),
        "threads": os.listdir("/proc/self/task"),
        "environment": dict(os.environ),
        "signals": [signal.getsignal(number) for number in range(1, 32)],
        "attributes": {
            (name, key, inner): id(member)
            for name, module in sys.modules.items()
            if name.partition(".")[0] in ("asyncio", "_asyncio", "uvloop", "contextvars")
            for key, value in vars(module).items()
            for inner, member in [
                ("", value),
                *(vars(value).items() if type(value) is type else ()),
            ]
        },
    }


def import_unseen():
    before = surroundings()
    import stackline

    after = surroundings()
    assert stackline.unavailable_reason is None
    added = after["modules"] - before["modules"]
    ours = "stackline", "__future__", "encodings.ascii"  # The last comes with any extension.
    after["modules"] -= {name for name in added if name.startswith(ours)}
    assert after == before, [key for key in after if after[key] != before[key]]
    return stackline


stackline = import_unseen() if WAY in ("before", "used") else None

import asyncio  # noqa: E402
import contextlib  # noqa: E402
import json  # noqa: E402
import logging  # noqa: E402
import re  # noqa: E402
import traceback  # noqa: E402
import warnings  # noqa: E402

run = __import__(LOOP).run
stackline = import_unseen() if WAY == "after" else stackline
seen = {"loaders": [type(sys.modules[name].__loader__).__name__ for name in ("asyncio", LOOP)]}
files = set()


def frames(summary):
    files.update(frame.filename for frame in summary)
    return [f"{frame.name}:{frame.lineno}" for frame in summary if frame.name != "<zone>"]


def plain(text):
    return re.sub(r"0x[0-9a-f]+|\d+\.\d+", "", str(text))


def scope():
    stack = contextlib.ExitStack()
    if WAY == "used":
        stack.enter_context(stackline.labels(a=1))
        stack.enter_context(stackline.zone("block"))
    return stack


decorate = stackline.zone("decorated") if WAY == "used" else lambda function: function


def fail():
    seen.setdefault("stacks", []).append(frames(traceback.extract_stack()))
    raise KeyError


@decorate
def function():
    fail()


@decorate
def generator():
    yield function()


@decorate
async def stream():
    await asyncio.sleep(0)
    yield next(generator())


@decorate
async def coroutine():
    async for _ in stream():
        pass


async def child():
    with scope():
        await asyncio.sleep(0.001)
        await coroutine()


def on_error(loop, context):
    seen["handler"] = frames(traceback.extract_tb(context["exception"].__traceback__))
    seen["handler created at"] = frames(context["source_traceback"])


async def main():
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(on_error)
    with scope():
        task = asyncio.create_task(child())
        seen["task"] = plain(task), frames(task._source_traceback)
        seen["handle"] = plain(loop.call_soon(fail))
        pool = loop.run_in_executor(None, fail)
        seen["future"] = frames(pool._source_traceback)
        for name, work in [("pool", pool), ("child", task), ("thread", asyncio.to_thread(fail))]:
            try:
                await work
            except KeyError as error:
                seen[f"{name}'s error"] = frames(traceback.extract_tb(error.__traceback__))
    seen["stacks"].sort()
    seen["tasks"] = len(asyncio.all_tasks()), dir(task), task.get_name()


logging.disable(logging.WARNING)  # Of slow steps.
warnings.filterwarnings("ignore", ".*iscoroutinefunction")  # uvloop's own.
run(main(), debug=True)
print(json.dumps(seen | {"files": sorted(files)}))
