"""Workloads that print each stack of their own, and the samples of them at every instruction."""

import itertools
import json
import os
import subprocess

from support.cli import BUILD


def possible_stacks(*command):
    """Each is [(name, line)] from the root on."""
    stacks = json.loads(subprocess.check_output([*command, "truth"], timeout=60))
    return {tuple(map(tuple, s[:size])) for s in stacks for size in range(1, len(s) + 1)}


def take_steps(*command, **variables):
    """[(is whole, stack)]"""
    tool = BUILD / "tests/bin/tool_steps"
    output = subprocess.check_output(
        [tool, *command, "steps"],
        env=os.environ | variables,
        errors="backslashreplace",
        timeout=200,
    )
    steps = []
    for _, result, *frames in (line.split("\t") for line in output.splitlines()):
        parts = (frame.rpartition(":") for frame in frames if frame != "*")
        steps.append((result == "whole", tuple((name, int(line)) for name, _, line in parts)))
    return steps


def gaps(steps):
    """The lengths of the runs of stacks that are not whole."""
    runs = itertools.groupby(is_whole for is_whole, _ in steps)
    return sorted(len(list(run)) for is_whole, run in runs if not is_whole)
