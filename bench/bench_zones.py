"""The cost of a zone in C, beside two `rdtsc` and Tracy's client; and what the recorder holds."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from support import annotation_tools
from support.cli import STACKLINE, stackline_json
from support.zone_runs import INCLUDES, SHARED

from bench import targets
from bench.table import print_table
from bench.targets import Command

ROUNDS = 5
BATCHES = 200
ZONES_PER_THREAD = 20_000 * (BATCHES + BATCHES // 10)
FLOOD_SECONDS = 5


def output(command: Command) -> str:
    return subprocess.check_output(command, text=True)


def cost_row(title: str, threads: int, outputs: list[str]) -> list[str]:
    runs = [[float(word) for word in text.split()] for text in outputs]
    floor, on, off = map(statistics.median, zip(*runs, strict=True))
    ratio = statistics.median(run[1] / run[0] for run in runs)
    return [title, str(threads), f"{floor:.1f} ns", f"{on:.1f} ns, {ratio:.2f}x", f"{off:.2f} ns"]


def print_costs(ours: Path, folder: Path) -> None:
    clients = annotation_tools.clients()
    tracy = folder / "with_tracy"
    flags = [f"-I{clients}/include/tracy", f"-L{clients}/lib", f"-Wl,-rpath,{clients}/lib"]
    source = targets.WORKLOADS / "zones.c"
    output(["g++", "-O2", "-DTRACY_ENABLE", source, *flags, "-lTracyClient", "-o", tracy])
    listener = annotation_tools.tracy_listener(folder)
    recording = folder / "cost.sl"
    rows = []
    for threads in (1, 2):
        arguments = ["cost", str(threads), str(BATCHES)]
        recorded, traced = [], []
        for _ in range(ROUNDS):
            recorded.append(output([STACKLINE, "record", "-q", "-o", recording, ours, *arguments]))
            if stackline_json("info", recording)["zones"] != threads * ZONES_PER_THREAD:
                raise RuntimeError("zones were lost, which would make them look cheap")
            script = '"$1" 8086 2000000000 >/dev/null 2>&1 & shift; "$@"; kill $! 2>/dev/null || :'
            traced.append(annotation_tools.run_with_tracy(script, listener, tracy, *arguments))
        rows += [cost_row("stackline", threads, recorded), cost_row("Tracy", threads, traced)]
    print_table(["", "Threads", "Two rdtsc", "A zone, recorded", "One that is off"], rows)


def flood_row(ours: Path, rate: int, recording: Path) -> list[str]:
    flood: Command = [ours, "flood", str(rate), str(FLOOD_SECONDS)]
    made = int(output([STACKLINE, "record", "-q", "-o", recording, *flood]))
    info = stackline_json("info", recording)
    size = os.path.getsize(recording) / info["zones"]
    counts = made // FLOOD_SECONDS, made, info["zones"], info["lost_zones"]
    return [*(f"{count:,}" for count in counts), f"{size:.2f}"]


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = targets.build("zones.c", folder, *INCLUDES, *SHARED)
        print_costs(ours, folder)
        rows = [flood_row(ours, rate, folder / "flood.sl") for rate in (50_000, 5_000_000)]
    print_table(["Zones a second", "Made", "Recorded", "Lost", "Bytes each"], rows)
