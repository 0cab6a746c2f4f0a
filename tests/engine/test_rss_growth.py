"""The stacks that grew the RSS, against the page tables."""

import gzip
import os
import subprocess

import pytest
from support import needs
from support.cli import stackline, stackline_json
from support.events import by_caller, printed
from support.record import Recorded, compile_c, record, recording, running

pytestmark = pytest.mark.slow

GROWTH = "rss-growth"
KIB, MIB = 1 << 10, 1 << 20
PLAINLY = "first touches of pages, not allocations"

# Reading the truth touches a few pages too.
SLACK = 256 * KIB


def test_each_way_to_grow_is_weighed_in_bytes():
    program = compile_c("events.c")
    made = record(program, "grow", options=["-e", GROWTH, "--period", "1"])
    truth = printed(made.stdout)
    assert truth["same_pages"] < SLACK > truth["zero_pages"]
    assert sum(truth.values()) >= 6 * 32 * MIB
    assert made.info["lost_samples"] == 0
    assert by_caller(made, GROWTH, truth) == pytest.approx(truth, abs=SLACK)
    assert by_caller(made, GROWTH, ["populated mmap"])["populated mmap"] > 32 * MIB - SLACK


@pytest.mark.engines("auto", only=True)
def test_without_root_it_is_estimated_from_page_faults():
    program = compile_c("events.c")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(program, "wait", "grow", "wait", **pipes) as target:
        target.stdout.readline()
        with recording("-p", target.pid, "-e", GROWTH, "--period", 256 * KIB) as recorder:
            print(file=target.stdin, flush=True)
            truth = printed("".join(iter(target.stdout.readline, "ready\n")))
            recorder.terminate()
            recorder.wait()
    made = Recorded("test.sl")
    found = by_caller(made, GROWTH, truth)
    error = (os.cpu_count() + made.info["lost_samples"]) * 256 * KIB
    for name in ("small_pages", "same_pages", "zero_pages", "shared_pages"):
        assert found[name] == pytest.approx(truth[name], abs=error + SLACK), name
    assert found["file_pages"] == pytest.approx(
        truth["file_pages"], abs=16 * error
    )  # Fault-around.
    assert any("estimated from page faults" in warning for warning in made.info["warnings"])
