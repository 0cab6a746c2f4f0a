"""Exports of a million samples, against the time that `perf script` takes to print as many.

perf records a program with stacks as deep as those of the generated service profile. Its file is
also imported, so the second table is of the very same samples. All output is discarded.
"""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from support.cli import ROOT, STACKLINE, stackline, stackline_json

from bench.service_profile import write_recording
from bench.table import print_table

SAMPLES = int(os.environ.get("STACKLINE_BENCH_SAMPLES", 1_000_000))
PERF_RATE_HZ = 10_000
RUNS = 3


def measure(*command: object) -> tuple[float, float]:
    """The least time in seconds, and the peak memory in MB."""
    line = ["/usr/bin/time", "-f", "%M", *map(str, command)]
    seconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        result = subprocess.run(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        seconds.append(time.perf_counter() - start)
    return min(seconds), int(result.stderr.split()[-1]) / 1024


def record_with_perf(folder: Path) -> Path:
    program, data = folder / "call_graph", folder / "perf.data"
    flags = ["-O1", "-fno-omit-frame-pointer", "-pthread"]
    subprocess.run(["gcc", *flags, ROOT / "bench/call_graph.c", "-o", program], check=True)
    options = ["-q", "-N", "-e", "cpu-clock", "-F", str(PERF_RATE_HZ), "-g", "-m", "4M"]
    cpu_ms = str(SAMPLES * 1000 // PERF_RATE_HZ)
    subprocess.run(["perf", "record", *options, "-o", data, program, cpu_ms], check=True)
    return data


def formats() -> list[str]:
    listing = stackline("export", "--help").stdout.partition("Formats:\n")[2].partition("\n\n")[0]
    return re.findall(r"^  (\w+)", listing, re.M)


def row(name: str, seconds: float, megabytes: float, perf_seconds: float) -> list[str]:
    return [name, f"{seconds:.2f} s", f"{seconds / perf_seconds:.2f}", f"{megabytes:.0f} MB"]


def export_rows(recording: Path, perf_seconds: float) -> list[list[str]]:
    gzipped = recording.with_name("discarded.gz")
    if not gzipped.exists():
        gzipped.symlink_to(os.devnull)
    cases = [(name, name, "-") for name in formats()]
    cases.append(("chrometrace, gzipped", "chrometrace", str(gzipped)))
    return [
        row(label, *measure(STACKLINE, "export", recording, "-f", name, "-o", out), perf_seconds)
        for label, name, out in cases
    ]


def run() -> None:
    header = ["", "Time", "Of perf script's", "Memory"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data, imported = record_with_perf(folder), folder / "imported.sl"
        perf_seconds, perf_megabytes = measure("perf", "script", "-i", data)
        importing = measure(STACKLINE, "import", "-q", data, "-o", imported)
        count = stackline_json("info", imported)["samples"]
        script = row("perf script", perf_seconds, perf_megabytes, perf_seconds)

        print(f"{count:,} samples of a generated Python service\n")
        service = write_recording(folder / "service.sl", count)
        print_table(header, [script, *export_rows(service, perf_seconds)])
        print(f"The {count:,} samples that perf recorded\n")
        rows = [script, row("import", *importing, perf_seconds)]
        print_table(header, rows + export_rows(imported, perf_seconds))
