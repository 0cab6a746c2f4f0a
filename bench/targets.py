"""Targets that measure the time taken from them, and a way to run a profiler over one."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from support import needs
from support.cli import stackline_json

WORKLOADS = Path(__file__).parent / "workloads"

Command = Sequence[str | Path]


def build(source: str, folder: Path, *flags: str) -> Path:
    output = folder / (Path(source).stem + (".so" if "-shared" in flags else ""))
    compile_command: Command = ["gcc", "-O2", "-fomit-frame-pointer", "-o", output]
    subprocess.run([*compile_command, WORKLOADS / source, *flags], check=True)
    return output


def py_spy() -> Path:
    return Path(needs.pip("py-spy", "py-spy==0.4.2")) / "bin/py-spy"


@dataclass
class Completeness:
    """Over several recordings. A lost sample counts against it."""

    samples: int = 0
    complete: int = 0

    def add(self, recording: Path) -> None:
        info = stackline_json("info", recording)
        self.samples += info["samples"] + info["lost_samples"]
        self.complete += info["complete_stacks"]

    def __str__(self) -> str:
        return f"{self.complete / self.samples:.2%}"


@dataclass
class Run:
    short_gaps_s: float  # Interrupts.
    all_gaps_s: float  # Pauses and preemption too.
    own_cpu_s: float  # The profiler's, without that of the target.
    wall_s: float
    output: str


def run_profiler(command: Command) -> Run:
    """Runs a command line that ends in one of the targets."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        # While it is a zombie, its CPU clock still has the sum of its own threads.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall_s = time.perf_counter() - start
        own_cpu_s = process_cpu_seconds(process.pid)
        process.wait()
        log.seek(0)
        output = log.read()
    gaps = re.search(r"gaps (\S+) (\S+)", output)
    if not gaps:
        raise RuntimeError(f"{command[0]} failed: {output}")
    return Run(float(gaps[1]), float(gaps[2]), own_cpu_s, wall_s, output)


def process_cpu_seconds(pid: int) -> float:
    scheduler_clock = 2
    return time.clock_gettime(~pid << 3 | scheduler_clock)
