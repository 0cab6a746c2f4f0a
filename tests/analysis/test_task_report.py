"""--by task and --measure task, on a recording whose content is known."""

import pytest
from support.cli import folded, stackline, stackline_json
from support.synthetic import Synthetic, coroutine, python

HANDLE, SLOW, FAST = (coroutine(name, "/app/web.py", 5) for name in ("handle", "slow", "fast"))
SLEEP = coroutine("sleep", "/lib/asyncio/tasks.py", 9)
LOOP = ["main", python("Handle._run", "/lib/asyncio/events.py", 3)]


@pytest.fixture
def path():
    made = Synthetic(idle=True)
    thread = made.thread(made.process(100, "/usr/bin/app"), 100, "main")
    made.samples(thread, LOOP, count=10)
    made.samples(thread, [*LOOP, HANDLE, python("parse", "/app/web.py", 2)], count=30, task=HANDLE)
    made.wait(thread, ["main", "epoll_wait"], 960_000)
    made.suspended(thread, [HANDLE, SLOW, SLEEP], tasks=20, each_us=100_000, at_us=100_000)
    made.suspended(thread, [HANDLE, HANDLE, FAST, SLEEP], tasks=2, each_us=100_000, at_us=100_000)
    made.suspended(thread, [SLEEP], tasks=1, each_us=100_000, at_us=200_000)
    return made.save("a.sl")


def times(path, *options):
    rows = stackline_json("report", path, "--by", "task", *options)["rows"]
    return [(row["name"].split()[0], row["self_s"], row["total_s"]) for row in rows]


def test_each_coroutine_function_has_a_row(path):
    assert times(path) == [
        ("slow", 2, 2),
        ("fast", 0.2, 0.2),
        ("sleep", 0.1, 0.1),
        ("handle", 0.03, 2.23),
    ]
    assert times(path, "--measure", "cpu") == [("handle", 0.03, 0.03)]
    assert times(path, "--from", "150ms") == [("sleep", 0.1, 0.1)]
    assert stackline("report", path, "--by", "task").stdout.split("\n")[3].endswith("(app/web.py)")


def test_the_time_of_suspended_tasks_is_not_the_threads(path):
    for measure, seconds in {"cpu": 0.04, "off-cpu": 0.96, "wall": 1, "task": 2.33}.items():
        assert stackline_json("report", path, "--measure", measure)["total_s"] == seconds


def test_stacks_begin_at_their_task(path):
    stacks = folded(path, "--measure", "task", "--root", "none")
    assert {tuple(frame.split()[0] for frame in stack): n for stack, n in stacks.items()} == {
        ("handle", "parse"): 30_000,
        ("handle", "slow", "sleep"): 2_000_000,
        ("handle", "handle", "fast", "sleep"): 200_000,
        ("sleep",): 100_000,
    }


@pytest.mark.parametrize(
    "name", ["flamegraph", "speedscope", "chrometrace", "firefox", "perfetto", "pprof", "html"]
)
def test_every_export_takes_the_measure(path, name):
    for measure in "task", "wall":
        stackline("export", path, "-f", name, "--measure", measure, "-o", measure)
    assert (path.parent / "task").read_bytes() != (path.parent / "wall").read_bytes()
