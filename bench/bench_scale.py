"""How time and memory grow with ten times the samples, threads and processes."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.cli import STACKLINE, stackline_json

from bench.bench_export import measure
from bench.table import print_table

LOAD = STACKLINE.parent / "tests/bin/tool_collector_load"
MACHINE_RATE = 256 * 999


@dataclass(frozen=True)
class Load:
    samples: int
    processes: int
    threads_each: int


STEPS = {
    "1 to 10 million samples": (Load(10**6, 64, 4), Load(10**7, 64, 4)),
    "2,000 to 20,000 threads": (Load(10**5, 1, 2000), Load(10**6, 1, 20000)),
    "2,000 to 20,000 processes": (Load(10**5, 2000, 1), Load(10**6, 20000, 1)),
}


def costs(load: Load, recording: Path) -> list[float]:
    """The seconds and megabytes of the collector, and then of the report."""
    collecting = measure(LOAD, recording, load.samples, load.processes, load.threads_each)
    info = stackline_json("info", recording)
    if info["complete_stacks"] != load.samples:
        raise RuntimeError(f"{info['complete_stacks']} of {load.samples} stacks were kept whole")
    return [*collecting, *measure(STACKLINE, "report", recording)]


def growth(small: float, large: float, style: str) -> str:
    return f"{style.format(small)} to {style.format(large)} ({large / small:.1f}x)"


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        recording = Path(name, "load.sl")
        found = {load: costs(load, recording) for step in STEPS.values() for load in step}
    styles = ["{:.2f} s", "{:.0f} MB"] * 2
    rows = [
        [title, *map(growth, found[small], found[large], styles)]
        for title, (small, large) in STEPS.items()
    ]
    print("Each thread has 50 samples, in the last two rows.\n")
    print_table(["", "Collector", "Its memory", "report", "Its memory"], rows)
    largest = max(found, key=lambda load: load.samples)
    share = found[largest][0] / (largest.samples / MACHINE_RATE)
    print(f"256 cores at 999 Hz take {share:.1%} of one core.")
