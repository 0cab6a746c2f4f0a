"""Debian's Ruby, and what its own backtraces allow."""

import functools
import json
import re
import subprocess

from support import needs
from support.record import WORKLOADS

SCRIPTS = WORKLOADS / "ruby"


def command(script, *arguments):
    return [needs.tool("/usr/bin/ruby"), "--disable-gems", "-Eutf-8", SCRIPTS / script, *arguments]


def bare(name):
    """Without the class, which the backtraces of Ruby 3.1 lack."""
    return re.sub(r"(^| )[A-Z#]\S*[#.](?=\S+$)", r"\1", name)


def as_backtrace(frames):
    """[(name, line)] from the root on. Ruby gives a C method the line of its caller."""
    line = 0
    return [(bare(name), line := own_line or line) for name, own_line in frames]


@functools.cache
def traced_calls():
    stacks = json.loads(subprocess.check_output(command("calls.rb", "truth"), timeout=60))
    return [[tuple(frame) for frame in stack] for stack in stacks]


@functools.cache
def possible_calls():
    return {(*stack[:-1], stack[-1][0]) for stack in traced_calls()}


def is_possible(frames):
    """Whether a turn of calls.rb ever has these callers, at these lines, and this leaf."""
    *callers, (leaf, _) = as_backtrace(frames)
    return (*callers, leaf) in possible_calls()
