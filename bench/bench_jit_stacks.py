"""The shares of whole stacks and of named frames, on real programs in Java and JavaScript."""

import contextlib
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from support import dumps, jvms, nodes, programs, replay
from support.cli import samples
from support.record import Recorded, record
from support.scheduling import record_from_midway

from bench.table import print_table
from bench.targets import Command

RATE = ["-r", "1999"]
SERVICE_SAMPLES = 10_000


def job(command: Command) -> Iterator[Recorded]:
    yield record(*command, options=RATE)
    yield record_from_midway(*command, cpu_s=0.3, options=RATE)


def service(command: Command) -> Iterator[Recorded]:
    def has_enough(run: Recorded) -> bool:
        return bool(run.info["samples"] >= SERVICE_SAMPLES)

    yield replay.sampled(*RATE, "--", *command, until=has_enough)
    with dumps.running(*command) as process:
        yield replay.sampled(*RATE, "-p", process.pid, until=has_enough)


def cells(run: Recorded) -> list[str]:
    named: Counter[bool] = Counter()
    for sample in samples(run.path, "--frames", "all"):
        frames = (f for f in sample.frames if f.kind in ("java", "javascript", "jit"))
        named.update(not f.label.startswith(("[jit code]", "[lost symbol]")) for f in frames)
    shares = run.complete_share, named[True] / named.total()
    return [f"{run.info['samples']:,}", *(f"{share:.2%}" for share in shares)]


def run() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        cases = {
            "javac, JDK 21": job(jvms.javac(21)),
            "An HTTP service, JDK 21": service(jvms.command(21, "Service")),
            "tsc, Node 24": job([nodes.node(24), *programs.tsc(Path(folder))[1:]]),
            "An HTTP service, Node 24": service(nodes.service(24)),
        }
        for title, runs in cases.items():
            rows.append([title, *(cell for made in runs for cell in cells(made))])
    print_table(["Program", "Launched", "Whole", "Named", "Attached", "Whole", "Named"], rows)
