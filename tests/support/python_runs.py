"""Records a Python program, and reads the samples back."""

import functools
import itertools
import os
import re
from pathlib import Path
from typing import NamedTuple

from support.cli import stackline
from support.record import Recorded
from support.replay import sampled


class PythonFrame(NamedTuple):
    name: str
    short_file: str
    line: int


@functools.cache
def parse_frame(text):
    """The frame's name, and the PythonFrame if it is one."""
    label, kind, *_ = text.strip().split("\t")
    match = re.fullmatch(r"(.*) \((.*?)(?::(\d+))?\)", label)
    if kind != "python":
        return label, None
    frame = (
        PythonFrame(match[1], match[2], int(match[3] or 0)) if match else PythonFrame(label, "", 0)
    )
    return frame.name, frame


class Sample:
    """Frames are from the root on."""

    def __init__(self, text):
        head, *lines = text.split("\n")
        fields = {key: value.strip('"') for key, value in re.findall(r'(\w+)=("[^"]*"|\S+)', head)}
        self.text = text
        self.pid, self.tid = int(fields["pid"]), int(fields["tid"])
        self.thread, self.status = fields["thread"], fields["status"]
        self.gil, self.place = fields.get("gil"), fields.get("place")
        frames = [parse_frame(line) for line in reversed(lines)]
        self.names = [name for name, _ in frames]
        self.python = [frame for _, frame in frames if frame]
        self.python_names = [frame.name for frame in self.python]

    def __repr__(self):
        return self.text

    def has_in_order(self, *names):
        rest = iter(self.names)
        return all(name in rest for name in names)


class Run(Recorded):
    @functools.cached_property
    def samples(self):
        text = stackline("export", self.path, "-f", "samples", "-o", "-").stdout
        return [Sample(block) for block in text.split("\n\n")[:-1]]

    def under(self, *names):
        return [sample for sample in self.samples if sample.has_in_order(*names)]


def sample_python(*command, until, rate=999, folder=".", terminate=True):
    """Records until `until` is true of the Run, as sampled() does."""
    options = {"cwd": folder, "env": os.environ | {"LC_ALL": "C.UTF-8"}, "terminate": terminate}
    line = "-r", rate, "--", *command
    return sampled(*line, until=until, read=Run, output=Path(folder, "test.sl"), **options)


@functools.cache
def possible_calls():
    calls = {("<module>", "turns"), ("turns", "shared")}
    for chain in "abcd":
        links = ["turns", *(f"{chain}_{level}" for level in range(30))]
        calls |= set(itertools.pairwise(links))
    for side in ("left", "right"):
        calls |= {("turns", side), (side, "shared"), ("shared", f"for_{side}")}
    return calls
