"""Builds, seeds and runs the libFuzzer targets of this folder."""

import os
import subprocess
from pathlib import Path

from support import sanitized

from fuzz import seeds

NAMES = sorted(path.stem.removeprefix("fuzz_") for path in Path(__file__).parent.glob("fuzz_*.c"))

# The targets' own output is discarded; libFuzzer and the sanitizers keep theirs.
FLAGS = ["-close_fd_mask=3", "-rss_limit_mb=2560", "-print_final_stats=1"]


def build(name):
    return sanitized.build(f"fuzz_{name}") / f"tests/fuzz/fuzz_{name}"


def write_seeds(name, program, folder):
    """`folder` is inside the one in which the program will run."""
    folder.mkdir(parents=True, exist_ok=True)
    seeds.furnish(folder.parent)
    subprocess.run([program, "--write-seeds", folder], check=True, timeout=60)
    for number, seed in enumerate(seeds.make(name)):
        (folder / f"made-{number}").write_bytes(seed)
    return sorted(folder.iterdir())


def run(program, folder, *arguments, **options):
    """Runs it in `folder`, where it leaves any input that fails."""
    environment = {"PATH": os.environ["PATH"], "HOME": ".", "UBSAN_OPTIONS": "print_stacktrace=1"}
    line = ["setarch", "--addr-no-randomize", program, *FLAGS, *arguments]
    return subprocess.run(line, cwd=folder, env=environment, **options)
