"""A sample may fall on any instruction, so this takes one at each, and checks them all."""

import itertools
import os
import subprocess

import pytest
from support import rubies
from support.cli import BUILD

pytestmark = pytest.mark.slow


def take_steps(**options):
    command = [BUILD / "tests/bin/tool_ruby_steps", *rubies.command("calls.rb", "steps")]
    return subprocess.check_output(command, errors="replace", timeout=200, **options)


@pytest.fixture(scope="module")
def steps():
    """[(is whole, [(name, line)])]"""
    steps = []
    for _, result, *frames in (line.split("\t") for line in take_steps().splitlines()):
        parts = (frame.rpartition(":") for frame in frames if frame != "*")
        steps.append((result == "whole", [(name, int(line)) for name, _, line in parts]))
    return [step for step in steps if "Process.kill" not in dict(step[1])]


def test_every_instruction_has_a_true_stack(steps):
    for is_whole, frames in steps:
        assert rubies.is_possible(frames) if frames else not is_whole, frames


def test_the_innermost_line_is_one_that_runs(steps):
    traced = {stack[-1] for stack in rubies.traced_calls()}
    leaves = {rubies.as_backtrace(frames)[-1] for _, frames in steps if frames}
    assert leaves - traced == {("right", line_of("begin"))}  # Ruby passes it on to a rescue.


def line_of(text):
    lines = (rubies.SCRIPTS / "calls.rb").read_text().splitlines()
    return 1 + [line.strip() for line in lines].index(text)


def test_every_call_is_seen(steps):
    seen = {name for is_whole, frames in steps if is_whole for name, _ in frames}
    assert seen >= {
        *("Cart#initialize", "Cart#<=>", "Cart#method_missing", "block in <class:Cart>"),
        *("block in Cart#left", "rescue in Cart#right", "block in <main>", "Kernel#tap"),
        *("Integer#times", "Enumerable#each_with_index", "Fiber#resume", "Fiber.yield"),
    }


def test_only_a_switch_of_stacks_has_none(steps):
    runs = itertools.groupby(is_whole for is_whole, _ in steps)
    gaps = sorted(len(list(run)) for is_whole, run in runs if not is_whole)
    # The end of a longjmp: for break, twice for throw, and for raise. Into the fiber, and back.
    assert gaps == [2, 2, 2, 2, 21, 21]


def test_garbled_memory_is_survived():
    output = take_steps(env=os.environ | {"GARBLE": "1"})
    assert min(output.count(text) for text in ("\twhole", "\terror", "[lost]", "Cart#leaf")) > 100
