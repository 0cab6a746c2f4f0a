"""Time off the CPU: all of it is there, in the right state, at the right line."""

import collections
import ctypes
import math
import os
import re
import struct
import subprocess
import time
from pathlib import Path

import pytest
from support import pythons
from support.cli import samples, stackline, stackline_json
from support.record import (
    WORKLOADS,
    Recorded,
    compile_c,
    function_of,
    record,
    recording,
    running,
    wait_for,
)
from support.scheduling import DEVIATIONS, await_state, record_watched

pytestmark = pytest.mark.slow

IDLE = ["--idle"]
KINDS = {
    "sleeper": ("sleeping", "sleeps here"),
    "reader": ("blocked on I/O", "reads here"),
    "locker": ("blocked on a lock", "locks here"),
}


@pytest.fixture(scope="module")
def waits(tmp_path_factory):
    return compile_c("waits.c", "-g", output=tmp_path_factory.mktemp("waits") / "waits")


def line_of(file, comment):
    lines = (WORKLOADS / file).read_text().split("\n")
    return next(number for number, line in enumerate(lines, 1) if line.endswith(comment))


def own_timings(made):
    return {name: float(seconds) for name, seconds in map(str.split, made.stdout.splitlines())}


def at_line(all_samples, file, comment):
    place = f"{file}:{line_of(file, comment)}"
    return [s for s in all_samples if any(frame.source.endswith(place) for frame in s.frames)]


def longest(found):
    return max(found, key=lambda sample: sample.weight)


def is_wait_without_stack(sample):
    return sample.state != "running" and sample.stack[1:] == ("[stack error]",)


def assert_each_kind(made, file):
    all_samples = samples(made.path)
    for name, (state, comment) in KINDS.items():
        found = at_line(all_samples, file, comment)
        assert sum(s.weight for s in found) == pytest.approx(own_timings(made)[name], rel=0.05)
        blocked = longest(s for s in found if s.state != "runnable")
        assert (blocked.thread, blocked.state, blocked.status) == (name, state, "complete")
        assert blocked.frames[-1].kind == "kernel"
        assert blocked.waker == ("interrupt" if name == "sleeper" else blocked.pid)


def lifetimes_of(made):
    rows = stackline_json("report", made.path, "--by", "thread")["rows"]
    return {row["name"]: row["lifetime_s"] for row in rows}


def assert_lifetimes_add_up(made, least_threads):
    """A short life may lack up to one period in each of the three states."""
    rows = stackline_json("report", made.path, "--by", "thread")["rows"]
    assert len(rows) >= least_threads
    assert made.info["lost_samples"] == 0
    for row in rows:
        assert row["total_s"] == pytest.approx(row["lifetime_s"], rel=0.02, abs=0.003), row


def test_a_sleep_a_read_and_a_mutex(waits):
    made = record(waits, "kinds", options=IDLE)
    assert_each_kind(made, "waits.c")
    assert_lifetimes_add_up(made, 7)


@pytest.mark.parametrize("version", ["debian", "3.6", "3.14t"])
def test_the_same_in_python(version):
    made = record(pythons.python(version), WORKLOADS / "waits.py", options=IDLE)
    assert_each_kind(made, "waits.py")
    assert_lifetimes_add_up(made, 4)


def test_threads_that_share_a_cpu_are_runnable(waits):
    made = record("taskset", "-c", "0", waits, "kinds", options=IDLE)
    seconds = collections.Counter()
    for sample in samples(made.path, "--thread", "spinner"):
        seconds[sample.state] += sample.weight
    assert seconds["running"] == pytest.approx(1.5, rel=0.1)
    assert seconds["runnable"] > 2  # Each waits for the other two.


def test_waits_shorter_than_a_period_are_counted_without_bias(waits):
    made = record("taskset", "-c", "0", waits, "mixed", options=IDLE)
    assert_lifetimes_add_up(made, 2)
    seconds = collections.Counter()
    for sample in samples(made.path, "--thread", "waits"):
        for name in {"bounce", "short_nap", "long_nap"} & set(sample.stack):
            seconds[name] += sample.weight
    # The noise is greatest in a share of one half.
    noise_s = DEVIATIONS * math.sqrt(seconds.total() / made.info["rate_hz"] / 4)
    assert dict(seconds) == pytest.approx(own_timings(made), abs=noise_s)


def test_threads_that_run_for_less_than_a_period_keep_their_cpu_time():
    made = record(compile_c("family.c"), "pools", 1500, 0.4, options=IDLE)
    rows = stackline_json("report", made.path, "--by", "process", "--measure", "cpu")["rows"]
    assert rows[0]["total_s"] == pytest.approx(float(made.stdout), rel=0.15)


def forget_switch_in(recorder):
    """Makes the recorder's clock of its one thread say that it has been blocked for 0.3 s."""
    libbpf = ctypes.CDLL("libbpf.so.1")
    infos = "".join(path.read_text() for path in Path(f"/proc/{recorder}/fdinfo").iterdir())
    [map_id] = re.findall(
        r"map_type:\s1\nkey_size:\s4\nvalue_size:\s56\n(?:.*\n)*?map_id:\s(\d+)", infos
    )
    clock = struct.pack("3Q4I2H12x", time.monotonic_ns() - 300_000_000, 0, 0, 1, 1, 1, 1, 2, 1)
    fd = libbpf.bpf_map_get_fd_by_id(int(map_id))
    tid = ctypes.byref(ctypes.c_uint32())
    assert libbpf.bpf_map_get_next_key(fd, None, tid) == 0
    assert libbpf.bpf_map_update_elem(fd, tid, clock, 0) == 0
    os.close(fd)


def test_a_wait_whose_end_goes_unreported_keeps_its_time():
    def blocked():
        return [s for s in samples("test.sl") if s.state == "blocked" and is_wait_without_stack(s)]

    def has_met_one():
        forget_switch_in(recorder.pid)  # Each time, since a true switch may come first.
        time.sleep(0.4)
        return blocked()

    with (
        running("sh", "-c", "ulimit -t 100; while :; do :; done") as target,
        recording("--idle", "-p", target.pid) as recorder,
    ):
        wait_for(lambda: Recorded("test.sl").info["samples"] > 400)
        wait_for(has_met_one)
    assert all(s.weight >= 0.298 for s in blocked())


def attach_for_a_second(*command):
    with running(*command, stdout=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        await_state(target.pid, "S")
        stackline("record", "--idle", "-p", target.pid, "-d", 1, "-o", "test.sl")
        assert target.poll() is None
    return Recorded("test.sl")


def test_a_thousand_threads_that_wait_from_before_the_start_until_after_the_end(waits):
    made = attach_for_a_second(waits, "idle", 1000)
    assert_lifetimes_add_up(made, 1001)
    found = at_line(samples(made.path), "waits.c", "reads here")
    assert len({sample.tid for sample in found if sample.state == "blocked on I/O"}) == 1000
    assert {sample.status for sample in found} == {"complete"}


def test_python_threads_that_never_resume():
    made = attach_for_a_second("/usr/bin/python3", WORKLOADS / "waits.py", "forever")
    assert_lifetimes_add_up(made, 4)
    for name, (state, comment) in KINDS.items():
        wait = longest(at_line(samples(made.path), "waits.py", comment))
        assert (wait.thread, wait.state, wait.status) == (name, state, "complete")
        assert [f for f in map(function_of, wait.stack) if f in ("timed", name)] == ["timed", name]


def test_a_window_of_time_cuts_a_long_wait():
    made = record("sleep", "1", options=IDLE)
    start_ms = round(1000 * longest(s for s in samples(made.path) if s.state == "sleeping").time)
    window = "--from", f"{start_ms + 400}ms", "--to", f"{start_ms + 700}ms"
    stacks = made.stacks(*window, "--measure", "off-cpu")
    assert sum(stacks.values()) == pytest.approx(300_000, abs=2000)


@pytest.mark.engines("auto", "seccomp", only=True)
@pytest.mark.parametrize("file", ["waits.c", "waits.py"])
def test_without_privilege(waits, file):
    command = [waits, "kinds"] if file == "waits.c" else ["/usr/bin/python3", WORKLOADS / file]
    made = record_watched(*command, options=IDLE)
    all_samples = samples(made.path)
    lifetimes = lifetimes_of(made)
    for name, (state, comment) in KINDS.items():
        own = [sample for sample in all_samples if sample.thread == name]
        found = at_line(own, file, comment)
        assert {(sample.state, sample.status) for sample in found if sample.weight > 0.1} == {
            (state, "complete")
        }
        # These engines do not know where a thread stands while it waits for a CPU.
        queued = sum(sample.weight for sample in own if sample.state == "runnable")
        truth = own_timings(made)[name]
        # The ends of a wait, and without perf those of a life, are as late as the looks at them.
        slack = 0.05 * truth + made.held_back_s
        assert truth - slack - queued < sum(sample.weight for sample in found) < truth + slack
        assert sum(s.weight for s in own) == pytest.approx(lifetimes[name], abs=slack)
