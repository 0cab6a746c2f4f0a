"""The time that the kernel itself counts for a profiler's BPF programs.

It leaves out the timer's interrupt, and so is much steadier than the gaps that a target sees.
"""

import contextlib
import ctypes
import os
import re
import subprocess
from collections.abc import Callable, Iterator

from bench.targets import Command

BPF_STATS_RUN_TIME = 0
BPF_PROG_TYPE_PERF_EVENT = "7"

# The target's parent is the profiler, and its programs end with it.
THEN_PRINT_DESCRIPTORS = ["sh", "-c", '"$@" && { cat /proc/$PPID/fdinfo/* || true; }', "sh"]


@contextlib.contextmanager
def counting_program_time() -> Iterator[None]:
    counting = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(BPF_STATS_RUN_TIME)
    if counting < 0:
        raise OSError(-counting, "the kernel does not count the time of BPF programs")
    try:
        yield
    finally:
        os.close(counting)


def program_seconds(descriptor_infos: str, type_pattern: str) -> float:
    pattern = rf"prog_type:\s{type_pattern}\n.*?run_time_ns:\s(\d+)"
    return sum(map(int, re.findall(pattern, descriptor_infos, re.DOTALL))) / 1e9


def tick_program_seconds(profile: Callable[[Command], Command], target: Command) -> float:
    """`profile` makes the command line that runs a target under the profiler."""
    with counting_program_time():
        command = profile([*THEN_PRINT_DESCRIPTORS, *target])
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return program_seconds(output, BPF_PROG_TYPE_PERF_EVENT)
