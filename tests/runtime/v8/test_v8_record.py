"""Recordings of JavaScript on each engine. What is asserted holds wherever the samples fall."""

import json
import math
import re
from collections import Counter
from pathlib import Path

import pytest
from support import dumps, nodes, programs, replay
from support.record import function_of, record
from support.scheduling import DEVIATIONS, record_from_midway

pytestmark = pytest.mark.slow

UNNAMED = "[jit code]", "[lost symbol]"


def assert_whole_and_named(run):
    assert replay.is_nearly_complete(run), run.broken_stacks()
    frames = Counter()
    for stack, count in run.stacks("--frames", "all").items():
        for frame in stack:
            frames[frame.startswith(UNNAMED), ".js" in frame or "(node:" in frame] += count
    assert frames[True, False] <= 0.005 * frames[False, True]


@pytest.mark.parametrize("version", [18, 26])
def test_a_frame_that_the_deoptimizer_has_taken_off_the_stack(version):
    inside = "v8::internal::Deoptimizer::DoComputeOutputFrames"
    script = nodes.SOURCES / "deoptimizing.js"
    command = nodes.node(version), "--allow-natives-syntax", script, replay.LIFETIME_S
    run = replay.sampled(
        "-r", 4999, "--", *command, until=lambda run: run.count("turn", inside) > 30
    )
    stacks = ([*map(function_of, stack)] for stack in run.stacks())
    callers = {
        tuple(s[s.index("turn") : s.index(inside)]) for s in stacks if {"turn", inside} < set(s)
    }
    assert {names[:3] for names in callers} <= {
        ("turn", "caller", name) for name in ("victim", "[lost symbol]")
    }
    assert run.count("turn", "caller", "victim", inside)


@pytest.mark.parametrize("attached", [False, True], ids=["launched", "attached"])
def test_a_service_is_whole_and_named(attached):
    def has_enough(run):
        has_all = run.count("handle", "Orders.render", "regular expression")
        return has_all and replay.is_nearly_complete(run, 4000)

    if attached:
        with dumps.running(*nodes.service(20)) as service:
            run = replay.sampled("-r", 3999, "-p", service.pid, until=has_enough)
    else:
        run = replay.sampled("-r", 3999, "--", *nodes.service(24), until=has_enough)
    assert_whole_and_named(run)
    assert run.count("handle", "Orders.render", "Orders.list")


def test_tsc_is_whole_and_named_and_has_the_shares_that_v8_gives_it():
    """Both sample one run. A function's share is of the stacks in which it is the innermost."""
    _, *arguments = programs.tsc(Path.cwd())
    flags = "--cpu-prof", "--cpu-prof-name=theirs.json", "--single-threaded"
    run = record(nodes.node(22), *flags, *arguments, options=["-r", 1999])
    assert_whole_and_named(run)

    profile = json.loads(Path("theirs.json").read_text())
    parents = {child: n for n in profile["nodes"] for child in n.get("children", [])}
    nodes_by_id = {n["id"]: n for n in profile["nodes"]}
    theirs, ours = Counter(), Counter()
    # V8 adds a sample at each deoptimisation. Its ticks are a millisecond apart.
    spaced = zip(profile["samples"], profile["timeDeltas"], strict=True)
    for node in (nodes_by_id[number] for number, gap_us in spaced if gap_us > 500):
        while node and not node["callFrame"]["url"]:
            node = parents.get(node["id"])
        if node and node["callFrame"]["url"].endswith("tsc.js"):
            theirs[node["callFrame"]["functionName"].rpartition(".")[2]] += 1
    for stack, count in run.stacks("--frames", "all").items():
        functions = [frame for frame in stack if re.search(r"\(.*(\.js|node:).*\)$", frame)]
        is_collecting = any("Heap::CollectGarbage" in frame for frame in stack)
        if functions and "tsc.js" in functions[-1] and not is_collecting:
            ours[function_of(functions[-1]).rpartition(".")[2]] += count
    del theirs[""], ours["<anonymous>"]
    assert theirs.total() > 300
    for name in {name for counts in (theirs, ours) for name, _ in counts.most_common(10)}:
        share = (theirs[name] + ours[name]) / (theirs.total() + ours.total())
        error = math.sqrt(share * (1 / theirs.total() + 1 / ours.total()))
        difference = theirs[name] / theirs.total() - ours[name] / ours.total()
        assert abs(difference) < DEVIATIONS * error, name


def test_tsc_is_whole_and_named_when_attached():
    _, *arguments = programs.tsc(Path.cwd())
    run = record_from_midway(nodes.node(26), *arguments, cpu_s=0.2, options=["-r", 3999])
    assert_whole_and_named(run)
    assert run.count("executeCommandLine")


def test_a_stripped_v8_is_whole_at_a_high_rate():
    _, *arguments = programs.tsc(Path.cwd())
    command = *nodes.stripped(18), nodes.node(18), *arguments
    assert_whole_and_named(record(*command, options=["-r", 3999]))
