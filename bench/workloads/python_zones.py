"""Prints the nanoseconds that each way to make a zone takes, less those of the loop around it."""

from __future__ import annotations

import asyncio
import json
import threading
import time
import timeit

COUNT, ROUNDS, STEPS = 50_000, 15, 5_000


class Empty:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass


def plain() -> None:
    pass


async def step_ns() -> float:
    start = time.thread_time_ns()
    for _ in range(STEPS):
        await asyncio.sleep(0)
    return (time.thread_time_ns() - start) / STEPS


def main() -> None:
    bare_step = min(asyncio.run(step_ns()) for _ in range(5))
    import stackline

    assert stackline.unavailable_reason is None, stackline.unavailable_reason
    names = {"stackline": stackline, "empty": Empty(), "lock": threading.Lock()}
    names |= {"plain": plain, "decorated": stackline.zone("decorated")(plain)}
    cases = {
        "loop": "pass",
        "empty with": "with empty: pass",
        "with a lock, written in C": "with lock: pass",
        'with zone("name")': "with stackline.zone('name'): pass",
        "the same, with a subsystem": "with stackline.zone('name', subsystem='io'): pass",
        "an empty function": "plain()",
        "the same, decorated": "decorated()",
        "with labels(key=value)": "with stackline.labels(key='value'): pass",
    }
    timers = {
        case: timeit.Timer(code, timer=time.thread_time_ns, globals=names)
        for case, code in cases.items()
    }
    # In turns, so that all meet the same noise.
    rounds = [{case: t.timeit(COUNT) / COUNT for case, t in timers.items()} for _ in range(ROUNDS)]
    best = {case: min(times[case] for times in rounds) for case in cases}
    loop = best.pop("loop")
    result = {case: ns - loop for case, ns in best.items()}
    result["an asyncio step, before the import"] = bare_step
    result["an asyncio step, after it"] = min(asyncio.run(step_ns()) for _ in range(5))
    print(json.dumps(result))


main()
