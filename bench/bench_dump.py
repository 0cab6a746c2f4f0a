"""The time that one dump takes, beside py-spy's."""

import contextlib
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from support import dumps
from support.cli import STACKLINE

from bench.table import print_table
from bench.targets import py_spy

RUNS = 21
CASES = [
    ("debian", "stacks", "4 threads asleep", []),
    ("debian", "stacks", "the same, with --locals", ["--locals"]),
    ("debian", "busy", "3 threads that want the GIL", []),
    ("debian", "crowd", "200 threads asleep", []),
    ("3.13", "stacks", "4 threads asleep", []),
]


def seconds(command: Sequence[str | Path]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def run(runs: int = RUNS) -> None:
    rows = []
    peer = py_spy()
    for version, scene, description, options in CASES:
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            dumps.python_scene(version, scene) as process,
        ):
            arguments = ["dump", "--native", "--pid", str(process.pid), *options]
            # In turns, so that both meet the same noise.
            pairs = [
                (seconds([STACKLINE, *arguments]), seconds([peer, *arguments])) for _ in range(runs)
            ]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        times = [f"{1000 * ours:.0f} ms", f"{1000 * theirs:.0f} ms", f"{ours / theirs:.2f}"]
        rows.append([version, description, *times])
    print_table(["Python", "Process", "stackline dump", "py-spy dump --native", "Ratio"], rows)
