"""What the scheduler did to a workload and to its recorder, so that a bound can follow from it."""

import contextlib
import ctypes
import math
import os
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

from support.listing import thread_files
from support.record import Recorded, recording, running, wait_for

# A normal variable is further than this from its mean once in 1.7 million times.
DEVIATIONS = 5

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_ANY_KIND = 0x40000000

# poll, nanosleep, rt_sigtimedwait, futex, restart_syscall, clock_nanosleep, epoll_wait, ppoll,
# epoll_pwait and epoll_pwait2.
WAITING_CALLS = {"7", "35", "128", "202", "219", "230", "232", "271", "281", "441"}
READ, FUTEX = "0", "202"


def thread_states(pid):
    """{tid: a letter of ps}"""
    return {tid: text.rpartition(") ")[2][0] for tid, text in thread_files(pid, "stat").items()}


def state_of(pid):
    return thread_states(pid)[pid]


def await_state(pid, state):
    """Of every thread."""
    wait_for(lambda: set(thread_states(pid).values()) == {state})


def await_program(pid, name):
    wait_for(lambda: Path(f"/proc/{pid}/comm").read_text() == f"{name}\n")


def stop(process):
    process.send_signal(signal.SIGSTOP)
    await_state(process.pid, "T")


def is_between_jobs(pid):
    def waits(call, first="", *_):
        if call == READ:
            return "timerfd" in os.readlink(f"/proc/{pid}/fd/{int(first, 16)}")
        return call in WAITING_CALLS

    return all(waits(*text.split()) for text in thread_files(pid, "syscall").values())


@contextlib.contextmanager
def stopped_when(recorder, is_harmless):
    """It sleeps when it is stopped, and is stopped anew until that holds."""

    def stops_harmlessly():
        if set(thread_states(recorder.pid).values()) != {"S"}:
            return False
        stop(recorder)
        if is_harmless():
            return True
        recorder.send_signal(signal.SIGCONT)
        return False

    wait_for(stops_harmlessly)
    try:
        yield
    finally:
        recorder.send_signal(signal.SIGCONT)


def stopped_when_idle(recorder):
    """It has dealt with what has woken it, and is in the middle of nothing."""
    return stopped_when(recorder, lambda: is_between_jobs(recorder.pid))


@contextlib.contextmanager
def collector_held(recorder):
    """Stops its first thread alone, while that holds no lock, as if it were very late."""
    libc = ctypes.CDLL(None)

    def stops_idle():
        assert libc.ptrace(PTRACE_SEIZE, recorder.pid, None, None) == 0
        assert libc.ptrace(PTRACE_INTERRUPT, recorder.pid, None, None) == 0
        os.waitpid(recorder.pid, WAIT_FOR_ANY_KIND)
        call = thread_files(recorder.pid, "syscall")[recorder.pid].split()[0]
        if call in WAITING_CALLS - {FUTEX}:
            return True
        libc.ptrace(PTRACE_DETACH, recorder.pid, None, None)
        return False

    wait_for(stops_idle)
    try:
        yield
    finally:
        libc.ptrace(PTRACE_DETACH, recorder.pid, None, None)


def cpu_waits(pid):
    """{tid: the seconds for which it has been ready to run and was not let}"""
    return {tid: int(text.split()[1]) / 1e9 for tid, text in thread_files(pid, "schedstat").items()}


def stolen_seconds():
    """How long a hypervisor has kept the CPUs from running."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


class OwnTimes(NamedTuple):
    """The sums of what a workload has told through workloads/own_times.h."""

    cpu_s: float
    on_cpu_s: float
    turns: int

    @property
    def stolen_s(self):
        """Timers count what a hypervisor takes from a thread, and its CPU time does not."""
        return max(self.on_cpu_s - self.cpu_s, 0)

    def noise(self, rate):
        """In samples. A turn gets its share of the ticks rounded up or down, so it adds a variance
        of 1/4 at most, and no more than that share."""
        return 1 + DEVIATIONS * math.sqrt(min(self.turns / 4, self.on_cpu_s * rate))


def ask_for_own_times():
    """The environment for a workload, after which own_times() has its answer."""
    path = Path("own_times").resolve()
    path.write_text("")
    path.chmod(0o666)
    return os.environ | {"OWN_TIMES": str(path)}


def own_times():
    rows = [map(int, line.split()) for line in Path("own_times").read_text().splitlines()]
    cpu_ns, on_cpu_ns, turns = map(sum, zip((0, 0, 0), *rows, strict=True))
    return OwnTimes(cpu_ns / 1e9, on_cpu_ns / 1e9, turns)


def watch_to_its_end(recorder):
    """Its recording, with `held_back_s`, for which its threads have waited for a CPU, or a
    hypervisor may have had theirs."""
    waits, printed, stolen_before_s = {}, None, stolen_seconds()
    while not printed:
        waits |= cpu_waits(recorder.pid)
        with contextlib.suppress(subprocess.TimeoutExpired):
            printed = recorder.communicate(timeout=0.02)
    assert recorder.returncode == 0, printed[1]
    made = Recorded("test.sl", subprocess.CompletedProcess(recorder.args, 0, *printed))
    made.held_back_s = sum(waits.values()) + stolen_seconds() - stolen_before_s
    return made


def record_from_midway(*command, cpu_s, options=()):
    """Attaches to a job that is stopped once it has used that much CPU time, and lets it finish."""

    def has_got_there():
        fields = Path(f"/proc/{job.pid}/stat").read_text().rpartition(") ")[2].split()
        return int(fields[11]) + int(fields[12]) >= cpu_s * os.sysconf("SC_CLK_TCK")

    with running(*command, stdout=subprocess.DEVNULL) as job:
        wait_for(has_got_there)
        stop(job)
        with recording(*options, "-p", job.pid) as recorder:
            job.send_signal(signal.SIGCONT)
            made = watch_to_its_end(recorder)
        assert job.wait(60) == 0
    return made


def record_watched(*command, options=(), env=None, **popen_options):
    """As record(), with `held_back_s`, and the workload's OwnTimes as `own`."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    env = ask_for_own_times() | (env or {})
    with recording(*options, "--", *command, env=env, **pipes, **popen_options) as recorder:
        made = watch_to_its_end(recorder)
    made.own = own_times()
    return made


def take_precedence():
    """As `preexec_fn`: other processes then hardly keep the recorder from a CPU."""
    with contextlib.suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, -20)


def excusable_losses(made):
    """Only bpf takes samples without the recorder. Another engine may lose those of the time for
    which that was kept waiting, on each CPU."""
    if made.info["engine"] == "bpf":
        return 0
    return made.held_back_s * made.info["rate_hz"] * len(os.sched_getaffinity(0))


def less_excused(made, count):
    """That many samples, less those that a watched recording has counted as lost, and could not
    help losing."""
    return max(count - min(made.info["lost_samples"], excusable_losses(made)), 0)
