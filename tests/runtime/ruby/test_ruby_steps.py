"""A sample may fall on any instruction, so this takes one at each, and checks them all."""

import functools
import itertools
import os
import subprocess

import pytest
from support import rubies
from support.cli import BUILD

pytestmark = pytest.mark.slow

# One publishes a frame before it fills it. The tool cannot walk YJIT's native frames.
OLDEST, COMPILED = "2.7.2", f"{rubies.NEWEST}-yjit"
interpreted = pytest.mark.parametrize("version", [OLDEST, rubies.NEWEST])


def take_steps(version, **options):
    target = rubies.command("calls.rb", "steps", version=version)
    command = [BUILD / "tests/bin/tool_steps", *target]
    return subprocess.check_output(command, errors="replace", timeout=200, **options)


@functools.cache
def steps_of(version):
    """[(is whole, [(name, line)])]"""
    steps = []
    for _, result, *frames in (line.split("\t") for line in take_steps(version).splitlines()):
        parts = (frame.rpartition(":") for frame in frames if frame != "*")
        steps.append((result == "whole", [(name, int(line)) for name, _, line in parts]))
    return [step for step in steps if "Process.kill" not in dict(step[1])]


@pytest.mark.parametrize("version", [OLDEST, rubies.NEWEST, COMPILED])
def test_every_instruction_has_a_true_stack(version):
    steps = steps_of(version)
    for is_whole, frames in steps:
        assert rubies.is_possible(frames, version) if frames else not is_whole, frames
    assert {name for _, frames in steps for name, _ in frames} >= {
        *("Cart#initialize", "Cart#<=>", "Cart#method_missing", "block in <class:Cart>"),
        *("block in Cart#left", "rescue in Cart#right", "block in <main>", "Kernel#tap"),
        *("Integer#times", "Enumerable#each_with_index", "Fiber#resume", "Fiber.yield"),
    }


@interpreted
def test_the_innermost_line_is_one_that_runs(version):
    traced = {(rubies.bare(name), line) for *_, (name, line) in rubies.traced_calls(version)}
    stacks = (frames for _, frames in steps_of(version) if frames and frames[-1][1])
    leaves = (rubies.traced_form(frames, version)[-1] for frames in stacks)
    unseen = {(rubies.bare(name), line) for name, line in leaves} - traced
    assert unseen == {("right", line_of("begin"))}  # Ruby passes it on to a rescue.


def line_of(text):
    lines = (rubies.SCRIPTS / "calls.rb").read_text().splitlines()
    return 1 + [line.strip() for line in lines].index(text)


@interpreted
def test_only_a_switch_of_stacks_has_none(version):
    runs = itertools.groupby(is_whole for is_whole, _ in steps_of(version))
    gaps = sorted(len(list(run)) for is_whole, run in runs if not is_whole)
    # The end of a longjmp: for break, twice for throw, and for raise. Into the fiber, and back.
    assert gaps == [2, 2, 2, 2, *[31 if version == OLDEST else 23] * 2]


def test_garbled_memory_is_survived():
    output = take_steps(rubies.DEBIAN, env=os.environ | {"GARBLE": "1"})
    assert min(output.count(text) for text in ("\twhole", "\terror", "[lost]", "Cart#leaf")) > 100
