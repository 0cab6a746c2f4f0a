"""Tests a walker on stacks that are known, so that no result depends on where a sample falls.

A workload parks its threads, prints its own account of them as one line of JSON, and stays until
its input closes. replay() walks a core of it. Where the threads spin in their places, sampled()
has an engine walk them, for as long as it takes to meet them all.
"""

import contextlib
import json
import signal
import subprocess
import time
from pathlib import Path

from support import dumps
from support.record import Recorded, recording

PATIENCE_S = 120


@contextlib.contextmanager
def core_of(*command, **options):
    """The core of a parked workload, and what it printed. All its threads must come to block."""
    with dumps.running(*command, **options) as process:
        dumps.settle(process)
        core = dumps.any_core(process)
    try:
        yield core, process.truth
    finally:
        core.unlink()


def replay(*command, options=(), **process_options):
    """The threads as `dump --core --json OPTIONS` has them, and what the workload printed."""
    with core_of(*command, **process_options) as (core, truth):
        return dumps.dump_core(core, *options), truth


def frames_of(thread, kind):
    """[(name, line)] of one kind, such as "native" or a language, from the root on."""
    return [(f["name"], f["line"]) for f in reversed(thread["frames"]) if f["kind"] == kind]


def sampled(*arguments, until, read=Recorded, output="test.sl", **options):
    """Runs `stackline record ARGUMENTS` until `until(read(output, None))` is true of what it has
    flushed, and returns the whole recording, likewise read.

    The target must go on that long. Then its input is closed, upon which a command must end; a
    recorder that has attached is interrupted. After PATIENCE_S this fails.
    """
    output = Path(output).resolve()
    printed, said = output.with_suffix(".stdout"), output.with_suffix(".stderr")
    with printed.open("w") as stdout, said.open("w") as stderr:
        files = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr}
        with recording(*arguments, output=output, **files, **options) as recorder:
            try:
                is_met = watch(recorder, output, lambda: until(read(output, None)))
            finally:
                recorder.stdin.close()
            if "--" not in arguments:
                recorder.send_signal(signal.SIGINT)
            assert recorder.wait(PATIENCE_S) == 0, said.read_text()
    result = subprocess.CompletedProcess(arguments, 0, printed.read_text(), said.read_text())
    recorded = read(output, result)
    assert is_met, f"the samples never came: {result.stderr}\n{Recorded(output).broken_stacks()}"
    return recorded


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
