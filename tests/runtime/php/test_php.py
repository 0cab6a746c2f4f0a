"""What the shared suite does not show of PHP."""

import itertools
import runpy

import pytest
from support import known_calls, replay
from support.cli import ROOT, samples
from support.runtimes import php

pytestmark = pytest.mark.slow

CALLS = php.SCRIPTS / "calls.php"


@pytest.mark.parametrize("version", [*php.RELEASES, php.DEBIAN])
def test_the_offsets_are_those_of_the_headers(version):
    offsets = runpy.run_path(ROOT / "src/runtime/php/php_offsets.py")
    prefix = (
        php.from_debian(f"php{php.DEBIAN}-dev") if version == php.DEBIAN else php.prefix(version)
    )
    headers = next(prefix.glob("include/php/**/Zend")).parent
    for flags in [], ["-DZTS", "-DPTHREADS"]:
        assert offsets["row"](headers, *flags) in offsets["TABLE"].read_text()


def own_part(stack):
    """Without a built-in function at its end. A frame that throws is at no line."""
    return stack[:-1] if stack and not stack[-1][1] else stack


def test_every_instruction_has_a_true_stack():
    command = php.prefix("8.5") / "bin/php", "-n", CALLS
    possible, steps = known_calls.possible_stacks(*command), known_calls.take_steps(*command)
    # The tool knows no fiber's root. A switch of fibers has no frames.
    in_fiber = {stack for _, stack in steps if ("Fiber::resume", 0) in stack}
    others = [(is_whole, s) for is_whole, s in steps if s and "pause" not in dict(s)]
    assert all(is_whole for is_whole, _ in others)
    seen = {s for _, s in others} | in_fiber
    assert {s for s in seen if own_part(s) not in possible} == set()
    assert {s for s in possible - seen if "turns" in dict(s)} == set()
    # A generator is resumed eight times, and has no frames until it is linked to its caller.
    before_fiber = [*itertools.takewhile(lambda step: step[1] not in in_fiber, steps)]
    assert known_calls.gaps(before_fiber) == [3] * 4 + [5] * 4


@pytest.mark.parametrize("jit", ["function", "tracing"])
def test_the_jit_changes_no_stack(jit):
    command = php.prefix("8.5") / "bin/php", "-n", *php.opcache("8.5", jit), CALLS
    possible = known_calls.possible_stacks(*command)

    def has_enough(run):
        return run.count("main", "turn", "[compiled code]", options=["--frames", "all"]) > 2000

    run = replay.sampled("-r", 9999, "--", *command, "loop", until=has_enough, terminate=True)
    stacks = map(replay.stack_in_sample, samples(run.path, "--frames", "all", "--root", "none"))
    seen = {tuple(s.lines("php")) for s in stacks if s.is_whole and "turn" in s.names}
    assert {s for s in seen if own_part(s) not in possible} == set()
