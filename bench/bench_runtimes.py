"""The time that a sample takes from each runtime, in the workload that it has for the tests."""

import os
import tempfile
from pathlib import Path

from support import runtimes

from bench import bench_cost, targets
from bench.bench_cost import ROUNDS, SECONDS
from bench.table import print_table


def run() -> None:
    """STACKLINE_BENCH_RUNTIMES may name some, like `php perl`."""
    chosen = os.environ.get("STACKLINE_BENCH_RUNTIMES", "").split()
    print(
        f"For each sample, under {targets.DEPTH} frames. Medians of {ROUNDS} runs of {SECONDS} s.\n"
    )
    rows = []
    with tempfile.TemporaryDirectory() as name:
        for runtime in runtimes.described():
            if chosen and runtime.kind not in chosen:
                continue
            target = runtime.command(runtime.newest, "spin", str(targets.DEPTH), str(SECONDS))
            row = bench_cost.compare(f"{runtime} {runtime.newest}", target, None, Path(name))
            rows.append([cell for cell in row if cell])
    print_table(["Runtime", "Empty BPF program", "stackline", "Complete"], rows)
