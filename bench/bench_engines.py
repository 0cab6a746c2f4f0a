"""What the ptrace engine takes from a Python target, and how true its stacks are."""

import itertools
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support import engines
from support.cli import BUILD, ROOT, STACKLINE, folded, stackline_json

from bench import library_stacks, targets
from bench.table import print_table
from bench.targets import Command

RATE = 999
SECONDS = 3.0
ROUNDS = 5
IDLE_THREADS = 64

NONE = "no profiler"
PTRACE = "stackline --engine ptrace"
NO_PERF: Command = [*engines.confined(BUILD, engines.NO_PERF, user=None)]
WAYS: dict[str, tuple[Command, list[str]]] = {
    PTRACE: ([], []),
    "the same, without perf events": (NO_PERF, []),
    "the same, with --pause": (NO_PERF, ["--pause"]),
}
PY_SPY = "py-spy"
PYTHON = "/usr/bin/python3"
CHAINS = ROOT / "tests/workloads/python_chains.py"
SIDES = [("left", "right"), ("right", "left")]


@dataclass
class Profiler:
    name: str
    command: Command
    count_samples: Callable[[str], float]  # From what it prints.


@dataclass
class Cost:
    samples: float
    gaps_s: float
    own_cpu_s: float


def measure(profiler: Profiler, target: Command) -> Cost:
    run = targets.run_profiler([*profiler.command, *target])
    return Cost(profiler.count_samples(run.output), run.all_gaps_s, run.own_cpu_s)


def profilers(folder: Path) -> list[Profiler]:
    ours = folder / "engines.sl"

    def stackline(name: str, prefix: Command, *options: str) -> Profiler:
        command = [*prefix, STACKLINE, "record", "-r", str(RATE), *options, "-o", ours, "--"]
        return Profiler(name, command, lambda _: float(stackline_json("info", ours)["samples"]))

    spy: Command = [targets.py_spy(), "record", "-r", str(RATE), "-f", "raw", "-o", folder / "spy"]
    return [
        Profiler(NONE, [], lambda _: 0),
        *(
            stackline(name, prefix, "--engine", "ptrace", *more)
            for name, (prefix, more) in WAYS.items()
        ),
        stackline("stackline --engine perf", [], "--engine", "perf"),
        Profiler(PY_SPY, [*spy, "--"], lambda text: int(re.findall(r"Samples: (\d+)", text)[-1])),
    ]


def compare_pauses(folder: Path) -> None:
    contenders = profilers(folder)
    commands = {
        idle: library_stacks.python(folder, SECONDS, idle_threads=idle)
        for idle in (0, IDLE_THREADS)
    }
    costs: dict[tuple[str, int], list[Cost]] = {}
    for _, idle, profiler in itertools.product(range(ROUNDS), commands, contenders):
        costs.setdefault((profiler.name, idle), []).append(measure(profiler, commands[idle]))

    def median(name: str, idle: int, amount: Callable[[Cost], float]) -> float:
        return statistics.median(map(amount, costs[name, idle])) / SECONDS

    def paused(name: str, idle: int) -> float:
        return median(name, idle, lambda c: c.gaps_s) - median(NONE, idle, lambda c: c.gaps_s)

    def rate(name: str, idle: int) -> float:
        return median(name, idle, lambda cost: cost.samples)

    rows = [
        [
            name,
            str(idle),
            f"{paused(name, idle):.1%}",
            f"{rate(name, idle):.0f}",
            f"{median(name, idle, lambda cost: cost.own_cpu_s):.1%}",
        ]
        for name in [profiler.name for profiler in contenders[1:]]
        for idle in commands
    ]
    print_table(["Profiler", "Idle threads", "Taken from target", "Samples/s", "Own CPU"], rows)
    print(
        f"The ptrace engine takes {paused(PTRACE, 0) / paused(PY_SPY, 0):.2f}x what py-spy takes.",
        f"With the idle threads it takes {paused(PTRACE, IDLE_THREADS) / paused(PTRACE, 0):.2f}x",
        f"as much, at {rate(PTRACE, IDLE_THREADS) / rate(PTRACE, 0):.2f}x the rate.\n",
    )


def is_possible(stack: tuple[str, ...]) -> bool:
    """In python_chains.py, function a_7 is only ever called by a_6."""
    names = [frame.partition(" (")[0] for frame in stack]
    for caller, callee in itertools.pairwise(["", *names]):
        link = re.fullmatch(r"([a-d])_(\d+)", callee)
        wanted = link and (f"{link[1]}_{int(link[2]) - 1}" if int(link[2]) else "turns")
        if wanted and caller != wanted:
            return False
        if not link and re.fullmatch(r"[a-d]_\d+", caller) and callee != "[garbage collection]":
            return False
    return not any({one, f"for_{other}"} <= set(names) for one, other in SIDES)


def compare_truth(folder: Path) -> None:
    output = folder / "chains.sl"
    rows = []
    for turn_us, mode in itertools.product((0, 100), WAYS):
        prefix, options = WAYS[mode]
        record: Command = [
            *prefix,
            STACKLINE,
            "record",
            "-q",
            "--engine",
            "ptrace",
            "-r",
            str(RATE),
        ]
        target: Command = [PYTHON, CHAINS, str(SECONDS), str(turn_us)]
        subprocess.run([*record, *options, "-o", output, "--", *target], check=True)
        stacks = folded(output, "--frames", "python", "--root", "none")
        kept = sum(stacks.values())
        impossible = sum(count for stack, count in stacks.items() if not is_possible(stack))
        lost = stackline_json("info", output)["lost_samples"]
        shares = f"{lost / (kept + lost):.1%}", f"{impossible / kept:.2%}"
        rows.append([f"{turn_us} µs", mode, str(kept), *shares])
    print_table(["Time at a chain's end", "Mode", "Samples", "Dropped", "Impossible"], rows)


def run() -> None:
    print(f"Python's library stack at {RATE} Hz. Medians of {ROUNDS} runs of {SECONDS} s.\n")
    with tempfile.TemporaryDirectory() as name:
        compare_pauses(Path(name))
        compare_truth(Path(name))
