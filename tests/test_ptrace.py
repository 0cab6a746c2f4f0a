"""The ptrace engine leaves its target as it was, and --nonblocking does not even pause it."""

import cmath
import math
import os
import pty
import random
import shutil
import signal
import time
from pathlib import Path
from subprocess import PIPE

import pytest
from support import needs, pythons
from support.cli import STACKLINE, samples, stackline
from support.python_runs import Run
from support.record import WORKLOADS, compile_c, record, recording, running, wait_for

pytestmark = pytest.mark.engines("ptrace", only=True)

BUSY = WORKLOADS / "python_busy.py"


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return compile_c("undisturbed.c", output=tmp_path_factory.mktemp("bin") / "undisturbed")


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def test_no_call_fails_with_eintr(undisturbed):
    made = record(undisturbed, "wait", 1000, options=["-r", 10000])
    assert made.stdout == "0\n"
    assert made.count("main") > 100


def test_a_handled_signal_still_interrupts(undisturbed):
    assert record(undisturbed, "interrupt").stdout == "interrupted\n"


def test_ignored_signals_do_not_put_off_a_timeout_for_ever(undisturbed):
    assert record(undisturbed, "timeout").stdout == "0 among them\n"


def test_every_signal_arrives(undisturbed):
    assert record(undisturbed, "signals", 1000, options=["-r", 5000]).stdout == "1000\n"


def test_a_child_stops_and_continues(undisturbed):
    assert record(undisturbed, "control").stdout == f"10 {signal.SIGTERM:d}\n"


def test_attaching_leaves_a_stopped_process_stopped():
    with running("sleep", 60) as target:
        wait_for(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "sleep\n")
        target.send_signal(signal.SIGSTOP)
        wait_for(lambda: state_of(target.pid) == "T")
        stackline("record", "-p", target.pid, "-d", "100ms")
        wait_for(lambda: state_of(target.pid) == "T")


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


def test_a_killed_recorder_loses_no_signal_and_leaves_nothing_stopped(undisturbed):
    """The target is in a stop most of the time, with a signal that only we can pass on."""
    chance = random.Random(2)
    with running(undisturbed, "storm", stdin=PIPE, stdout=PIPE) as target:
        wait_for(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "undisturbed\n")
        for _ in range(200):
            with recording("-p", target.pid) as recorder:
                time.sleep(chance.random() / 200)
                recorder.kill()
            assert state_of(target.pid) not in "tT"
        assert target.communicate("", timeout=60)[0] == "0\n"


def test_only_a_running_thread_is_paused(undisturbed):
    made = record(undisturbed, "pauses")
    working, sleeping = map(int, made.stdout.split())
    assert working > 10
    assert sleeping <= 2  # A stop that was ordered on its way to sleep, and its wait anew.
    assert made.info["processes"][0]["threads"] == 65


def test_its_ticks_keep_no_step_with_the_rate(undisturbed):
    """If they did, it could be on the CPU at every tick of another profiler with that rate."""
    made = record(undisturbed, "pauses")
    phases = [sample.time * 999 % 1 for sample in samples(made.path) if "work" in sample.stack]
    assert len(phases) > 300
    # The length of the mean of unit vectors: 1 if all phases are the same, 0 if they are even.
    assert abs(sum(cmath.rect(1, math.tau * phase) for phase in phases)) / len(phases) < 0.3


def test_a_set_uid_program_keeps_its_privileges(undisturbed):
    needs.root()
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        needs.lack("the tests' folder is mounted nosuid")
    shutil.copy(undisturbed, "app")
    os.chown("app", 65533, 65533)
    os.chmod("app", 0o4755)
    made = record("sh", "-c", "WORD=kept ./app identity 'an argument'; ./app work")
    assert made.stdout == "65533 an argument kept\n"
    assert "app cannot be sampled" in made.stderr
    assert made.info["lost_samples"] > 100


def test_a_debugger_works_under_it(undisturbed):
    orders = "-ex", "break work", "-ex", "run", "-ex", "continue"
    made = record(needs.tool("gdb"), "-nx", "-batch", *orders, "--args", undisturbed, "work")
    assert "Breakpoint 1, " in made.stdout
    assert "exited normally" in made.stdout
    assert made.count("gdb") > 10


def test_a_debuggers_child_is_left_alone_until_it_can_be_traced():
    made = record(compile_c("debugger.c"))
    assert made.stdout == "0 refused\n"
    assert made.count("prepare") == 0
    assert made.info["lost_samples"] > 0
    assert made.count("work") > 100  # In a child that is just a worker.


def test_a_leak_checker_works_under_it():
    made = record(compile_c("undisturbed.c", "-fsanitize=address"), "work")
    assert "LeakSanitizer" not in made.stderr
    assert made.count("main", "work") > 150


@pytest.mark.slow
@pytest.mark.alone
def test_no_sample_gets_in_the_way_of_a_leak_check():
    program = compile_c("undisturbed.c", "-fsanitize=address")
    for _ in range(10):
        assert "LeakSanitizer" not in record(program, "work", options=["-r", 4000]).stderr


def test_a_process_that_is_traced_already():
    with running("sleep", 60) as target:
        wait_for(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "sleep\n")
        with recording("-p", target.pid) as first:
            second = stackline("record", "-p", target.pid, status=1)
    assert f"is being traced by process {first.pid}" in second.stderr


@pytest.mark.parametrize("version", pythons.ALL)
@pytest.mark.parametrize("options", [[], ["--nonblocking"]], ids=["paused", "running"])
def test_every_python(version, options):
    environment = os.environ | {"BUSY_SECONDS": "0.15"}
    made = record(pythons.python(version), "-S", BUSY, options=options, env=environment)
    spinning = Run(made.path, None).under("Busy.spin")
    assert len(spinning) >= 100
    assert {(*s.python_names[:2], s.status) for s in spinning} == {
        ("<module>", "Busy.spin", "complete")
    }


def test_nonblocking_never_pauses(undisturbed):
    made = record("sh", "-c", f"{undisturbed} pauses; true", options=["--nonblocking"])
    assert made.stdout.split()[0] == "0"
    assert made.count("undisturbed", "[truncated stack]") == pytest.approx(400, rel=0.1)
    assert "cannot be read without a pause" in made.stderr


def test_nonblocking_follows_python_threads_and_children():
    script = f"/usr/bin/python3 {WORKLOADS / 'guest_job.py'} 0.3; true"
    made = record("sh", "-c", script, options=["--nonblocking"])
    assert made.count("Thread.run", "arrange", "weigh", options=["--thread", "sorter"]) > 100


def test_nonblocking_counts_what_is_torn():
    """All CPU time is either in a sample or counted as lost."""
    script = "import os, runpy, sys, time; sys.argv.pop(0)\n"
    script += "runpy.run_path(sys.argv[0]); print(time.process_time(), flush=True); os._exit(0)"
    chains = WORKLOADS / "python_chains.py"
    made = record("/usr/bin/python3", "-c", script, chains, 1, 0, options=["--nonblocking"])
    accounted = made.info["samples"] + made.info["lost_samples"]
    assert accounted == pytest.approx(float(made.stdout) * 999, rel=0.05)
