"""record -e and --period: counts by construction, and against getrusage and perf stat."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import engines, needs
from support.cli import stackline, stackline_json
from support.events import CALLS, by_caller, lacking, printed
from support.record import WORKLOADS, Recorded, compile_c, record, recording, running
from support.scheduling import DEVIATIONS, stop

pytestmark = pytest.mark.slow

GETPPID = "syscalls:sys_enter_getppid"


def exactly(*events):
    return ["--period", "1", *(word for event in events for word in ("-e", event))]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_c("events.c", output=tmp_path_factory.mktemp("events") / "events")


def assert_counts(made, event, expected):
    """No stack has too many, and all that is missing was reported."""
    counts = by_caller(made, event, expected)
    assert all(counts[caller] <= expected[caller] for caller in expected), counts
    assert sum(expected.values()) - sum(counts.values()) <= lacking(made, event), counts


def probes():
    """Those of stackline that the kernel knows."""
    script = "mount -t tracefs none /sys/kernel/tracing; cat /sys/kernel/tracing/uprobe_events"
    return subprocess.check_output(["unshare", "-m", "sh", "-c", script], text=True)


@pytest.mark.parametrize("engine", ["bpf", "perf"])
def test_every_kind_is_exact_through_threads_fork_and_exec(program, engine):
    events = "page-faults", "context-switches", "sched:sched_switch", GETPPID, "call:query"
    options = ["--engine", engine, *exactly(*events, "major-faults", "call:query")]
    made = record(program, "fault", "rest", "ask", "family", options=options)
    truth = printed(made.stdout)
    assert truth["faults"] == 2000
    assert_counts(made, "page-faults", {"_start main fault write_pages": 2000})
    assert_counts(made, GETPPID, {f"{path} syscall": count for path, count in CALLS.items()})
    assert_counts(made, "call:query", {f"{path} query": count for path, count in CALLS.items()})
    assert sum(made.stacks("--measure", "call:query").values()) <= sum(CALLS.values())
    for event in events[1:3]:
        # getrusage's two readings lie outside of nap(), and inside of rest().
        counts = by_caller(made, event, ["main rest nap schedule_[k]", "main rest"])
        inner, outer = counts.values()
        assert 0 < inner <= truth["switches"] <= outer + lacking(made, event)
    assert "major-faults" in str(made.info["measures"])  # Also if there was none.


def test_the_total_is_that_of_perf_stat_which_still_counts_beside_it(program):
    perf = [needs.tool("perf"), "stat", "-x,", "-e", "page-faults,raw_syscalls:sys_enter", "--"]
    mounted = 'mount -t tracefs none /sys/kernel/tracing && exec "$@"'
    command = "unshare", "-m", "sh", "-c", mounted, "sh", *perf, program, "fault", "ask"
    made = record(*command, options=[*exactly("page-faults", "raw_syscalls:sys_enter"), "-q"])
    for count, event in re.findall(r"^(\d+),,([^,]+),", made.stderr, re.MULTILINE):
        stacks = made.stacks("--measure", event).items()
        ours = sum(n for stack, n in stacks if stack[0] == "events")
        # perf starts a moment later within the exec.
        assert -lacking(made, event) <= ours - int(count) <= (8 if event == "page-faults" else 0)
    assert made.stderr.count(",,") >= 2


def test_an_n_plus_one_in_python_and_a_walker_that_is_loaded_meanwhile():
    library = compile_c("events.c", "-shared", "-fPIC", output="libshop.so.1")
    event = "call:libshop:query"
    # Ruby's walker replaces the programs while the calls go on.
    script = f'{needs.tool("ruby")} -e "2000000.times {{}}" & "$@"; wait'
    command = "sh", "-c", script, "sh", sys.executable, WORKLOADS / "events_shop.py", library, 20000
    env = os.environ | {"LD_LIBRARY_PATH": str(library.parent)}
    made = record(*command, options=exactly(event, "page-faults"), env=env)
    expected = {"render list_orders ffi_call query": 1, "render customer_of ffi_call query": 20000}
    assert_counts(made, event, {f"_start <module> {path}": n for path, n in expected.items()})
    assert made.count("<module>", "fill", options=["--measure", "page-faults"]) >= 1000 - lacking(
        made, "page-faults"
    )
    assert not any("cannot load" in warning for warning in made.info["warnings"])
    report = stackline_json("report", made.path, "--measure", event)
    assert (report["unit"], report["rows"][0]["name"]) == ("count", "query")
    assert re.search(rf"\d+ {event} in \d+ samples", made.stderr)
    # Many ticks meet the thread inside a probe, where its saved pc is not its own.
    ticks = {stack: n for stack, n in made.stacks().items() if stack[0].startswith("python")}
    broken = sum(n for stack, n in ticks.items() if stack[1] == "[stack error]")
    assert broken <= 3 + sum(ticks.values()) / 50, made.broken_stacks()


@pytest.mark.parametrize("engine", ["bpf", "perf"])
def test_a_running_process_is_probed_and_its_twin_is_not(program, engine):
    def code_of(pid):
        line = next(x for x in Path(f"/proc/{pid}/maps").read_text().splitlines() if "r-xp" in x)
        start, end = (int(part, 16) for part in line.split()[0].split("-"))
        with open(f"/proc/{pid}/mem", "rb") as memory:
            memory.seek(start)
            return memory.read(end - start)

    needs.root()
    own = shutil.copy(program, "events")  # No other test probes this file.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        running(f"./{own}", "wait", "ask", "family", "wait", **pipes) as target,
        running(f"./{own}", "wait", **pipes) as twin,
    ):
        assert target.stdout.readline() == twin.stdout.readline() == "ready\n"
        code = code_of(target.pid)
        with recording("--engine", engine, "-p", target.pid, *exactly("call:query")) as recorder:
            assert code_of(target.pid) != code == code_of(twin.pid)
            assert f"_{recorder.pid} " in probes()
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "ready\n"
            recorder.terminate()
            recorder.wait()
        assert f"_{recorder.pid} " not in probes()
        with recording("--engine", engine, "-p", target.pid, "-e", "call:query", output="k.sl"):
            assert code_of(target.pid) != code
        assert code_of(target.pid) == code  # It was killed.
    assert_counts(Recorded("test.sl"), "call:query", CALLS)


def test_threads_that_are_preempted_in_a_probe_keep_their_own_stacks(program):
    made = record(program, "crowd", options=exactly("call:query", GETPPID))
    assert_counts(made, "call:query", {"in_thread ask query": 36000})
    assert_counts(made, GETPPID, {"in_thread ask syscall": 36000})


def test_what_waits_in_the_ring_at_the_end_is_kept_and_an_overflow_is_counted(program):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(program, "wait", *["step"] * 3, "wait", **pipes) as target:
        target.stdout.readline()
        with recording("-q", "-p", target.pid, *exactly(GETPPID)) as recorder:
            stop(recorder)
            print(file=target.stdin, flush=True)
            target.stdout.readline()
            recorder.terminate()
            recorder.send_signal(signal.SIGCONT)
            recorder.wait()
    made = Recorded("test.sl")
    kept = made.info["measures"][GETPPID]["total"]
    assert 0 < lacking(made, GETPPID) <= made.info["lost_samples"]
    assert kept + lacking(made, GETPPID) >= 300000 > kept


def test_periods_have_no_bias_in_a_loop_that_is_in_step_with_them(program):
    expected = {"common": 75000, "rare": 25000}
    fixed = record(program, "step", options=["-e", GETPPID, "--period", "64"], output="fixed.sl")
    counts = by_caller(fixed, GETPPID, expected)
    assert abs(sum(counts.values()) - 100000) < 64 * os.cpu_count()
    assert abs(counts["rare"] - 25000) < DEVIATIONS * (25000 * 64) ** 0.5

    default = record(program, "ask", "step", options=["-e", GETPPID])
    assert by_caller(default, GETPPID, ["in_step"])["in_step"] > 0
    stacks = default.stacks("--measure", GETPPID)
    assert (
        sum(n for stack, n in stacks.items() if "in_step" not in stack) == 100
    )  # Too few to thin.
    text = stackline("export", default.path, "-f", "samples", "--measure", GETPPID).stdout
    weights = [float(weight) for weight in re.findall(r" weight=([\d.]+)", text)]
    # 256 for each doubling of the period, and 1,000 a second.
    assert len(weights) < (256 * 12 + 1000 * default.info["duration_s"]) * os.cpu_count()
    rare = by_caller(default, GETPPID, expected)["rare"]
    assert abs(rare - 25000) < DEVIATIONS * (sum(w * w for w in weights) / 4) ** 0.5


@pytest.mark.engines("perf")
def test_a_counter_weighs_its_period(program):
    """No machine that runs these tests need have a PMU, but a clock takes the same way."""
    made = record(program, "spin", options=["-e", "task-clock", "--period", "2000000"])
    text = stackline("export", made.path, "-f", "samples", "--measure", "task-clock").stdout
    assert set(map(float, re.findall(r" weight=([\d.]+)", text))) == {0.002}
    assert made.count("_start", "main", options=["--measure", "task-clock"]) > 0


@pytest.mark.engines("auto", only=True)
def test_page_faults_without_root(program):
    made = record(program, "fault", options=exactly("page-faults"))
    assert_counts(made, "page-faults", {"_start main fault write_pages": 2000})
    assert made.info["lost_samples"] >= lacking(made, "page-faults")
    if engines.setting("perf_event_paranoid") == 2:
        assert "page-faults has only what happened in user mode" in made.info["warnings"]
        refusal = stackline("record", "-e", "cs", "--", "echo", "ran", status=125)
        assert ('event "cs": it happens in the kernel' in refusal.stderr, refusal.stdout) == (
            True,
            "",
        )
    refusal = stackline("record", "-e", "call:query", "--", program, "fault", status=125)
    assert 'cannot record the event "call:query"' in refusal.stderr
    assert ("sudo" in refusal.stderr, refusal.stdout) == (True, "")


@pytest.mark.engines("seccomp", only=True)
def test_there_are_no_events_without_perf_events():
    refusal = stackline("record", "-e", "page-faults", "--", "echo", "ran", status=125)
    assert ('event "page-faults"' in refusal.stderr, refusal.stdout) == (True, "")


def test_functions_are_found_as_reports_name_them():
    program = compile_c("events_names.cc", compiler="g++")
    events = "call:shop::Cart::total", "call:helper", f"call:{program}:shop::Cart::operator[]"
    made = record(program, options=exactly(*events))
    totals = [sum(made.stacks("--measure", event).values()) for event in events]
    assert totals == [2 + 3, 5, 7]


REFUSALS = {
    "page-fault": "there is no event of that name",
    "cycles:u": "modifiers are not supported",
    "sched:nothing": "no such tracepoint",
    "sched:../sched/sched_switch": "no such tracepoint",
    "call:": "call:FUNCTION or call:FILE:FUNCTION",
    "call:nothing": 'has no function "nothing"',
    "call:libnothing:f": "no library or program libnothing",
    "call:/etc/passwd:f": "not an ELF file",
    "call:libc:strlen": "several versions of strlen",
    "cpu-clock": "must be at least 10000",
}


def test_what_is_lacking_is_refused_by_name_before_the_command_starts():
    needs.root()
    has_pmu = any(Path("/sys/bus/event_source/devices").glob("*/events/*cycles"))
    counters = [] if has_pmu else ["cycles", "cache-misses", "LLC-load-misses"]
    for event, reason in (REFUSALS | dict.fromkeys(counters, "no such counter")).items():
        refusal = stackline("record", *exactly("faults", event), "--", "echo", "ran", status=125)
        assert f'cannot record the event "{event}": ' in refusal.stderr
        assert (reason in refusal.stderr, refusal.stdout) == (True, ""), refusal.stderr
    event = "lock:contention_end"
    refusal = stackline("record", "--engine", "bpf", "-e", event, "true", status=125).stderr
    assert f"{event} could lock up" in refusal or "no such tracepoint" in refusal
    assert not Path("stackline.sl").exists()
    assert "needs an event" in stackline("record", "--period", "1", "true", status=2).stderr


@pytest.mark.engines("auto", only=True)
def test_calls_in_a_running_process_without_root(program):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(program, "wait", "ask", "family", "wait", **pipes) as target:
        target.stdout.readline()
        with recording("-p", target.pid, *exactly("call:query")) as recorder:
            print(file=target.stdin, flush=True)
            assert target.stdout.readline() == "ready\n"
            recorder.terminate()
            recorder.wait()
    made = Recorded("test.sl")
    assert_counts(made, "call:query", CALLS | {"main after_exec ask": 0})
    assert "without root, call:query is not followed through an exec" in made.info["warnings"]
