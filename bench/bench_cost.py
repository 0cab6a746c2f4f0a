"""The cost of a sample at 999 Hz: to the target, to the recorder, and on disk."""

import functools
import re
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support.cli import STACKLINE, stackline_json

from bench import targets
from bench.table import print_table
from bench.targets import Command, Run

RATE = 999
SECONDS = 10.0
SHORT_SECONDS = 0.5  # A run that is nearly all start-up.
ROUNDS = 3

NONE = "no profiler"
FLOOR = "empty BPF program"
OURS = "stackline record"
PY_SPY = "py-spy record --native"


@dataclass
class Profiler:
    name: str
    command: Command
    count_samples: Callable[[Run], float]
    output: Path | None = None
    pauses: bool = False  # So that long gaps are its doing too.


@dataclass
class Cost:
    samples: float
    gaps_s: float
    own_cpu_s: float
    size: int


def counted_by(pattern: str) -> Callable[[Run], float]:
    return lambda run: float(re.findall(pattern, run.output)[-1])


def profilers(folder: Path, with_py_spy: bool) -> list[Profiler]:
    rate = str(RATE)
    ours, perf, spy = folder / "cost.sl", folder / "perf.data", folder / "py-spy.json"
    dwarf = ["perf", "record", "-e", "cpu-clock", "-F", rate, "--call-graph", "dwarf"]
    spy_options = ["record", "--native", "-r", rate, "-f", "speedscope"]
    found = [
        Profiler(NONE, [], lambda run: RATE * SECONDS),
        Profiler(FLOOR, [targets.build("empty_bpf.c", folder), rate], lambda run: RATE * SECONDS),
        Profiler(
            OURS,
            [STACKLINE, "record", "--engine", "bpf", "-o", ours, "--"],
            lambda run: float(stackline_json("info", ours)["samples"]),
            ours,
        ),
        Profiler(
            "perf record --call-graph dwarf",
            [*dwarf, "--no-buildid-cache", "-o", perf, "--"],
            counted_by(r"\((\d+) samples\)"),
            perf,
        ),
    ]
    if with_py_spy:
        command: Command = [targets.py_spy(), *spy_options, "-o", spy, "--"]
        found.append(Profiler(PY_SPY, command, counted_by(r"Samples: (\d+)"), spy, pauses=True))
    return found


def measure(profiler: Profiler, target: Command) -> Cost:
    run = targets.run_profiler([*profiler.command, *target])
    gaps_s = run.all_gaps_s if profiler.pauses else run.short_gaps_s
    size = profiler.output.stat().st_size if profiler.output else 0
    return Cost(profiler.count_samples(run), gaps_s, run.own_cpu_s, size)


def compare(title: str, target_for: Callable[[float], Command], contenders: list[Profiler]) -> None:
    target, short_target = target_for(SECONDS), target_for(SHORT_SECONDS)
    costs: dict[str, list[Cost]] = {profiler.name: [] for profiler in contenders}
    short: dict[str, list[Cost]] = {p.name: [] for p in contenders if p.output}
    for _ in range(ROUNDS):
        for profiler in contenders:
            costs[profiler.name].append(measure(profiler, target))
            if profiler.name in short:
                short[profiler.name].append(measure(profiler, short_target))
    background_s = statistics.median(cost.gaps_s for cost in costs.pop(NONE))

    def per_sample(name: str, amount: Callable[[Cost], float]) -> float:
        return statistics.median(amount(cost) / cost.samples for cost in costs[name])

    def taken_us(name: str) -> float:
        return per_sample(name, lambda cost: 1e6 * (cost.gaps_s - background_s))

    def own_us(name: str) -> float:
        return per_sample(name, lambda cost: 1e6 * cost.own_cpu_s)

    def further_us(name: str) -> float:
        return statistics.median(
            1e6 * (long.own_cpu_s - brief.own_cpu_s) / (long.samples - brief.samples)
            for long, brief in zip(costs[name], short[name], strict=True)
        )

    rows = [
        [
            name,
            f"{statistics.median(cost.samples for cost in costs[name]):.0f}",
            f"{taken_us(name):.1f} µs",
            f"{taken_us(name) / taken_us(FLOOR):.2f}x",
            "" if name == FLOOR else f"{own_us(name):.1f} µs",
            "" if name == FLOOR else f"{further_us(name):.1f} µs",
            "" if name == FLOOR else f"{per_sample(name, lambda cost: cost.size):.1f}",
        ]
        for name in costs
    ]
    columns = ["Samples", "Taken from target", "Of floor", "Own CPU", "Less start-up", "Bytes"]
    print_table([title, *columns], rows)
    if PY_SPY in costs:
        whole, further = own_us(PY_SPY) / own_us(OURS), further_us(PY_SPY) / further_us(OURS)
        print(f"Own CPU against py-spy's: 1/{whole:.0f}, and less start-up 1/{further:.0f}.\n")


def run() -> None:
    print(f"Per sample. Medians of {ROUNDS} runs of {SECONDS:.0f} s.\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        native = functools.partial(targets.native_target, folder)
        python = functools.partial(targets.python_target, folder)
        compare(f"{targets.DEPTH} native frames", native, profilers(folder, with_py_spy=False))
        compare(f"{targets.DEPTH} Python frames", python, profilers(folder, with_py_spy=True))
