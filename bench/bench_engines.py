"""What the engines without eBPF take from a Python target, and how true their stacks are."""

import itertools
import re
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support import engines
from support.cli import BUILD, ROOT, STACKLINE, folded, stackline_json

from bench import library_stacks, targets
from bench.table import fraction, print_table, spread
from bench.targets import Command, Completeness

RATE = 999
SECONDS = 3.0
ROUNDS = 5
CASES = ("3.11", 0), ("3.13", 0), ("3.13", 64)  # With idle threads.
RECORDING = "engines.sl"

NONE = "no profiler"
NO_PERF: Command = [*engines.confined(BUILD, engines.NO_PERF, user=None)]
WAYS: dict[str, tuple[Command, list[str]]] = {
    "stackline --engine ptrace": ([], []),
    "the same, without perf events": (NO_PERF, []),
    "the same, with --pause": (NO_PERF, ["--pause"]),
}
PY_SPY = "py-spy"
PYTHON = "/usr/bin/python3"
CHAINS = ROOT / "tests/workloads/python_chains.py"
SIDES = [("left", "right"), ("right", "left")]


@dataclass
class Cost:
    gaps_s: float
    rate_hz: float
    own_share: float  # Of a core.


def profilers(folder: Path) -> dict[str, Command]:
    engines.scratch = folder
    as_user = engines.confined(BUILD)

    def stackline(prefix: Command, *options: str) -> Command:
        output = "-o", folder / RECORDING
        return [*prefix, STACKLINE, "record", "-r", str(RATE), *options, *output, "--"]

    return {
        NONE: [],
        "auto, without root": stackline(as_user),
        "the same, without perf events": stackline(engines.confined(BUILD, engines.NO_PERF)),
        "the same, with --pause": stackline(engines.confined(BUILD, engines.NO_PERF), "--pause"),
        "--engine perf, with no Python frames": stackline(as_user, "--engine", "perf"),
        PY_SPY: [
            targets.py_spy(),
            "record",
            "-r",
            str(RATE),
            "-f",
            "raw",
            "-o",
            folder / "spy",
            "--",
        ],
    }


def pause_rows(version: str, idle_threads: int, folder: Path) -> list[list[str]]:
    target = library_stacks.python(folder, SECONDS, version, idle_threads)
    contenders = profilers(folder)
    costs: dict[str, list[Cost]] = {name: [] for name in contenders}
    complete = {name: Completeness() for name in contenders if name not in (NONE, PY_SPY)}
    for _, name in itertools.product(range(ROUNDS), contenders):
        run = targets.run_profiler([*contenders[name], *target])
        samples = int([0, *re.findall(r"Samples: (\d+)", run.output)][-1])
        if name in complete:
            samples = stackline_json("info", folder / RECORDING)["samples"]
            complete[name].add(folder / RECORDING)
        costs[name].append(Cost(run.all_gaps_s, samples / run.wall_s, run.own_cpu_s / run.wall_s))

    alone_s = statistics.median(cost.gaps_s for cost in costs.pop(NONE))
    taken = {name: [(c.gaps_s - alone_s) / SECONDS for c in runs] for name, runs in costs.items()}
    return [
        [
            f"{version}, {idle_threads} idle threads",
            name,
            f"{statistics.median(taken[name]):.1%}",
            spread([a / b for a, b in zip(taken[name], taken[PY_SPY], strict=True)], fraction),
            f"{statistics.median(cost.rate_hz for cost in runs):.0f}",
            f"{statistics.median(cost.own_share for cost in runs):.0%}",
            str(complete.get(name, "")),
        ]
        for name, runs in costs.items()
    ]


def compare_pauses(folder: Path) -> None:
    rows = [row for case in CASES for row in pause_rows(*case, folder)]
    header = ["Python", "Profiler", "Taken from the target", "Over py-spy's", "Samples a second"]
    print_table([*header, "Own CPU", "Complete"], rows)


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
