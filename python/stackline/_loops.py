"""Helps the extension to follow event loops. It is called only once a program that has imported
asyncio uses a zone or a label, and nothing here is on the stack while the program's code runs."""

from __future__ import annotations

import sys

from ._labels import NO_LABELS, scope
from ._loader import core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import Task
    from collections.abc import Callable
    from typing import Any

_followed: set[object] = set()


def _loaded(module: str, name: str) -> Any:  # noqa: ANN401
    return getattr(sys.modules.get(module), "__dict__", {}).get(name)


def _is_new(thing: object) -> bool:
    is_new = thing is not None and thing not in _followed
    _followed.add(thing)
    return is_new


def follow(has_labels: bool) -> bool:
    """True if steps are seen from now on that were not before."""
    own_loop, uvloop = _loaded("asyncio", "BaseEventLoop"), _loaded("uvloop", "Loop")
    for loop_type in (own_loop, uvloop):
        method = getattr(loop_type, "run_in_executor", None)
        if has_labels and method and _is_new(loop_type):
            loop_type.run_in_executor = core.Adapter(method, _carry_labels)
    if uvloop and _loaded("asyncio.tasks", "_CTask") and _is_new("callbacks"):
        core.follow_callbacks(*_callbacks_of_a_task())
        return True
    return False


def _carry_labels(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    """For run_in_executor, which unlike to_thread does not copy the context."""
    labels = scope.get(NO_LABELS)
    if not labels.values:
        return arguments
    for name in ("executor", "func")[max(len(arguments) - 1, 0) :]:
        if name not in keywords:
            return arguments
        arguments += (keywords.pop(name),)
    loop, executor, function, *rest = arguments
    pool = executor or getattr(loop, "_default_executor", None)
    # Any other kind of pool may have to pickle the function.
    if pool is not None and type(pool) is not _loaded(
        "concurrent.futures.thread", "ThreadPoolExecutor"
    ):
        return arguments
    if _is_refused(function):
        return arguments
    return loop, executor, core.run_labelled, labels, function, *rest


def _is_refused(function: object) -> bool:
    """In debug mode the loop must get to see such a mistake."""
    import inspect

    return not callable(function) or inspect.iscoroutinefunction(function)


class _Bench:
    """As much of a loop as it takes for a task to make one step."""

    def __init__(self) -> None:
        self.callbacks: list[Callable[[], None]] = []

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return True

    def call_soon(self, callback: Callable[[], None], context: object = None) -> None:
        self.callbacks.append(callback)


def _callbacks_of_a_task() -> tuple[object, object]:
    """What a loop is given to start a task, and to wake it. Nothing else leads to their code."""
    asyncio: Any = sys.modules["asyncio"]
    bench = _Bench()
    future = asyncio.futures._CFuture(loop=bench)

    async def wait() -> None:
        await future

    # With a name, a task takes no number.
    coroutines, running = [wait()], asyncio._get_running_loop()
    tasks = [asyncio.tasks._CTask(coroutines[0], loop=bench, name="")]
    asyncio._set_running_loop(bench)
    try:
        # Where only an eager start may come in the middle of another task's step.
        if sys.version_info >= (3, 12):
            coroutines.append(wait())
            tasks.append(asyncio.tasks._CTask(coroutines[1], loop=bench, name="", eager_start=True))
        else:
            bench.callbacks[0]()
        wakeup = future._callbacks[0][0]
        future.remove_done_callback(wakeup)
    finally:
        asyncio._set_running_loop(running)
        for task, coroutine in zip(tasks, coroutines):
            task._log_destroy_pending = False
            coroutine.close()
    return bench.callbacks.pop(), wakeup


def current_task(_: None) -> Task[Any] | None:
    get_loop, get_task = _loaded("asyncio", "_get_running_loop"), _loaded("asyncio", "current_task")
    loop = get_loop and get_task and get_loop()
    return get_task(loop) if loop else None


def leave_soon(task: Task[Any]) -> None:
    """The step of another task may come first, and then does it."""
    task.get_loop().call_soon(core.leave_loose)
