"""What `record --memory` costs a program, beside memray and heaptrack; and what grows with what."""

import re
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from support import needs
from support.cli import STACKLINE, stackline_json

from bench import usage
from bench.table import print_table
from bench.targets import WORKLOADS, Command

ROUNDS = 15
PEER_ROUNDS = 5
MB = 10**6


def recorder(folder: Path, *options: str) -> Command:
    return [STACKLINE, "record", "-q", "-o", folder / "out.sl", *options, "--"]


def ours(folder: Path, program: Command) -> dict[str, Command]:
    return {
        "stackline": [*recorder(folder), *program],
        "stackline `--memory`": [*recorder(folder, "--memory"), *program],
        "The same, `--engine perf`": [*recorder(folder, "--memory", "--engine=perf"), *program],
    }


def run_once(command: Command, folder: Path) -> tuple[float, float, int]:
    """The seconds of the program's work, those of the whole command, and the bytes written."""
    for old in folder.glob("out.*"):
        old.unlink()
    used = usage.measure(command)
    took = re.search(r"took (\S+)", used.output)
    if not took:
        raise RuntimeError(f"{command[0]} failed: {used.output}")
    return float(took[1]), used.wall_s, sum(path.stat().st_size for path in folder.glob("out.*"))


def slowdown(times: Sequence[float], alone: Sequence[float]) -> str:
    """The median ratio within a round, with its quartiles."""
    ratios = [time / base for time, base in zip(times, alone, strict=False)]
    low, middle, high = statistics.quantiles(ratios, method="inclusive")
    return f"{middle:.2f}x ({low:.2f} to {high:.2f})"


def compare(
    title: str, program: Command, peers: dict[str, Command], folder: Path
) -> list[list[str]]:
    """Each round runs all in turn, so that a machine whose speed drifts is fair to them."""
    commands = {"": program, **ours(folder, program), **peers}
    runs: dict[str, list[tuple[float, float, int]]] = {name: [] for name in commands}
    for number in range(ROUNDS):
        for name, command in commands.items():
            if name not in peers or number < PEER_ROUNDS:
                runs[name].append(run_once(command, folder))
    work, whole, _ = zip(*runs.pop(""), strict=True)
    label = f"{title}, {statistics.median(work):.2f} s"
    rows = []
    for name, results in runs.items():
        own_work, own_whole, sizes = zip(*results, strict=True)
        size = f"{statistics.median(sizes) / MB:.2f} MB"
        rows.append([label, name, slowdown(own_work, work), slowdown(own_whole, whole), size])
    return rows


def growth(string_map: Path, entries: int, rounds: int, interval: str, folder: Path) -> list[str]:
    options = "--memory", "--memory-interval", interval
    command = [*recorder(folder, *options), string_map, str(entries), str(rounds)]
    peak_bytes = usage.measure(command, watch_memory=True).peak_bytes
    measures = stackline_json("info", folder / "out.sl")["measures"]
    return [
        f"{measures['allocations']['total'] / 10**6:.1f} million",
        interval,
        f"{measures['allocated']['samples']}",
        f"{measures['peak']['samples']}",
        f"{(folder / 'out.sl').stat().st_size / 1000:.0f} KB",
        f"{peak_bytes / MB:.1f} MB",
    ]


def run() -> None:
    python = needs.pip("memray", "memray==1.21.0", "pandas==2.3.3") / "bin/python"
    script = WORKLOADS / "parse_library.py"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        memray: Command = [python, "-m", "memray", "run", "-q", "-o", folder / "out.bin"]
        memrays: dict[str, Command] = {
            "memray, without small objects": [*memray, script],
            "memray `--native --trace-python-allocators`": [
                *memray,
                "--native",
                "--trace-python-allocators",
                script,
            ],
        }
        string_map = folder / "string_map"
        subprocess.run(["g++", "-O2", "-o", string_map, WORKLOADS / "string_map.cc"], check=True)
        filling: Command = [string_map, "200000", "4"]
        heaptrack: Command = [needs.tool("heaptrack"), "-o", folder / "out.peer", *filling]

        print(
            f"Time over that of the program alone. Medians of {ROUNDS}; {PEER_ROUNDS} for peers.\n"
        )
        rows = compare("Parsing 110 files of Python's library", [python, script], memrays, folder)
        rows += compare(
            "Filling a `std::map` of strings", filling, {"heaptrack": heaptrack}, folder
        )
        print_table(["Program", "Profiler", "Its work", "With start and end", "File"], rows)

        plans = (
            (100_000, 2, "512K"),
            (100_000, 40, "512K"),
            (100_000, 40, "2K"),
            (4_000_000, 1, "2K"),
        )
        print_table(
            [
                "Allocations",
                "Interval",
                "Samples",
                "Held at the peak",
                "File",
                "The recorder's memory",
            ],
            [growth(string_map, *plan, folder) for plan in plans],
        )
