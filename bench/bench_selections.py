"""report with each selection, against the plain report of the same million samples."""

import tempfile
from pathlib import Path

from support.cli import STACKLINE
from support.synthetic_zones import WithZones

from bench.bench_dump import seconds
from bench.service_profile import write_recording
from bench.table import print_table

RUNS = 5
SELECTIONS = [
    "",
    "--frames own",
    "--own /srv/shop/querys",
    "--hide parse_",
    "--start-at render_",
    "--no-inline",
]


def write_requests(path: Path) -> Path:
    """A million samples in 500,000 zones, each with a text and a label."""
    made = WithZones()
    thread = made.thread(made.process(100, "/usr/bin/server"), 100, "main")
    for number in range(500_000):
        start_us = number * 2000
        made.label(thread, start_us, "route", f"/{number % 20}")
        made.block(thread, "request", start_us, start_us + 1000 + number % 997, f"GET /{number}")
        made.samples(thread, ["main", f"handle_{number % 50}"], 2)
    made.save(path)
    return path


def compare(path: Path, plain: str, others: list[str]) -> list[list[str]]:
    """The best of several runs, which go in turns so that all meet the same noise."""
    commands = [[STACKLINE, "report", path, *each.split()] for each in (plain, *others)]
    rounds = [[seconds(command) for command in commands] for _ in range(RUNS)]
    base, *times = map(min, zip(*rounds, strict=True))
    return [
        [f"`{options}`" if options else "None", f"{time:.2f} s", f"`{plain}`", f"{time / base:.2f}"]
        for options, time in zip(others, times, strict=True)
    ]


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = compare(write_recording(Path(folder) / "service.sl"), "--by function", SELECTIONS)
        requests = write_requests(Path(folder) / "requests.sl")
        rows += compare(requests, "--by zone", ["--by zone --slowest 10"])
        rows += compare(requests, "--label route=/1", ["--by label"])
    print_table(["Options", "Time", "Against", "Ratio"], rows)
