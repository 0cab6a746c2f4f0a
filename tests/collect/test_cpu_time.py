"""Sampled and unattributed time add up to the CPU time that the kernel counted."""

import json
import os
import shutil
import signal
import subprocess
from collections import Counter

import pytest
from support import engines, needs
from support.cli import samples, stackline, stackline_json
from support.record import (
    Recorded,
    compile_c,
    record,
    recording,
    running,
    stolen_seconds,
    wait_for,
)

KERNEL = "[unattributed: in the kernel]"
ORDINARY = "perf", "auto", "ptrace", "seccomp", "pause"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_c("cpu_time.c", output=tmp_path_factory.mktemp("build") / "cpu_time")


def counted_s(made):
    return float(made.stdout.split()[-1])


def assert_balanced(made, truth_s=None):
    truth_s = truth_s or counted_s(made)
    assert 0.95 * truth_s < made.info["cpu_s"] < 1.05 * truth_s + made.stolen_s, made.info


def seconds_in(made, function, *options):
    rows = stackline_json("report", made.path, "--all", *options)["rows"]
    return sum(row["total_s"] for row in rows if row["name"] == function)


@pytest.mark.parametrize("scene", ["threads", "processes", "kernel", "deep"])
@pytest.mark.engines(*ORDINARY)
def test_the_books_balance(program, scene):
    # A clock on a CPU meets short threads by chance, and needs this many samples for 5%.
    milliseconds, options = (1200, ["-r", 3999]) if engines.current == "bpf" else (400, [])
    made = record(program, scene, milliseconds, options=options)
    assert_balanced(made)
    assert "On a CPU for only" not in made.stderr or made.info["duration_s"] > 2 * counted_s(made)
    assert made.info["unattributed_s"] == pytest.approx(sum(made.info["unattributed"].values()))


@pytest.mark.parametrize("scene", ["threads", "processes"])
def test_short_threads_are_named_as_the_cause(program, scene):
    made = record(program, scene, 400, options=["--engine", "perf"])
    assert_balanced(made)
    assert made.info["unattributed"]["short threads"] > counted_s(made) / 2
    assert made.info["lost_samples"] == 0


@pytest.mark.parametrize("engine_name", ["bpf", "perf"])
def test_a_healthy_run_has_nothing_unattributed(program, engine_name):
    made = record(program, "both", 500, options=["--engine", engine_name])
    assert made.info["unattributed_s"] <= (0 if engine_name == "bpf" else 0.03)
    assert made.info["lost_samples"] == 0
    assert ("Unattributed" in made.stderr) == bool(made.info["unattributed_s"])


@pytest.mark.engines("perf", only=True)
def test_time_in_the_kernel_goes_to_its_thread_and_to_no_function(program):
    if engines.setting("perf_event_paranoid") < 2:
        needs.lack("an ordinary user may sample the kernel here")
    made = record(program, "both", 800)
    assert seconds_in(made, "steady") == pytest.approx(0.4, abs=0.03 + made.stolen_s)
    assert seconds_in(made, KERNEL, "--thread", "in_kernel") == pytest.approx(0.4, abs=0.04)
    assert "Unattributed CPU time: 0." in made.stderr
    assert "s: in the kernel" in stackline("info", made.path).stdout

    taken = [s for s in samples(made.path) if not s.stack[-1].startswith("[unattributed")]
    assert made.info["samples"] == made.info["processes"][0]["samples"] == len(taken)
    assert made.info["error_stacks"] == made.info["lost_samples"] == 0


@pytest.mark.engines("perf", only=True)
def test_exports_that_count_samples_count_those_that_are_missing(program):
    made = record(program, "threads", 400)
    expected = made.info["cpu_s"] * 999
    assert made.info["samples"] < expected / 2
    assert sum(made.stacks().values()) == pytest.approx(expected, abs=3)

    def export(name):
        return json.loads(stackline("export", made.path, "-f", name, "-o", "-").stdout)

    threads = export("firefox")["threads"]
    assert sum(sum(t["samples"]["weight"]) for t in threads) == pytest.approx(expected, abs=3)
    profiles = export("speedscope")["profiles"]
    assert sum(sum(p["weights"]) for p in profiles) == pytest.approx(made.info["cpu_s"], rel=0.001)


@pytest.mark.engines("perf", only=True)
def test_the_creator_of_short_threads_keeps_its_samples(program):
    """On one CPU, where the kernel would swap their clocks."""
    cpu = min(os.sched_getaffinity(0))
    made = record("taskset", "-c", cpu, program, "creator", 800)
    assert_balanced(made)
    assert seconds_in(made, "steady") > 0.7 * float(made.stdout.split()[0])


@pytest.mark.engines("perf", only=True)
def test_missing_time_is_not_taken_for_waiting(program):
    made = record(program, "kernel", 400, options=["--idle"])
    assert_balanced(made)
    seconds = Counter()
    for sample in samples(made.path):
        seconds[sample.state] += sample.weight
    assert seconds.total() - seconds["running"] - seconds["runnable"] < 0.04


@pytest.mark.parametrize(
    "options",
    [["-r", 20000], ["-r", 20000, "--idle"], ["--engine", "perf", "-r", 100000]],
    ids=["bpf", "idle", "perf"],
)
def test_ticks_that_the_kernel_skips_are_counted(program, options):
    rate = options[options.index("-r") + 1]
    if engines.setting("perf_event_max_sample_rate") < rate:
        needs.lack("the kernel has lowered its limit on the rate")
    made = record(program, "deep", 400, options=options)
    assert_balanced(made)
    if "--idle" not in options:
        accounted = made.info["samples"] + made.info["lost_samples"]
        assert accounted > 0.75 * rate * counted_s(made)


@pytest.mark.engines("perf", "auto", only=True)
def test_what_a_stopped_recorder_misses_is_booked_where_it_happened(program):
    stolen_before_s = stolen_seconds()
    with recording("--", program, "announce", 1200, stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == "begun\n"
        recorder.send_signal(signal.SIGSTOP)
        assert recorder.stdout.readline() == "ending\n"
        recorder.send_signal(signal.SIGCONT)
        truth_s = float(recorder.communicate()[0])
    made = Recorded("test.sl", stolen_s=stolen_seconds() - stolen_before_s)
    assert_balanced(made, truth_s)
    assert seconds_in(made, "steady") < 0.63 + made.stolen_s
    assert made.info["unattributed"]["recorder was late"] > 0.4
    assert made.info["lost_samples"] > 400

    found = samples(made.path)
    late = [s for s in found if s.stack[-1] == "[unattributed: recorder was late]"]
    middle_s = sum(s.time * s.weight for s in late) / sum(s.weight for s in late)
    assert sum(s.weight for s in found if "steady" in s.stack and s.time > middle_s) > 0.15


@pytest.mark.engines("perf", only=True)
def test_only_the_time_since_attaching_is_booked(program):
    def cpu_s(pid):
        with open(f"/proc/{pid}/schedstat") as file:
            return int(file.read().split()[0]) / 1e9

    with running(program, "kernel", 30000) as target:
        wait_for(lambda: cpu_s(target.pid) > 0.3)
        before_s = cpu_s(target.pid)
        with recording("-p", target.pid) as recorder:
            wait_for(lambda: "cpu_time" in stackline("info", "test.sl", status=None).stdout)
            begun_s = cpu_s(target.pid)
            wait_for(lambda: cpu_s(target.pid) > begun_s + 0.3)
            target.send_signal(signal.SIGSTOP)
            recorder.terminate()
            recorder.wait()
        after_s = cpu_s(target.pid)
    assert (
        0.95 * (after_s - begun_s) < Recorded("test.sl").info["cpu_s"] < after_s - before_s + 0.01
    )


@pytest.mark.engines("perf", only=True)
def test_a_set_uid_program_has_its_time_and_no_stack(program):
    needs.root()
    shutil.copy(program, "privileged")
    os.chmod("privileged", 0o4755)
    made = record("./privileged", "steady", 500)
    if made.count("steady"):
        needs.lack("set-uid has no effect in the tests' folder")
    assert_balanced(made)
    assert made.info["unattributed"]["may not be read"] > 0.45
