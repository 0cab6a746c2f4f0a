"""Tests a walker on stacks that are known, so that no result depends on where a sample falls.

A workload parks its threads, prints its own account of them as one line of JSON, and stays until
its input closes. walk() and replay() then have the product walk them. Where threads must run,
sampled() records for as long as it takes to meet them.
"""

import bisect
import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from support import dumps
from support.cli import samples, stackline
from support.record import Recorded, recording, wait_for
from support.scheduling import is_between_jobs

PATIENCE_S = 120
# What a workload that sampled() ends gives itself, in case nothing does.
LIFETIME_S = PATIENCE_S + 30
BURST_S = 2
CUT_SHORT = "beyond the copy of the stack"


class Frame(NamedTuple):
    name: str
    kind: str
    line: int = 0  # Of a runtime's frames only.


class Stack(NamedTuple):
    thread: str
    is_whole: bool
    frames: tuple  # From the root on, without the kernel's and without inlined native ones.

    @property
    def names(self):
        return [frame.name for frame in self.frames]

    def lines(self, kind):
        return [(frame.name, frame.line) for frame in self.frames if frame.kind == kind]


def walk(*command, frames="mixed", **options):
    """{tid: {Stack}} and what the workload printed. All its threads must come to block.

    The stacks of a thread are what the kernel's walk gave and what the walk of a core gave, so
    each set should have just one.
    """
    with dumps.running(*command, **options) as process:
        stacks = walk_in_kernel(process, frames)
        core = dumps.any_core(process)
    for thread in dumps.dump_core(core, "--frames", frames):
        stacks[thread["os_thread_id"]].add(stack_in_dump(thread))
    core.unlink()
    return stacks, process.truth


def walk_in_kernel(process, frames):
    """The bpf engine walks each thread that leaves its CPU, and job control makes them all do so.
    The first round has the recorder give the kernel the rules that the second needs. Until
    then the kernel copies stacks, for as long as its ring has room."""
    stacks = {tid: set() for tid in dumps.thread_status(dumps.settle(process))}
    with recording("--engine", "bpf", "--idle", "-p", process.pid, output="parked.sl") as recorder:
        for _ in range(2):
            process.send_signal(signal.SIGSTOP)
            dumps.wait_for_states(process, "T")
            process.send_signal(signal.SIGCONT)
            dumps.settle(process)
            wait_for(lambda: is_between_jobs(recorder.pid))
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(PATIENCE_S) == 0
    waits = dict.fromkeys(stacks, 0)
    for sample in samples("parked.sl", "--measure", "wall", "--frames", frames, "--root", "none"):
        # A thread that runs may have been set back to repeat its system call.
        is_wait = sample.state not in ("running", "runnable") and sample.tid in stacks
        if is_wait and sample.stack and sample.reason != CUT_SHORT:
            stacks[sample.tid].add(stack_in_sample(sample))
            waits[sample.tid] += 1
    assert min(waits.values()) > 1, "the first wait began before the kernel could walk it"
    return stacks


def is_kept(kind, is_inlined):
    return not is_inlined or kind in ("java", "javascript")


def stack_in_sample(sample):
    def parse(label, kind):
        kind = "native" if kind == "mark" else kind  # As dump has it.
        found = kind != "native" and re.fullmatch(r"(.*) \(.*?(?::(\d+))?\)", label)
        return Frame(found[1], kind, int(found[2] or 0)) if found else Frame(label, kind)

    frames = (f for f in sample.frames if f.kind != "kernel" and is_kept(f.kind, f.inlined))
    parsed = tuple(parse(frame.label, frame.kind) for frame in frames)
    return Stack(sample.thread, sample.status == "complete", parsed)


def stack_in_dump(thread):
    frames = tuple(
        Frame(f["name"], f["kind"], 0 if f["kind"] == "native" else f["line"])
        for f in reversed(thread["frames"])
        if is_kept(f["kind"], f["inlined"])
    )
    return Stack(thread["thread_name"], not thread["stack_problem"], frames)


def replay(*command, options=(), **process_options):
    """The threads as `dump --core --json OPTIONS` has them, and what the workload printed."""
    with dumps.running(*command, **process_options) as process:
        dumps.settle(process)
        core = dumps.any_core(process)
    threads = dumps.dump_core(core, *options)
    core.unlink()
    return threads, process.truth


def frames_of(thread, kind):
    """[(name, line)] of one kind, such as "native" or a language, from the root on."""
    return [(f["name"], f["line"]) for f in reversed(thread["frames"]) if f["kind"] == kind]


def sampled(*arguments, output="test.sl", **options):
    """Runs `stackline record ARGUMENTS` until `until(read(output, None))` is true of what it has
    flushed, and returns the whole recording, likewise read. After PATIENCE_S this fails.

    The target must go on that long. Then a command's input is closed, upon which it must end,
    unless it is to be `terminate`d. A recorder that has attached is interrupted. It is first
    stopped for a moment, `stalls` times.

    The kernel's walk cannot read a page that memory compaction is moving. If the kernel says that
    it moved pages, and a read did fail, the recording is made again.
    """
    for _ in range(3):
        moved = pages_moved()
        run = sampled_once(*arguments, output=output, **options)
        if pages_moved() == moved or not has_failed_reads(output):
            break
    return run


def pages_moved():
    return re.findall(r"pgmigrate_\w+ (\d+)", Path("/proc/vmstat").read_text())


def has_failed_reads(path):
    info = Recorded(path).info
    return info["lost_symbols"] or any(why.startswith("unreadable") for why in info["reasons"])


def sampled_once(*arguments, until, output, read=Recorded, terminate=False, stalls=0, **options):
    output = Path(output).resolve()
    printed, said = output.with_suffix(".stdout"), output.with_suffix(".stderr")
    with printed.open("w") as stdout, said.open("w") as stderr:
        options |= {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr}
        # Not a session: with autogroups, the recorder's priority would count only within that.
        with recording(*arguments, output=output, process_group=0, **options) as recorder:
            try:
                stall(recorder, output, stalls)
                is_met = watch(recorder, output, lambda: until(read(output, None)))
                status = end(recorder, "--" not in arguments, terminate)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(recorder.pid, signal.SIGKILL)
    result = subprocess.CompletedProcess(arguments, status, printed.read_text(), said.read_text())
    assert is_met, f"the samples never came: {result.stderr}\n{Recorded(output).broken_stacks()}"
    assert status == 0 or terminate, result.stderr
    return read(output, result)


def stall(recorder, output, times):
    """What the target frees meanwhile is gone before the recorder reads its names."""
    if times:
        watch(recorder, output, lambda: Recorded(output).info["samples"])
    for turn in range(times):
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(0.05 * (1 + turn % 7))
        recorder.send_signal(signal.SIGCONT)
        time.sleep(0.04)


def watch(recorder, output, is_met):
    """Asks after each flush. False if the recorder or our patience ends first."""
    deadline = time.monotonic() + PATIENCE_S
    size = 0
    while recorder.poll() is None and time.monotonic() < deadline:
        size, before = output.stat().st_size, size
        if size > before and is_met():
            return True
        time.sleep(0.01)
    return False


def end(recorder, has_attached, terminate):
    recorder.stdin.close()
    if has_attached:
        recorder.send_signal(signal.SIGINT)
    elif terminate:
        for _ in range(4):  # The BEAM drops a SIGTERM that comes while it starts.
            if recorder.poll() is None:
                os.killpg(recorder.pid, signal.SIGTERM)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    recorder.wait(15)
    return recorder.wait(PATIENCE_S)


def is_nearly_complete(recorded, samples=1, leaving_out=None):
    """For `until`. A recorder that is kept off the CPU cuts a burst of stacks short, so one such
    burst is left out of a long recording. A fault of the walk goes on throughout, and still counts.
    `leaving_out` is a reason for which stacks are meant to be incomplete.
    """
    total, complete = recorded.info["samples"], recorded.info["complete_stacks"]
    total -= recorded.info["reasons"].get(leaving_out, 0)
    if complete < 0.995 * total and recorded.info["duration_s"] > 5 * BURST_S:
        total -= longest_burst(recorded.path)
    return total >= samples and complete >= 0.995 * total


def longest_burst(path):
    """The most stacks within BURST_S that end where their copy does."""
    text = stackline("export", path, "-f", "samples").stdout
    cut = rf'^time=(\S+) .* reason="{CUT_SHORT}"'
    times = sorted(map(float, re.findall(cut, text, re.MULTILINE)))
    return max((bisect.bisect(times, at + BURST_S) - i for i, at in enumerate(times)), default=0)
