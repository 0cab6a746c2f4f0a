"""The stacks that grew the RSS, against the page tables."""

import os
import subprocess
from pathlib import Path

import pytest
from support import nodes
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


def test_a_running_process_gets_nothing_injected_and_every_report_says_what_it_shows():
    program = compile_c("events.c")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(program, "wait", "grow", "wait", **pipes) as target:
        target.stdout.readline()
        with recording("--memory", "-p", target.pid) as recorder:
            print(file=target.stdin, flush=True)
            truth = printed("".join(iter(target.stdout.readline, "ready\n")))
            assert "stackline" not in Path(f"/proc/{target.pid}/maps").read_text().replace(
                str(program), ""
            )
            recorder.terminate()
            summary = recorder.communicate()[1]
    made = Recorded("test.sl")
    assert by_caller(made, GROWTH, truth) == pytest.approx(truth, abs=2 * os.cpu_count() * MIB)
    assert any("nothing was injected" in warning for warning in made.info["warnings"])

    measure = "test.sl", "--measure", GROWTH
    texts = [
        summary,
        stackline("report", *measure).stdout,
        stackline("diff", "test.sl", *measure).stdout,
    ]
    texts += [
        stackline("export", *measure, "-f", name, "-o", "-").stdout
        for name in ("flamegraph", "speedscope")
    ]
    texts.append(stackline_json("report", *measure)["title"])
    assert [PLAINLY in text for text in texts] == [True] * len(texts)
    assert (
        f"--measure {GROWTH}"
        in stackline("report", "test.sl", "--measure", "live", status=1).stderr
    )


def test_only_a_program_that_the_library_cannot_serve_has_growth_in_its_summary():
    static = record(compile_c("events.c", "-static"), "grow", options=["--memory"])
    truth = printed(static.stdout)
    assert by_caller(static, GROWTH, truth) == pytest.approx(truth, abs=2 * os.cpu_count() * MIB)
    assert PLAINLY in static.stderr
    assert f"has only --measure {GROWTH}" in static.stderr
    assert PLAINLY not in record(compile_c("events.c"), "grow", options=["--memory"]).stderr


def test_a_heap_of_its_own_has_its_growth_at_the_function_that_fills_it():
    script = """
        function hoard() {
            return Array.from({ length: 24 }, () => new Uint8Array(4 << 20).fill(1));
        }
        console.log(hoard().length);"""
    made = record(nodes.node(24), "-e", script, options=["--memory"])
    assert 90 * MIB < by_caller(made, GROWTH, ["hoard"])["hoard"] < 110 * MIB
    assert PLAINLY in made.stderr
