"""Each process's RSS, against what it reads in /proc. test_kernels.py has the OOM killer."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.cli import stackline, stackline_json
from support.record import Recorded, compile_c, record, recording, running, wait_for

MIB = 1 << 20

# The kernel keeps up to a batch of pages of each kind on each CPU before it counts them.
CPUS = os.cpu_count()
SLACK = MIB + 3 * CPUS * max(32, 2 * CPUS) * os.sysconf("SC_PAGESIZE")

EVERY_WAY = pytest.mark.engines("perf", "ptrace", "seccomp")


@pytest.fixture(scope="module")
def resident(tmp_path_factory):
    return compile_c("resident.c", output=tmp_path_factory.mktemp("resident") / "resident")


def near(kib):
    return pytest.approx(kib << 10, abs=SLACK)


def reports(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def process_of(info, pid):
    return max((p for p in info["processes"] if p["pid"] == pid), key=lambda p: p["peak_rss_bytes"])


def last_anonymous(pid):
    """In what has been flushed so far."""
    read = [
        p["last_rss"] for p in stackline_json("info", "test.sl")["processes"] if p["pid"] == pid
    ]
    return max((reading["anonymous_bytes"] for reading in read if reading), default=0)


@EVERY_WAY
@pytest.mark.parametrize("steps", ["spike 96 report", "hold 96 report kill"])
def test_the_peak_of_a_command_that_ends_at_once(resident, steps):
    made = record(resident, *steps.split(), status=137 if "kill" in steps else 0)
    [own] = reports(made.stdout)
    process = process_of(made.info, own["pid"])
    assert process["peak_rss_bytes"] == near(own["VmHWM"])
    assert process["peak_rss_is_exact"]
    assert f"Peak RSS: {process['peak_rss_bytes'] / MIB:.2f} MiB in " in made.stderr
    assert not process["oom_killed"]
    assert "OOM killer ended resident" not in made.stderr


def test_each_program_of_a_family_has_its_own_peak(resident):
    steps = "child spike 64 report end child spike 24 report end hold 40 report exec hold 80 report"
    made = record(resident, *steps.split())
    own = sorted((each["pid"], each["VmHWM"]) for each in reports(made.stdout))
    peaks = sorted((p["pid"], p["peak_rss_bytes"]) for p in made.info["processes"])
    assert peaks == [(pid, near(kib)) for pid, kib in own]
    assert all(p["peak_rss_is_exact"] for p in made.info["processes"])


@pytest.mark.engines("perf", "seccomp", only=True)
def test_a_peak_that_was_not_seen_is_given_to_no_other_process(resident):
    made = record(resident, "child", "hold", "128", "report", "end", "report")
    child, parent = reports(made.stdout)
    own = {child["pid"]: child["VmHWM"], parent["pid"]: parent["VmHWM"]}
    for process in made.info["processes"]:
        assert process["peak_rss_bytes"] <= (own[process["pid"]] << 10) + SLACK
    known = [
        max(p["peak_rss_bytes"], p.get("family_peak_rss_bytes", 0)) for p in made.info["processes"]
    ]
    assert max(known) == near(child["VmHWM"])


@EVERY_WAY
@pytest.mark.slow
def test_a_running_process_over_time(resident):
    steps = "spike 160 hold 16 report await thread shared 8 spike 200 hold 32 report await"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(resident, *steps.split(), **pipes) as target:

        def next_report():
            own = json.loads(target.stdout.readline())
            assert target.stdout.readline() == "waiting\n"
            return own

        before = next_report()
        with recording("-p", target.pid) as recorder:
            wait_for(lambda: last_anonymous(target.pid) == near(before["RssAnon"]))
            early = process_of(stackline_json("info", "test.sl"), target.pid)
            print(file=target.stdin, flush=True)
            after = next_report()
            wait_for(lambda: last_anonymous(target.pid) == near(after["RssAnon"]))
            recorder.terminate()
            assert recorder.wait(60) == 0
        assert "Z" in Path(f"/proc/{target.pid}/stat").read_text().split()[2]

    assert early["peak_rss_bytes"] == near(before["VmRSS"])
    assert early["earlier_peak_rss_bytes"] == near(before["VmHWM"])
    process = process_of(Recorded("test.sl").info, target.pid)
    assert process["peak_rss_bytes"] == near(after["VmHWM"])
    assert process["peak_rss_is_exact"]
    assert process["last_rss"]["file_bytes"] == near(after["RssFile"] + after["RssShmem"])
    assert process["last_rss"]["swap_bytes"] == near(after["VmSwap"])
    assert f"{process['peak_rss_bytes'] / MIB:.2f} MiB" in stackline("info", "test.sl").stdout
