"""Runs the built program."""

import functools
import json
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from support import engines

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STACKLINE_BUILD") or ROOT / "build")
STACKLINE = BUILD / "stackline"
COMMANDS = re.findall(r"&(\w+)_command,", (ROOT / "src/cli/commands.c").read_text())


def stackline(*arguments, status=0, timeout=120, text=True, **options):
    """The finished process. Its exit status must be `status`, unless that is None."""
    command = engines.in_current_way([STACKLINE, *arguments], STACKLINE)
    result = subprocess.run(command, capture_output=True, text=text, timeout=timeout, **options)
    assert status is None or result.returncode == status, result.stderr
    return result


def stackline_json(*arguments):
    return json.loads(stackline(*arguments, "--json").stdout)


def folded(path, *options):
    """{(root, ..., leaf): samples}, or microseconds for any measure but cpu."""
    stacks = {}
    for line in stackline("export", path, "-f", "folded", *options).stdout.split("\n")[:-1]:
        stack, _, count = line.rpartition(" ")
        frames = tuple(stack.split(";"))
        assert frames not in stacks
        stacks[frames] = int(count)
    return stacks


class SampleFrame(NamedTuple):
    label: str
    kind: str
    module: str = ""
    source: str = ""  # file:line
    inlined: bool = False


SAMPLE_FIELD = re.compile(r'(\w+)=(?:"([^"]*)"|(\S+))')
SAMPLE_TYPES = dict.fromkeys(["pid", "inner_pid", "tid", "inner_tid", "cpu"], int)
SAMPLE_TYPES |= {"time": float, "weight": float}
SAMPLE_TYPES["waker"] = lambda text: int(text) if text.isdigit() else text
ABSENT = dict.fromkeys([*SAMPLE_TYPES, "reason", "place", "gil", "thread_state", "pthread_id"])


@functools.lru_cache(4096)
def parse_frames(text):
    cells = [line.split("\t")[1:] for line in reversed(text.split("\n")) if line]
    frames = tuple(SampleFrame(*row[:4], inlined=row[4:] == ["inlined"]) for row in cells)
    return frames, tuple(frame.label for frame in frames)


def parse_sample(text):
    head, _, body = text.partition("\n")
    fields = ABSENT.copy()
    for key, quoted, bare in SAMPLE_FIELD.findall(head):
        fields[key] = SAMPLE_TYPES.get(key, str)(quoted or bare)
    frames, stack = parse_frames(body)
    return SimpleNamespace(**fields, frames=list(frames), stack=stack)


def samples(path, *options):
    """Each has the keys of its first line as attributes, None where the line lacks one.

    `time` and `weight` are in seconds. `waker` is a tid, "interrupt" or "outside".
    `frames` are SampleFrames and `stack` their labels, both root first as in folded().
    """
    text = stackline("export", path, "-f", "samples", *options).stdout
    return [parse_sample(sample) for sample in text.split("\n\n")[:-1]]
