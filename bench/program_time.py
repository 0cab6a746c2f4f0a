"""The time that the kernel itself counts for a profiler's BPF programs.

It leaves out the timer's interrupt, and so is much steadier than the gaps that a target sees.
"""

import ctypes
import os
import re
import subprocess
from collections.abc import Callable

from bench.targets import Command

BPF_STATS_RUN_TIME = 0

# The target's parent is the profiler, and its programs end with it.
THEN_PRINT_DESCRIPTORS = ["sh", "-c", '"$@" && { cat /proc/$PPID/fdinfo/* || true; }', "sh"]


def tick_program_seconds(profile: Callable[[Command], Command], target: Command) -> float:
    """`profile` makes the command line that runs a target under the profiler."""
    # The kernel counts for as long as this is open.
    counting = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(BPF_STATS_RUN_TIME)
    if counting < 0:
        raise OSError(-counting, "the kernel does not count the time of BPF programs")
    try:
        command = profile([*THEN_PRINT_DESCRIPTORS, *target])
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    finally:
        os.close(counting)
    # There are two if a runtime's walker has been loaded late.
    times_ns = re.findall(r"prog_type:\s7\n.*?run_time_ns:\s(\d+)", output, re.DOTALL)
    return sum(map(int, times_ns)) / 1e9
