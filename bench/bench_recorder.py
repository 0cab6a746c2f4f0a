"""The recorder's own CPU for each sample at 999 Hz, beside that of the Python samplers.

A sample is one of the busy thread, whatever else a profiler looks at to get it.
"""

import statistics
import tempfile
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path

from support import needs
from support.cli import STACKLINE, stackline

from bench import library_stacks, targets
from bench.table import fraction, print_table, spread
from bench.targets import Command, Completeness

RATE = "999"
SECONDS = 10.0
SHORT_SECONDS = 0.5  # A run that is nearly all start-up.
ROUNDS = 3
BUSY_FRAME = "stack.py"  # In its imports too, which a slow sampler draws out.


@dataclass
class Cost:
    samples: int
    cpu_s: float

    @property
    def each_us(self) -> float:
        return 1e6 * self.cpu_s / self.samples


def busy_lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if BUSY_FRAME in line]


def count_folded(text: str) -> int:
    return sum(int(line.rpartition(" ")[2]) for line in busy_lines(text))


def own_cpu_s(command: Command) -> float:
    return targets.run_profiler(command).own_cpu_s


def ours(target: Command, output: Path) -> Cost:
    cpu_s = own_cpu_s([STACKLINE, "record", "--engine", "bpf", "-o", output, "--", *target])
    return Cost(count_folded(stackline("export", output, "-f", "folded", "-o", "-").stdout), cpu_s)


def py_spy(target: Command, output: Path) -> Cost:
    options: Command = ["record", "--native", "-r", RATE, "-f", "raw", "-o", output]
    cpu_s = own_cpu_s([targets.py_spy(), *options, "--", *target])
    return Cost(count_folded(output.read_text()), cpu_s)


def austin(target: Command, output: Path) -> Cost:
    program = needs.conda("austin", "austin=3.7.0") / "bin/austin"
    cpu_s = own_cpu_s([program, "-i", "1001", "-o", output, *target])
    return Cost(len(busy_lines(output.read_text())), cpu_s)


def python_sampler(target: Command, output: Path) -> Cost:
    options: Command = ["run", "-r", RATE, "--all-threads", "--collapsed", "-o", output]
    cpu_s = own_cpu_s([target[0], "-m", "profiling.sampling", *options, *target[1:]])
    return Cost(count_folded(output.read_text()), cpu_s)


Peer = Callable[[Command, Path], Cost]
PEERS: dict[str, dict[str, Peer]] = {
    "debian": {"py-spy record --native": py_spy, "Austin": austin},
    "3.15": {"Python 3.15's sampler": python_sampler},
}


def compare(version: str, idle_threads: int, folder: Path) -> list[list[str]]:
    recording = folder / "cost.sl"
    brief, target = (
        library_stacks.python(folder, seconds, version, idle_threads)
        for seconds in (SHORT_SECONDS, SECONDS)
    )
    runs = [(ours(brief, recording), ours(target, recording)) for _ in range(ROUNDS)]
    complete = Completeness()
    complete.add(recording)
    whole_us = statistics.median(long.each_us for _, long in runs)
    further_us = statistics.median(
        Cost(long.samples - short.samples, long.cpu_s - short.cpu_s).each_us for short, long in runs
    )
    rows = []
    for name, peer in PEERS[version].items():
        peer_runs = [
            peer(target, folder / "peer.txt") for _ in range(1 if idle_threads else ROUNDS)
        ]
        theirs = Cost(*(sum(each) for each in zip(*map(astuple, peer_runs), strict=True)))
        if not theirs.samples:
            print(f"{name} took no sample with {idle_threads} idle threads.")
            continue
        ratios = [long.each_us / each.each_us for _, long in runs for each in peer_runs]
        cells = [
            f"{whole_us:.1f} µs, {spread(ratios, fraction)}",
            f"{further_us:.1f} µs, {fraction(further_us, theirs.each_us)}",
        ]
        rate = f"{theirs.samples / len(peer_runs):,.0f}"
        rows.append(
            [name, str(idle_threads), rate, f"{theirs.each_us:,.0f} µs", *cells, str(complete)]
        )
    return rows


def run() -> None:
    print(f"Python's library stack, in runs of {SECONDS:.0f} s.\n")
    with tempfile.TemporaryDirectory() as name:
        rows = [
            row
            for version in PEERS
            for idle in (0, 64)
            for row in compare(version, idle, Path(name))
        ]
    header = ["Peer", "Idle threads", "Its samples", "Its CPU"]
    print_table([*header, "stackline's", "Less start-up", "Complete"], rows)
