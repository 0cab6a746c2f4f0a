"""The time that a sample at 999 Hz takes from the target, beside that of an empty BPF program."""

import os
import statistics
import tempfile
from pathlib import Path

from support import jvms
from support.cli import STACKLINE, folded

from bench import library_stacks, targets
from bench.program_time import tick_program_seconds
from bench.table import print_table, spread
from bench.targets import Command, Completeness

RATE = 999
# Many short runs in turn, since the machine's speed drifts from second to second.
SECONDS = 1.0
ROUNDS = 9
KERNEL_SECONDS = 3.0


def peer_of(language: str, target: Command, folder: Path) -> tuple[str, Command] | None:
    if language == "C":
        clock = "-e", "cpu-clock", "-F", str(RATE), "--call-graph", "dwarf", "--no-bpf-event"
        output: Command = ["-N", "-B", "-o", folder / "perf.data"]
        return "perf", ["perf", "record", *clock, *output, "--", *target]
    if language == "Java":
        options = "event=cpu", f"interval={10**9 // RATE}", "collapsed", f"file={folder}/peer.txt"
        return "async-profiler", library_stacks.java(folder, SECONDS, jvms.async_profiler(*options))
    return None


def compare(language: str, folder: Path) -> list[str]:
    recording = folder / "cost.sl"

    def record(target: Command) -> Command:
        return [STACKLINE, "record", "--engine", "bpf", "-o", recording, "--", *target]

    make_target = library_stacks.LANGUAGES[language]
    target = make_target(folder, SECONDS)
    peer = peer_of(language, target, folder)
    commands = [target, [targets.build("empty_bpf.c", folder), str(RATE), *target], record(target)]
    commands += [peer[1]] if peer else []
    rounds = []
    complete = Completeness()
    for _ in range(ROUNDS):
        rounds.append([targets.run_profiler(command).short_gaps_s for command in commands])
        complete.add(recording)

    alone, *others = zip(*rounds, strict=True)
    floor, ours, *theirs = (
        [1e6 * (gaps_s - statistics.median(alone)) / (RATE * SECONDS) for gaps_s in runs]
        for runs in others
    )

    def over_floor(taken: list[float]) -> str:
        return spread([each / least for each, least in zip(taken, floor, strict=True)])

    kernel_s = tick_program_seconds(record, make_target(folder, KERNEL_SECONDS))
    stacks = folded(recording, "--frames", "all", "--no-inline", "--root", "none")
    return [
        language,
        str(len(max(stacks, key=stacks.__getitem__))),
        f"{statistics.median(floor):.1f} µs",
        over_floor(ours),
        f"{1e6 * kernel_s / sum(stacks.values()):.1f} µs",
        f"{peer[0]}: {over_floor(theirs[0])}" if peer else "",
        str(complete),
    ]


def run() -> None:
    """STACKLINE_BENCH_LANGUAGES may name some, like `PHP,Python 3.13`."""
    chosen = os.environ.get("STACKLINE_BENCH_LANGUAGES")
    print(f"For each sample. Medians and quartiles of {ROUNDS} rounds of {SECONDS} s.\n")
    with tempfile.TemporaryDirectory() as name:
        languages = chosen.split(",") if chosen else library_stacks.LANGUAGES
        rows = [compare(language, Path(name)) for language in languages]
    header = ["Stack", "Frames", "Empty BPF program", "stackline, over that", "Kernel program"]
    print_table([*header, "Peer", "Complete"], rows)
