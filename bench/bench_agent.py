"""What the agent costs at its default of 19 Hz on two busy cores, and how much data it makes.

It keeps a history and sends to all three backends at once. The goal is 0.1% of those two cores, and
75 MB with the BPF maps.
"""

import shlex
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from bench import agent_probe, library_stacks, targets
from bench.agent_probe import Usage
from bench.program_time import counting_program_time
from bench.table import print_table, spread
from bench.targets import Command, Completeness

CORES = 2
INTERVAL_S = 10
INTERVALS = 3
MEASURED_S = INTERVALS * INTERVAL_S
WARM_S = 2 * INTERVAL_S + 2  # The targets start, and the agent loads tables and symbols.
SECONDS = WARM_S + MEASURED_S + 1
RUNTIMES = "Python 3.13", "Ruby", "PHP", "Java", "JavaScript"
BACKENDS = ["otlp", "pyroscope", "datadog"]


@dataclass
class Watched:
    usages: list[Usage]  # An interval apart.
    counted: dict[str, float]  # By how much each metric rose meanwhile.
    complete: Completeness

    def shares(self, seconds: Callable[[Usage], float]) -> list[float]:
        return [(b - a) / INTERVAL_S / CORES for a, b in pairwise(map(seconds, self.usages))]


def side_by_side(*commands: Command) -> Command:
    return ["sh", "-c", " & ".join(shlex.join(map(str, each)) for each in commands) + "; wait"]


def watch(folder: Path, command: Command) -> Watched:
    with agent_probe.sink() as url:
        options = [word for backend in BACKENDS for word in (f"--{backend}", url)]
        with agent_probe.agent(["--dir", folder, *options], command) as agent:
            time.sleep(WARM_S)
            before = agent.metrics()
            usages = [agent.usage()]
            for _ in range(INTERVALS):
                time.sleep(INTERVAL_S)
                usages.append(agent.usage())
            after = agent.metrics()
            agent.process.communicate()
    complete = Completeness()
    complete.add(folder)
    return Watched(usages, {name: after[name] - before[name] for name in after}, complete)


def print_costs(runs: dict[str, Watched]) -> None:
    rows = [
        [
            name,
            spread(made.shares(lambda usage: usage.cpu_s), "{:.3%}".format),
            spread(made.shares(lambda usage: usage.cpu_s + usage.kernel_s), "{:.3%}".format),
            f"{1e3 * made.usages[0].cpu_s:.0f} ms",
            f"{(last := made.usages[-1]).resident_bytes / 1e6:.0f} MB",
            f"{last.bpf_bytes / 1e6:.0f} MB",
            f"{(last.resident_bytes + last.bpf_bytes - last.mapped_bpf_bytes) / 1e6:.0f} MB",
            str(made.complete),
        ]
        for name, made in runs.items()
    ]
    header = ["Two busy cores", "Own CPU", "With its kernel program", "Start-up", "Resident"]
    print_table([*header, "BPF maps", "Together", "Complete"], rows)


def print_volumes(runs: dict[str, Watched]) -> None:
    counters = ["stackline_history_bytes"]
    counters += [f'stackline_delivery_sent_bytes_total{{backend="{each}"}}' for each in BACKENDS]
    rows = [
        [name, *(f"{made.counted[each] / MEASURED_S * 86400 / 1e6:.1f} MB" for each in counters)]
        for name, made in runs.items()
    ]
    print_table(["For each host and day", "History on disk", "OTLP", "Pyroscope", "Datadog"], rows)


def print_idle(folder: Path) -> None:
    seconds = 6
    with agent_probe.agent(["--dir", folder], ["sleep", "60"]) as agent:
        time.sleep(1)
        first = agent.usage()
        time.sleep(seconds)
        last = agent.usage()
    wakeups, share = (last.wakeups - first.wakeups) / seconds, (last.cpu_s - first.cpu_s) / seconds
    print_table(
        ["Target", "Wake-ups a second", "Own CPU"],
        [["Asleep", f"{wakeups:.1f}", f"{share / CORES:.3%}"]],
    )


def run() -> None:
    with tempfile.TemporaryDirectory() as name, counting_program_time():
        folder = Path(name)
        five = [library_stacks.LANGUAGES[language](folder, SECONDS) for language in RUNTIMES]
        service: Command = ["/usr/bin/python3", targets.WORKLOADS / "library_tour.py", str(SECONDS)]
        runs = {
            ", ".join(RUNTIMES): watch(folder / "five", side_by_side(*five)),
            "Python, ever different stacks": watch(
                folder / "varied", side_by_side(service, service)
            ),
        }
        print_costs(runs)
        print_volumes(runs)
        print_idle(folder / "idle")
