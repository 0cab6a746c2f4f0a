"""The recorder's own CPU for each sample of Ruby's library stack at 999 Hz, beside rbspy's."""

import statistics
import tempfile
from pathlib import Path

from support import needs, rubies
from support.cli import STACKLINE, stackline, stackline_json

from bench import library_stacks
from bench.bench_recorder import RATE, ROUNDS, SECONDS, SHORT_SECONDS, Cost, own_cpu_s
from bench.table import fraction, print_table
from bench.targets import Command

RBSPY = "0.45.0"
VERSIONS = rubies.DEBIAN, "3.4.8"  # That rbspy does not know the newest.
BUSY_FRAME = "stack.rb"


def count_folded(text: str) -> int:
    return sum(int(line.rpartition(" ")[2]) for line in text.splitlines() if BUSY_FRAME in line)


def ours(target: Command, output: Path) -> Cost:
    options: Command = ["--engine", "bpf", "-r", RATE, "-o", output]
    cpu_s = own_cpu_s([STACKLINE, "record", *options, "--", *target])
    return Cost(count_folded(stackline("export", output, "-f", "folded", "-o", "-").stdout), cpu_s)


def rbspy(target: Command, folder: Path) -> Cost:
    output = folder / "rbspy.txt"
    options: Command = ["--silent", "--rate", RATE, "--format", "collapsed", "--file", output]
    options = [*options, "--raw-file", folder / "rbspy.raw.gz"]
    program = needs.conda("rbspy", f"rbspy={RBSPY}") / "bin/rbspy"
    cpu_s = own_cpu_s([program, "record", *options, "--", *target])
    return Cost(count_folded(output.read_text()), cpu_s)


def compare(version: str, folder: Path) -> list[str]:
    recording = folder / "cost.sl"
    brief, target = (
        library_stacks.ruby(folder, each, version) for each in (SHORT_SECONDS, SECONDS)
    )
    runs = [(ours(brief, recording), ours(target, recording)) for _ in range(ROUNDS)]
    whole_us = statistics.median(long.each_us for _, long in runs)
    further_us = statistics.median(
        Cost(long.samples - short.samples, long.cpu_s - short.cpu_s).each_us for short, long in runs
    )
    theirs, info = rbspy(target, folder), stackline_json("info", recording)
    return [
        version,
        f"{theirs.samples:,}",
        f"{theirs.each_us:,.0f} µs",
        *(f"{us:.1f} µs, {fraction(us, theirs.each_us)}" for us in (whole_us, further_us)),
        f"{info['complete_stacks'] / info['samples']:.2%}",
    ]


def run() -> None:
    print(f"In runs of {SECONDS:.0f} s, beside rbspy {RBSPY}.\n")
    with tempfile.TemporaryDirectory() as name:
        rows = [compare(version, Path(name)) for version in VERSIONS]
    header = ["Ruby", "rbspy's samples", "Its CPU", "stackline's", "Less start-up"]
    print_table([*header, "Complete"], rows)
