"""The ptrace engine: with a perf clock, without one, and with --pause."""

import cmath
import itertools
import math
import os
import pty
import random
import signal
import time
from pathlib import Path
from subprocess import PIPE

import pytest
from support import pythons
from support.cli import STACKLINE, samples, stackline
from support.python_runs import Run, possible_calls
from support.record import (
    WORKLOADS,
    Recorded,
    compile_c,
    function_of,
    record,
    recording,
    running,
)
from support.replay import sampled
from support.scheduling import (
    await_program,
    await_state,
    less_excused,
    record_watched,
    state_of,
    stop,
    stopped_when,
)

with_native_frames = pytest.mark.engines("ptrace", "pause", only=True)
with_python_frames = pytest.mark.engines("ptrace", "seccomp", "pause", only=True)
without_stops = pytest.mark.engines("ptrace", "seccomp", only=True)
with_stops = pytest.mark.engines("pause", only=True)

PYTHON = "/usr/bin/python3"
BUSY = WORKLOADS / "python_busy.py"


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return compile_c("undisturbed.c", output=tmp_path_factory.mktemp("bin") / "undisturbed")


@with_stops
def test_no_call_fails_with_eintr(undisturbed):
    made = record_watched(undisturbed, "wait", 1000, options=["-r", 10000])
    assert made.stdout == "0\n"
    assert made.count("main") > less_excused(made, 100)


@with_stops
def test_a_handled_signal_still_interrupts(undisturbed):
    assert record(undisturbed, "interrupt").stdout == "interrupted\n"


@with_stops
def test_every_signal_arrives(undisturbed):
    assert record(undisturbed, "signals", 1000, options=["-r", 5000]).stdout == "1000\n"


@with_stops
def test_a_child_stops_and_continues(undisturbed):
    assert record(undisturbed, "control").stdout == f"10 {signal.SIGTERM:d}\n"


@with_stops
def test_attaching_leaves_a_stopped_process_stopped():
    with running("sleep", 60) as target:
        await_program(target.pid, "sleep")
        stop(target)
        stackline("record", "-p", target.pid, "-d", "100ms")
        await_state(target.pid, "T")


@with_python_frames
def test_ctrl_z_reaches_a_handler_before_all_stop():
    script = """
import os, signal
def suspend(*_):
    os.write(1, b"tidied up")
    os.kill(os.getpid(), signal.SIGSTOP)
    os._exit(7)
signal.signal(signal.SIGTSTP, suspend)
signal.alarm(60)
os.write(1, b"ready")
while True: pass
"""
    Path("script.py").write_text(script)
    ours, theirs = pty.openpty()
    # A shell with job control, so that the group is not an orphan, which the kernel would not stop.
    job = '"$@"; echo "stopped $?"; read go; fg >/dev/null; echo "ended $?"'
    command = STACKLINE, "record", "-q", "/usr/bin/python3", "script.py"
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    with running("setsid", "--ctty", "bash", "-mc", job, "bash", *command, **ends):
        shown = b""
        for wanted, answer in (b"ready", b"\x1a"), (b"stopped 148", b"\n"), (b"ended 7", b""):
            while wanted not in shown:
                shown += os.read(ours, 4096)
            os.write(ours, answer)
    assert shown.index(b"tidied up") < shown.index(b"stopped")
    os.close(ours)
    os.close(theirs)


@with_stops
def test_a_killed_recorder_loses_no_signal_and_leaves_nothing_stopped(undisturbed):
    """A stop may come with a signal that only we can pass on."""
    chance = random.Random(2)
    with running(undisturbed, "storm", stdin=PIPE, stdout=PIPE) as target:
        await_program(target.pid, "undisturbed")
        for _ in range(200):
            with recording("-p", target.pid) as recorder:
                time.sleep(chance.random() / 200)
                recorder.kill()
            assert state_of(target.pid) not in "tT"
        assert target.communicate("", timeout=60)[0] == "0\n"


@with_stops
def test_only_a_running_thread_is_paused(undisturbed):
    made = record(undisturbed, "pauses")
    working, sleeping = map(int, made.stdout.split())
    assert working > 10
    assert sleeping <= 2  # A stop that was ordered on its way to sleep, and its wait anew.
    assert made.info["processes"][0]["threads"] == 65


@with_native_frames
def test_its_ticks_keep_no_step_with_the_rate():
    """If they did, it could be on the CPU at every tick of another profiler with that rate."""

    def times(made):
        return {s.time for s in samples(made.path) if "main" in s.stack}

    made = sampled("--", compile_c("chains.c"), until=lambda made: len(times(made)) > 300)
    phases = [time * 999 % 1 for time in times(made)]
    # The length of the mean of unit vectors: 1 if all phases are the same. Of n that are even, it
    # exceeds r with a chance of exp(-n * r * r).
    assert abs(sum(cmath.rect(1, math.tau * phase) for phase in phases)) / len(phases) < 0.3


@with_stops
def test_a_process_that_a_debugger_has():
    with running("sleep", 60) as target:
        await_program(target.pid, "sleep")
        seize = (
            f"import ctypes; print(ctypes.CDLL(None).ptrace(0x4206, {target.pid}, 0, 0)); input()"
        )
        with running(PYTHON, "-uc", seize, stdin=PIPE, stdout=PIPE) as debugger:
            assert debugger.stdout.readline() == "0\n"
            refused = stackline("record", "-p", target.pid, status=1)
            stackline("record", "--nonblocking", "-p", target.pid, "-d", "10ms")
    assert f"is being traced by process {debugger.pid}" in refused.stderr


@with_python_frames
@pytest.mark.parametrize("version", pythons.ALL)
def test_every_python(version):
    made = record_watched(pythons.python(version), "-S", BUSY, env={"BUSY_SECONDS": "0.2"})
    spinning = Run(made.path, None).under("Busy.spin")
    assert len(spinning) > less_excused(made, 100)
    assert {(*s.python_names[:2], s.status) for s in spinning} == {
        ("<module>", "Busy.spin", "complete")
    }


@pytest.mark.engines("seccomp", only=True)
def test_without_perf_events_it_says_what_it_cannot_see(undisturbed):
    made = record_watched("sh", "-c", f"{undisturbed} pauses; true")
    assert made.stdout == "0 0\n"
    unseen = made.count("undisturbed", "[unattributed: no safe pause]")
    assert less_excused(made, 360) < unseen < 440
    assert made.info["samples"] == 0
    assert "--pause allows that" in made.stderr
    assert "hardly ran" not in made.stderr


@pytest.mark.engines("seccomp", only=True)
def test_a_command_that_is_over_at_once_is_still_named():
    [process] = record("true", "word").info["processes"]
    assert process["command"] == "true word"


@with_python_frames
def test_python_threads_and_children():
    made = record_watched("sh", "-c", f"{PYTHON} {WORKLOADS / 'guest_job.py'} 0.3; true")
    sorting = made.count("Thread.run", "arrange", "weigh", options=["--thread", "sorter"])
    assert sorting > less_excused(made, 100)


PHASES = """
import os, time
def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        for _ in range(5000): pass
def first(): spin(0.2); os.write(1, b"1"); os.read(0, 1)
def second(): spin(0.5)
def between(): os.write(1, b"2"); os.read(0, 1)
def third(): spin(0.2)
def on_cpu(): # By the wall clock, as timers count it.
    def waited(): return int(open("/proc/self/schedstat").read().split()[1]) / 1e9
    while True:
        before, now = waited(), time.monotonic()
        if before == waited(): return now - before
print(os.getpid(), flush=True)
first(); second(); between(); start = on_cpu(); third(); print(on_cpu() - start)
"""


@with_python_frames
def test_what_a_stopped_recorder_has_missed_is_lost_and_counted():
    with recording("--", PYTHON, "-Sc", PHASES, stdin=PIPE, stdout=PIPE) as recorder:
        pid = int(recorder.stdout.readline())
        assert recorder.stdout.read(1) == "1"
        # A thread that is paused, or has been told to, would wait for the stopped recorder.
        with stopped_when(recorder, lambda: state_of(pid) == "S"):
            print(end=".", file=recorder.stdin, flush=True)
            assert recorder.stdout.read(1) == "2"
        third_s = float(recorder.communicate(".", timeout=100)[0])
        assert recorder.returncode == 0
    made = Recorded("test.sl")
    assert made.count("second") == 0
    assert made.count("third") > 100
    # The few periods that stay owed go to the next sample, wherever that meets the thread.
    assert made.count("between") + made.count("third") < 30 + 1000 * third_s
    assert made.info["unattributed"]["recorder was late"] > 0.45
    assert made.info["lost_samples"] > 450


@without_stops
@pytest.mark.parametrize("version", ["3.8", "debian", "3.12", "3.14"])
def test_no_stack_is_impossible_without_a_stop(version):
    """The chains change every microsecond."""
    command = pythons.python(version), WORKLOADS / "python_chains.py", 1.5, 0
    made = record_watched(*command, options=["--nonblocking", "-r", 2000])
    stacks = made.stacks("--frames", "python", "--root", "none")
    chains = {stack: count for stack, count in stacks.items() if "turns" in map(function_of, stack)}
    assert sum(chains.values()) > max(less_excused(made, 1500), 300)
    assert made.info["cpu_s"] > 0.95 * 1.5  # What was torn is counted.
    for stack in chains:
        names = [name for name in map(function_of, stack) if not name.startswith("[")]
        assert set(itertools.pairwise(names)) <= possible_calls(), names
        assert not {"left", "for_right"} <= set(names)
        assert not {"right", "for_left"} <= set(names)


def test_a_call_that_writes_to_the_stack_keeps_its_samples():
    """As root, where a sample can be in the kernel."""
    script = "import time\nwhile time.thread_time() < 0.5: pass"
    made = record(PYTHON, "-Sc", script, options=["--engine", "ptrace", "-r", 999])
    assert made.count("<module>", "do_syscall_64_[k]") > made.info["samples"] / 3
    assert made.info["lost_samples"] < 0.1 * made.info["samples"]
