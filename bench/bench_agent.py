"""What the agent costs at its default of 19 Hz on two busy cores, and how much data it makes.

It keeps a history and sends to all three backends at once. The goal is 0.2% of those two cores, and
100 MB with the BPF maps.
"""

import re
import shlex
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench import agent_probe, targets
from bench.agent_probe import Usage
from bench.table import print_table
from bench.targets import Command

CORES = 2
INTERVAL_S = 10
MEASURED_S = 2 * INTERVAL_S
WARM_S = INTERVAL_S + 2  # The first interval loads tables and symbols.
SECONDS = WARM_S + MEASURED_S + 1
BASELINE_S = 10
BACKENDS = ["otlp", "pyroscope", "datadog"]


@dataclass
class Watched:
    warm: Usage
    last: Usage
    counted: dict[str, float]  # By how much each metric rose between those two.
    output: str

    @property
    def own_share(self) -> float:
        return (self.last.cpu_s - self.warm.cpu_s) / MEASURED_S / CORES


def side_by_side(*commands: Command) -> Command:
    return ["sh", "-c", " & ".join(shlex.join(map(str, each)) for each in commands) + "; wait"]


def watch(folder: Path, command: Command) -> Watched:
    with agent_probe.sink() as url:
        options = [word for backend in BACKENDS for word in (f"--{backend}", url)]
        with agent_probe.agent(["--dir", folder, *options], command) as agent:
            time.sleep(WARM_S)
            warm, before = agent.usage(), agent.metrics()
            time.sleep(MEASURED_S)
            last, after = agent.usage(), agent.metrics()
            output = agent.process.communicate()[0]
    return Watched(warm, last, {name: after[name] - before[name] for name in after}, output)


def interrupted_share(output: str, seconds: float) -> float:
    return sum(map(float, re.findall(r"gaps (\S+)", output))) / seconds / CORES


def deep_stacks(folder: Path, seconds: float) -> Command:
    native, python = targets.native_target(folder, seconds), targets.python_target(folder, seconds)
    return side_by_side(native, python)


def print_costs(runs: dict[str, Watched], in_kernel: float) -> None:
    header = ["Two busy cores", "Own CPU", "With interrupts", "Start-up", "Resident", "BPF maps"]
    rows = [
        [
            name,
            f"{made.own_share:.3%}",
            f"{made.own_share + in_kernel:.3%}",
            f"{1e3 * made.warm.cpu_s:.0f} ms",
            f"{made.last.resident_bytes / 1e6:.0f} MB",
            f"{made.last.bpf_bytes / 1e6:.0f} MB",
            f"{(made.last.resident_bytes + made.last.bpf_bytes) / 1e6:.0f} MB",
        ]
        for name, made in runs.items()
    ]
    print_table([*header, "Together"], rows)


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
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        alone = subprocess.check_output(deep_stacks(folder, BASELINE_S), text=True)
        deep = watch(folder / "deep", deep_stacks(folder, SECONDS))
        in_kernel = interrupted_share(deep.output, SECONDS) - interrupted_share(alone, BASELINE_S)

        service: Command = ["/usr/bin/python3", targets.WORKLOADS / "library_tour.py", str(SECONDS)]
        varied = watch(folder / "varied", side_by_side(service, service))
        runs = {"C and Python, 30 frames deep": deep, "Python, ever different stacks": varied}
        print_costs(runs, max(in_kernel, 0))
        print_volumes(runs)
        print_idle(folder / "idle")
