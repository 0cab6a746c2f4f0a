"""The tree of tasks in a dump, against what asyncio itself says of them."""

import subprocess
from collections import Counter

import pytest
from support import dumps, pythons
from support.asyncio_runs import HAZARDS, SCENES, VERSIONS, python_for
from support.cli import stackline
from support.record import running

pytestmark = pytest.mark.slow


def tasks_of(thread):
    functions = {task["id"]: task["frames"][-1]["name"] for task in thread["tasks"]}
    return [
        {
            "name": task["name"],
            "chain": [[frame["name"], frame["line"]] for frame in reversed(task["frames"])],
            "parent": functions.get(task["parent"]),
        }
        for task in thread["tasks"]
    ]


def check(threads, truth):
    by_name = {thread["thread_name"]: tasks_of(thread) for thread in threads if thread["tasks"]}
    assert [task["chain"][0][0] for task in by_name["other"]] == ["in_thread"]
    found = {task["name"]: task for task in by_name["MainThread"]}
    assert found.pop("main")["chain"][0][0] == "main"
    assert found == {task["name"]: task for task in truth}


@pytest.mark.parametrize(
    ("version", "mode"),
    [*((version, "c") for version in VERSIONS), ("3.12", "python"), ("3.14", "uvloop")],
)
def test_a_dump_has_the_tree_of_tasks(version, mode):
    with dumps.running(python_for(version, mode), SCENES, mode, "60") as target:
        dumps.settle(target)
        check(dumps.dump(target), target.truth)


@pytest.mark.parametrize("version", ["debian", "3.14"])
def test_a_core_has_it_too(version):
    with dumps.running(pythons.python(version), SCENES, "c", "60") as target:
        dumps.settle(target)
        core = dumps.gcore(target)
    check(dumps.dump_core(core), target.truth)


def test_text_nests_tasks_under_those_that_await_them():
    with dumps.running(pythons.python("3.13"), SCENES, "c", "60") as target:
        lines = stackline("dump", "-p", dumps.settle(target)).stdout.split("\n")
    at = lines.index('    Task "first é" (suspended)')
    assert [line.partition(" (")[0].partition(' "')[0] for line in lines[at + 1 : at + 7]] == [
        " " * 8 + "on_task",
        " " * 8 + "Task",
        *(" " * 12 + name for name in ("of_task", "nested", "forever", "sleep")),
    ]


@pytest.mark.parametrize("version", ["debian", "3.15"])
def test_corrupt_tasks_are_listed_as_unreadable(version):
    command = pythons.python(version), HAZARDS, "corrupt", 60
    with running(*command, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        [thread] = dumps.dump(target)
        text = stackline("dump", "-p", target.pid).stdout
    assert Counter(task["state"] for task in thread["tasks"])["unreadable"] == 40
    assert "(unreadable), and 39 like it\n" in text
