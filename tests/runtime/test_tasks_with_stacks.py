"""Greenlets, goroutines and virtual threads, against each runtime's own account of them."""

import json
import re

import pytest
from support import dumps, tasks
from support.cli import samples, stackline, stackline_json
from support.record import function_of
from support.replay import sampled

pytestmark = pytest.mark.slow


def tasks_of(threads):
    return {task["id"]: task for thread in threads for task in thread["tasks"]}


@pytest.mark.parametrize(
    ("library", "version"),
    [
        *(("gevent", version) for version in ("3.9", "debian", "3.12", "3.13", "3.14")),
        ("eventlet", "3.12"),
    ],
)
def test_parked_greenlets_have_the_frames_that_they_say(library, version):
    """They are in each of the collector's lists, and one is on another thread."""
    with dumps.running(*tasks.greenlets(library, version), "park") as process:
        dumps.settle(process)
        threads = dumps.dump(process)
        text = stackline("dump", "-p", process.pid).stdout
        core = dumps.any_core(process)
    found = tasks_of(threads)
    for address, truth in process.truth.items():
        assert dumps.python_lines(found[int(address)]) == [tuple(frame) for frame in truth]
    # Those, and the other thread's main greenlet. No hub, and none that has ended.
    main, other = sorted(threads, key=lambda thread: thread["os_thread_id"])
    assert (len(main["tasks"]), len(other["tasks"])) == (3, 2)
    assert {(task["kind"], task["state"]) for task in found.values()} == {("Greenlet", "suspended")}
    assert 'Greenlet "main" (suspended)' in text
    assert tasks_of(dumps.dump_core(core)) == found


def go_stacks(text):
    """{id: [(function, line)]} of those that wait, without what runtime.Stack may leave out."""
    waiting = re.findall(r"goroutine (\d+) \[(?!runn)[^\n]*\n(.*?)\ncreated by", text, re.DOTALL)
    frame = r"^(\S+)\(.*\n\t.*:(\d+)"
    return {
        number: [(name, int(line)) for name, line in re.findall(frame, body, re.MULTILINE)]
        for number, body in waiting
    }


def without_runtime(frames):
    hidden = r"runtime\.|panic$|main\.main\.(gowrap|func)|.*runtime_|sync\.runtime"
    return [(name, line) for name, line in frames if not re.match(hidden, name)]


@pytest.mark.parametrize(
    ("flags", "version"), [(["-ldflags=-s -w"], None), (["-buildmode=pie"], "1.23"), ([], "1.19")]
)
def test_parked_goroutines_have_the_frames_that_they_say(flags, version):
    """1.23 has a layout of its own, and inlines the function whose name is first in its table."""
    with dumps.running(*tasks.goroutines(*flags, version=version), "park") as process:

        def all_parked():
            process.stdin.write(b"?")
            process.stdin.flush()
            stacks = go_stacks(json.loads(process.stdout.readline()))
            return len(stacks) == 6 and stacks

        truth = dumps.eventually(all_parked)
        dumps.settle(process)
        found = tasks_of(dumps.dump(process)).values()
    ours = {t["name"]: [(f["name"], f["line"]) for f in t["frames"]] for t in found}
    assert {number: without_runtime(frames) for number, frames in ours.items()} == {
        number: without_runtime(frames) for number, frames in truth.items()
    }
    assert {frames[-1][0] for frames in ours.values()} == {"runtime.goexit"}
    assert {task["kind"] for task in found} == {"Goroutine"}


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        (21, []),
        (21, ["-Xint", "-XX:-UseCompressedOops"]),
        (25, ["-XX:+UseCompactObjectHeaders", "-Xbatch"]),
    ],
)
def test_parked_virtual_threads_have_the_frames_that_they_say(version, flags):
    def shown(frames):
        """getStackTrace hides the frames that enter and leave a continuation."""
        hidden = (
            r"jdk\.internal\.vm\.Continuation|.*(\$\$Lambda|Continuation\$1|\.runWith|\.yieldC)"
        )
        return [(name, max(line, 0)) for name, line in frames if not re.match(hidden, name)]

    with dumps.running(*tasks.virtual_threads(version, *flags), "park") as process:
        found = tasks_of(dumps.dump(process)).values()
    ours = {
        task["name"]: shown((f["name"], f["line"]) for f in task["frames"] if f["kind"] == "java")
        for task in found
    }
    assert ours == {name.strip(): shown(frames) for name, frames in process.truth.items()}


def test_virtual_threads_that_cannot_be_seen_are_said_to_be_so():
    with dumps.running(*tasks.virtual_threads(25, "-XX:+UseZGC"), "park") as process:
        result = stackline("dump", "-p", process.pid, "--json")
    assert "parked virtual threads cannot be seen under ZGC" in result.stderr
    assert not tasks_of(json.loads(result.stdout))


def name_in(row):
    return function_of(row["name"]).rpartition(".")[2]


PROGRAMS = {
    "gevent": lambda: [*tasks.greenlets("gevent"), "work"],
    "eventlet": lambda: [*tasks.greenlets("eventlet", "3.14"), "work"],
    "go": lambda: [*tasks.goroutines(), "work"],
    "java": lambda: [*tasks.virtual_threads(25), "work"],
}


@pytest.mark.engines("auto", program=["go"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_task_time_is_within_a_tenth_of_the_truth(program):
    """200 tasks go back and forth between two calls, and time them. Each look sees about 45 in
    either, so after 60 a tenth is five standard errors."""

    def looks(path, _):
        result = stackline("export", path, "-f", "samples", "--measure", "task", status=None)
        found = re.findall(
            r"^time=(\S+) .*suspended_tasks.*\n(?:\t.*\n)*?\t.*quick_call", result.stdout, re.M
        )
        return sorted(set(map(float, found))), _

    def is_enough(read):
        return len(read[0]) >= 60 and read[0][-1] - read[0][0] > 1.5

    times, result = sampled("--idle", "--", *PROGRAMS[program](), read=looks, until=is_enough)
    truth = json.loads(result.stdout)
    # All are at work from the first look until the input closes, which is after it was enough.
    start = times[0]
    end = next(at for count, at in enumerate(times) if count >= 59 and at - start > 1.5)
    window = "--from", start + 1e-5, "--to", end + 1e-5
    rows = stackline_json("report", "test.sl", "--by", "task", *map(str, window))["rows"]
    ours = {name_in(row): row["total_s"] for row in rows if name_in(row) in truth}
    for name, seconds in truth.items():
        expected = 200 * (end - start) * seconds / sum(truth.values())
        assert ours[name] == pytest.approx(expected, rel=0.1)
    # What only waits for those has more time than either, and still ranks below them.
    assert name_in(rows[0]) in ("slow_call", "pause")

    if program == "go":
        labelled = samples("test.sl", "--measure", "task", "--label", "call=slow")
        assert any("main.slow_call" in sample.stack for sample in labelled)
        assert not any(
            "main.quick_call" in sample.stack for sample in labelled if sample.state == "blocked"
        )
