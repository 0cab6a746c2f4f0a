"""What 10,000 parked goroutines or greenlets cost a program that computes, under record --idle."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support import tasks
from support.cli import STACKLINE, stackline_json

from bench.table import print_table

RUNS = 5
SECONDS = 3
PARKED = 10_000


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def measure(command: list[object], count: int, path: Path) -> list[float]:
    """Samples for each second on a CPU, that time as a share of the window, the recorder's CPU
    likewise, the time that the target was stopped or traced, and the tasks that were seen."""
    line = [*map(str, command), "spin", str(count)]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout
        target.stdout.readline()
        options = ["-q", "--idle", "-d", str(SECONDS + 2), "-o", str(path), "-p", str(target.pid)]
        with subprocess.Popen([STACKLINE, "record", *options]) as recorder:
            time.sleep(1)
            start, before = time.monotonic(), (cpu_seconds(target.pid), cpu_seconds(recorder.pid))
            looks = []
            while time.monotonic() < start + SECONDS:
                status = Path(f"/proc/{target.pid}/status").read_text()
                looks.append("TracerPid:\t0\n" not in status or "stop" in status)
                time.sleep(0.01)
            elapsed = time.monotonic() - start
            ran, recorded = (
                cpu_seconds(target.pid) - before[0],
                cpu_seconds(recorder.pid) - before[1],
            )
    window = "--from", "1", "--to", str(1 + SECONDS)
    on_cpu = stackline_json("report", path, "--measure", "cpu", *window)["samples"] / SECONDS
    in_tasks = count and stackline_json("report", path, "--measure", "task", *window)["total_s"]
    shares = [100 * ran / elapsed, 100 * recorded / elapsed, 100 * statistics.mean(looks)]
    return [on_cpu * elapsed / ran, *shares, in_tasks / SECONDS]


def run() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tasks.sl"
        for name, command in ("Go", tasks.goroutines()), ("gevent", tasks.greenlets("gevent")):
            # In turns, so that both meet the same noise.
            runs = [[measure(command, count, path) for count in (0, PARKED)] for _ in range(RUNS)]
            for count, results in zip((0, PARKED), zip(*runs, strict=True), strict=True):
                rate, *shares, seen = map(statistics.median, zip(*results, strict=True))
                percents = [f"{share:.1f}%" for share in shares]
                rows.append([name, f"{count:,}", f"{rate:.0f}", *percents, f"{seen:,.0f}"])
    header = ["Program", "Parked", "Samples for each CPU second", "Its CPU", "The recorder's CPU"]
    print_table([*header, "Stopped or traced", "Tasks seen"], rows)
