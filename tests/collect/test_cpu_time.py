"""Sampled and unattributed time add up to the CPU time that the kernel counted."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from functools import partial

import pytest
from support import engines, needs
from support.cli import samples, stackline, stackline_json
from support.record import Recorded, compile_c, recording, running, wait_for
from support.scheduling import ask_for_own_times, own_times, record_watched, stop

KERNEL = "[unattributed: in the kernel]"
ORDINARY = "perf", "auto", "ptrace", "seccomp", "pause"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_c("cpu_time.c", output=tmp_path_factory.mktemp("build") / "cpu_time")


def counted_s(made):
    return float(made.stdout.split()[-1])


def assert_balanced(made):
    truth_s = counted_s(made)
    assert 0.95 * truth_s < made.info["cpu_s"] < 1.05 * truth_s + made.own.stolen_s, made.info


def assert_lost_only_if_held_back(made):
    """A perf ring holds the samples of 50 ms."""
    is_excused = made.info["engine"] == "perf" and made.held_back_s > 0.05
    assert made.info["lost_samples"] <= is_excused * made.held_back_s * made.info["rate_hz"]


def seconds_in(made, function, *options):
    rows = stackline_json("report", made.path, "--all", *options)["rows"]
    return sum(row["total_s"] for row in rows if row["name"] == function)


def record_from_another_cpu(*command, options):
    """Each time that the recorder preempts its target, getrusage misses some of the time for which
    the target still ran. With short processes that adds up to 5%, at any rate."""
    cpus = sorted(os.sched_getaffinity(0))
    pin = partial(os.sched_setaffinity, 0, cpus[:1])
    return record_watched("taskset", "-c", cpus[-1], *command, options=options, preexec_fn=pin)


@pytest.mark.parametrize("scene", ["threads", "processes", "kernel", "deep"])
@pytest.mark.engines(*ORDINARY)
def test_all_time_is_accounted_for(program, scene):
    if engines.current == "bpf":
        # A clock on a CPU meets short threads by chance. With this many samples, the standard
        # deviation is 0.6%.
        made = record_from_another_cpu(program, scene, 1200, options=["-r", 3999])
    else:
        made = record_watched(program, scene, 400)
    assert_balanced(made)
    # Whether it seems to have waited is up to the scheduler, but the hint must count all its time.
    if hint := re.search(r"On a CPU for only (\S+) s", made.stderr):
        assert float(hint[1]) == pytest.approx(made.info["cpu_s"], abs=0.001)
    assert made.info["unattributed_s"] == pytest.approx(sum(made.info["unattributed"].values()))


@pytest.mark.parametrize("scene", ["threads", "processes"])
def test_short_threads_are_named_as_the_cause(program, scene):
    made = record_watched(program, scene, 400, options=["--engine", "perf"])
    assert_balanced(made)
    assert made.info["unattributed"]["short threads"] > counted_s(made) / 2
    assert_lost_only_if_held_back(made)


@pytest.mark.parametrize("engine_name", ["bpf", "perf"])
def test_a_healthy_run_has_nothing_unattributed(program, engine_name):
    made = record_watched(program, "both", 500, options=["--engine", engine_name])
    late_s = made.info["unattributed"].get("recorder was late", 0)
    assert made.info["unattributed_s"] <= (0 if engine_name == "bpf" else 0.03 + late_s)
    assert_lost_only_if_held_back(made)
    assert ("Unattributed" in made.stderr) == bool(made.info["unattributed_s"])


@pytest.mark.engines("perf", only=True)
def test_time_in_the_kernel_goes_to_its_thread_and_to_no_function(program):
    if engines.setting("perf_event_paranoid") < 2:
        needs.lack("an ordinary user may sample the kernel here")
    made = record_watched(program, "both", 800)
    lost_s = made.info["lost_samples"] / made.info["rate_hz"]
    assert 0.37 - lost_s < seconds_in(made, "steady") < 0.43 + made.own.stolen_s
    in_kernel_s = seconds_in(made, KERNEL, "--thread", "in_kernel")
    assert in_kernel_s == pytest.approx(0.4, abs=0.04 + lost_s + made.own.stolen_s)
    assert "Unattributed CPU time: 0." in made.stderr
    assert "s: in the kernel" in stackline("info", made.path).stdout

    taken = [s for s in samples(made.path) if not s.stack[-1].startswith("[unattributed")]
    assert made.info["samples"] == made.info["processes"][0]["samples"] == len(taken)
    assert made.info["error_stacks"] == 0
    assert_lost_only_if_held_back(made)


@pytest.mark.engines("perf", only=True)
def test_exports_that_count_samples_count_those_that_are_missing(program):
    made = record_watched(program, "threads", 400)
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
    made = record_watched("taskset", "-c", cpu, program, "creator", 1600)
    assert_balanced(made)
    assert seconds_in(made, "steady") > 0.7 * float(made.stdout.split()[0])


@pytest.mark.engines("perf", only=True)
def test_missing_time_is_not_taken_for_waiting(program):
    made = record_watched(program, "kernel", 400, options=["--idle"])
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
    made = record_watched(program, "deep", 400, options=options)
    assert_balanced(made)
    if "--idle" not in options:
        accounted = made.info["samples"] + made.info["lost_samples"]
        assert accounted > 0.75 * rate * counted_s(made)


@pytest.mark.engines("perf", "auto", only=True)
def test_what_a_stopped_recorder_misses_is_put_where_it_happened(program):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with recording("--", program, "announce", 1200, env=ask_for_own_times(), **pipes) as recorder:
        assert recorder.stdout.readline() == "begun\n"
        stop(recorder)
        print(file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "ending\n"
        recorder.send_signal(signal.SIGCONT)
        printed = recorder.communicate()
    made = Recorded("test.sl", subprocess.CompletedProcess(recorder.args, 0, *printed))
    made.own = own_times()
    assert_balanced(made)
    assert seconds_in(made, "steady") < 0.63 + made.own.stolen_s
    assert made.info["unattributed"]["recorder was late"] > 0.4
    assert made.info["lost_samples"] > 400

    found = samples(made.path)
    late = [s for s in found if s.stack[-1] == "[unattributed: recorder was late]"]
    middle_s = sum(s.time * s.weight for s in late) / sum(s.weight for s in late)
    assert sum(s.weight for s in found if "steady" in s.stack and s.time > middle_s) > 0.15


@pytest.mark.engines("perf", only=True)
def test_only_the_time_since_attaching_is_counted(program):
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
            stop(target)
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
    made = record_watched("./privileged", "steady", 500)
    if made.count("steady"):
        needs.lack("set-uid has no effect in the tests' folder")
    assert_balanced(made)
    assert made.info["unattributed"]["may not be read"] > 0.45
