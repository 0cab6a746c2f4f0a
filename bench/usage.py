"""What a profiler takes for itself, without the command that it runs."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support.listing import descriptor_infos

from bench.targets import Command, process_cpu_seconds

POLL_S = 0.005


@dataclass
class Usage:
    wall_s: float
    cpu_s: float
    peak_bytes: int  # Resident, and in BPF maps. Pages that are both count twice.
    output: str


def resident_peak(pid: int) -> int:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def map_bytes(pid: int) -> int:
    sizes = {}
    for text in descriptor_infos(pid):
        if found := re.search(r"memlock:\s*(\d+)\nmap_id:\s*(\d+)", text):
            sizes[found[2]] = int(found[1])
    return sum(sizes.values())


def measure(command: Command, watch_memory: bool = False) -> Usage:
    """Watching the memory takes time of its own, so time a command in another run."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        resident = maps = 0
        waiting = os.WEXITED | os.WNOWAIT | (os.WNOHANG if watch_memory else 0)
        while not os.waitid(os.P_PID, process.pid, waiting):
            with contextlib.suppress(OSError):
                resident = max(resident, resident_peak(process.pid))
                maps = max(maps, map_bytes(process.pid))
            time.sleep(POLL_S)
        wall_s = time.perf_counter() - start
        cpu_s = process_cpu_seconds(process.pid)
        log.seek(0)
        if process.wait():
            raise RuntimeError(f"{command[0]} failed: {log.read()}")
        return Usage(wall_s, cpu_s, resident + maps, log.read())
