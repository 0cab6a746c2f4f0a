"""Whether the agent levels off through 20,000 short processes and constant new Python code.

It takes ten minutes. STACKLINE_SOAK_SECONDS sets a shorter run, with intervals and the number of
processes scaled to fit.
"""

import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path

from support.cli import stackline_json

from bench import agent_probe, library_stacks, targets
from bench.table import print_table
from bench.targets import Command

FULL_SECONDS = 600
FULL_PROCESSES = 20_000
INTERVALS = 60
PARTS = 5
READINGS_PER_PART = 24

# What is read, and how much it may differ by chance, on top of 5%.
QUANTITIES = {
    "Resident and BPF maps, MB": 0.5,
    "Heap, MB": 0.3,
    "Descriptors": 2,
    "Memory mappings": 20,
    "BPF map entries": 4,
    "Processes held": 40,
    "Files held": 10,
}


def read(agent: agent_probe.Agent) -> list[float]:
    usage, metrics = agent.usage(), agent.metrics()
    return [
        (usage.resident_bytes + usage.bpf_bytes) / 1e6,
        usage.anonymous_bytes / 1e6,
        usage.descriptors,
        usage.mappings,
        agent.map_entries(),
        metrics["stackline_tracked_processes"],
        metrics["stackline_tracked_files"],
    ]


def print_levels(readings: list[list[float]], seconds: float) -> None:
    """Level means that the last part is no higher than any up to the middle one.

    For steady growth that is the middle one. But how many of the deleted programs are mapped in
    time swings with the machine's load, so one part alone is a poor yardstick.
    """
    rows = []
    for (name, slack), values in zip(QUANTITIES.items(), zip(*readings, strict=True), strict=True):
        starts = range(0, len(values), READINGS_PER_PART)
        means = [statistics.mean(values[at : at + READINGS_PER_PART]) for at in starts]
        is_level = means[-1] <= 1.05 * max(means[: PARTS // 2 + 1]) + slack
        cells = [f"{value:.1f}" for value in (*means, max(values))]
        rows.append([name, *cells, "yes" if is_level else "NO"])
    ends = [f"to {seconds * (part + 1) / PARTS:.0f} s" for part in range(PARTS)]
    print_table(["Mean", *ends, "Highest", "Level"], rows)


def run() -> None:
    seconds = float(os.environ.get("STACKLINE_SOAK_SECONDS") or FULL_SECONDS)
    processes = round(FULL_PROCESSES * seconds / FULL_SECONDS)
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name), agent_probe.sink() as url:
        library = library_stacks.gaps_library(Path(name))
        churn: Command = ["/usr/bin/python3", targets.WORKLOADS / "churn.py", str(seconds)]
        options = ["--dir", "history", "--otlp", url, "--interval", str(seconds / INTERVALS)]
        with agent_probe.agent(options, [*churn, str(processes), library]) as agent:
            start = time.monotonic()
            readings = []
            at_first = agent.descriptor_kinds()
            for number in range(PARTS * READINGS_PER_PART):
                due = start + (seconds - 1) * (number + 1) / (PARTS * READINGS_PER_PART)
                time.sleep(max(due - time.monotonic(), 0))
                readings.append(read(agent))
            gained = agent.descriptor_kinds() - at_first
            cpu_s = agent.usage().cpu_s
            started, modules = agent.process.communicate()[0].split()
        info = stackline_json("info", "history")

    print_levels(readings, seconds)
    if gained:
        print_table(["Descriptors gained", "Count"], [[k, str(n)] for k, n in gained.items()])
    counts = ["samples", "lost_samples", "lost_events", "complete_stacks", "lost_symbols"]
    print_table(
        [
            "Processes",
            "Python modules",
            "Own CPU",
            *(c.replace("_", " ").capitalize() for c in counts),
        ],
        [[started, modules, f"{cpu_s:.1f} s", *(str(info[count]) for count in counts)]],
    )
