"""The time that a sample of Java or JavaScript takes from the target, beside async-profiler's."""

import tempfile
from pathlib import Path

from support import jvms, nodes

from bench import bench_cost, targets
from bench.bench_cost import RATE, ROUNDS, SECONDS
from bench.table import print_table


def run() -> None:
    print(f"For each sample. Medians of {ROUNDS} runs of {SECONDS} s.\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        interval = f"interval={10**9 // RATE}"
        agent = jvms.async_profiler("event=cpu", interval, "collapsed", f"file={folder}/peer.txt")
        java, peer = (jvms.spin(21, targets.DEPTH, SECONDS, *flags) for flags in ([], [agent]))
        rows = [
            bench_cost.compare(f"{targets.DEPTH} frames, JDK 21", java, peer, folder),
            bench_cost.compare(
                f"{targets.DEPTH} frames, Node 24",
                nodes.spin(24, targets.DEPTH, SECONDS),
                None,
                folder,
            ),
        ]
    print_table(["Stack", "Empty BPF program", "stackline", "async-profiler", "Complete"], rows)
