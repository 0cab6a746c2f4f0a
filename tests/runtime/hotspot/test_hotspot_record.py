"""Whole recordings of Java on each engine. What is asserted holds wherever the samples fall."""

import itertools
import json
import math
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import dumps, engines, jvms, replay
from support.cli import samples, stackline
from support.record import record, running
from support.scheduling import DEVIATIONS, record_from_midway

pytestmark = pytest.mark.slow

WITH_REGISTERS = "ptrace", "auto", "pause"
UNNAMED = "[jit code]", "[lost symbol]"


def java_lines(stack):
    frames = (re.fullmatch(r"(\S+) \(\S+\.java(?::(\d+))?\)", frame) for frame in stack)
    return [(frame[1], int(frame[2] or 0)) for frame in frames if frame]


def is_possible(stack):
    """A frame whose name is lost may be anything, and so parts those on its two sides."""
    runs = itertools.groupby(stack, lambda frame: frame == "[lost symbol]")
    return all(jvms.is_possible(java_lines(frames)) for _, frames in runs)


def in_java(run):
    """{stack: samples}, with all of Java's frames."""
    stacks = run.stacks("--frames", "all", "--root", "none").items()
    return {stack: count for stack, count in stacks if java_lines(stack)}


def unnamed_share(run, *options):
    """A JVM's first 0.1 s may have no names, so a short run can go on until that is little."""
    stacks = run.stacks("--frames", "all", *options).items()
    unnamed = sum(count for stack, count in stacks for frame in stack if frame.startswith(UNNAMED))
    return unnamed / max(sum(count * len(java_lines(stack)) for stack, count in stacks), 1)


def assert_whole_and_named(run):
    assert replay.is_nearly_complete(run), run.broken_stacks()
    assert unnamed_share(run) <= 0.005


@pytest.mark.engines("ptrace", version=[25], flag=["-XX:+UseG1GC"])
@pytest.mark.parametrize(
    ("version", "flag"),
    [(21, "-XX:+UseG1GC"), (25, "-XX:+UseG1GC"), (25, "-Xint"), (25, "-XX:+UseZGC")],
)
def test_a_virtual_thread_has_its_frozen_frames(version, flag):
    def has_enough(run):
        return run.count("Calls.turns") > 1000

    run = replay.sampled("--", *jvms.calls(version, flag, way="virtual"), until=has_enough)
    stacks = {stack: count for stack, count in in_java(run).items() if stack[0] != "[stack error]"}
    rooted = Counter()
    for stack, count in stacks.items():
        names = [name for name, _ in java_lines(stack)]
        assert is_possible(stack), stack
        if "Calls.turns" in names:
            assert "jdk.internal.vm.Continuation.enterSpecial" in names, stack
            assert names.count("Calls.workVirtually") == ("[missing frames]" not in stack), stack
            rooted["[missing frames]" not in stack] += count
    assert rooted.total() > 900
    assert rooted[flag != "-XX:+UseZGC"] > 0.5 * rooted.total()


def test_a_loop_counts_for_the_inlined_method_that_has_it():
    """Without -XX:+DebugNonSafepoints, the JVM says nothing of its instructions."""

    def in_inlined_loop(path, _):
        found = (
            sample.frames[-1] for sample in samples(path, "--frames", "managed") if sample.frames
        )
        return Counter((frame.label.split()[0], frame.inlined) for frame in found)

    subprocess.run(
        [jvms.home(8) / "bin/javac", "-d", ".", jvms.SOURCES / "../jit/Chain.java"], check=True
    )
    command = jvms.java(17), "-Xbatch", "-XX:+UseG1GC", "Chain"
    leaves = replay.sampled(
        "--", *command, read=in_inlined_loop, until=lambda found: found["Chain.inner", True] > 200
    )
    assert leaves["Chain.inner", True] > 20 * (
        leaves["Chain.outer", False] + leaves["Chain.main", False]
    )


def test_javac_is_whole_and_named_when_launched():
    """The JVM races the recorder, which must read libjvm before the kernel can walk a frame."""
    run = record(*jvms.javac(8))
    assert replay.is_nearly_complete(run), run.broken_stacks()
    known_s = min(sample.time for sample in samples(run.path) if java_lines(sample.stack))
    assert known_s < run.info["duration_s"] / 2
    assert unnamed_share(run, "--from", known_s) <= 0.005


def test_javac_is_whole_and_named_when_attached():
    run = record_from_midway(*jvms.javac(25), cpu_s=0.5)
    assert_whole_and_named(run)
    assert run.count("com.sun.tools.javac.Main.main")


@pytest.mark.engines("auto", attached=[False])
@pytest.mark.parametrize("attached", [False, True], ids=["launched", "attached"])
def test_a_service_is_whole_and_named(attached):
    def has_enough(run):
        is_long = run.count("Service.answer") > 300 and replay.is_nearly_complete(run, 3000)
        return is_long and unnamed_share(run) <= 0.004

    command = jvms.command(21, "Service")
    if attached:
        with dumps.running(*command) as service:
            run = replay.sampled("-p", service.pid, until=has_enough)
    else:
        run = replay.sampled("--", *command, until=has_enough)
    assert_whole_and_named(run)
    assert run.count("Service.answer", "java.util.zip.Deflater.deflate", "deflate")
    assert any(re.fullmatch(r"pool-\d-thread-\d", s.thread) for s in samples(run.path))


def test_the_top_methods_have_the_shares_that_async_profiler_gives_them():
    """Both sample one run. A method's share is that of the stacks in which it is the innermost."""
    agent = jvms.async_profiler(
        "event=cpu", "interval=1100us", "collapsed", "dot", "ann", "file=theirs.txt"
    )
    run = record(*jvms.javac(21, agent))
    theirs, ours = Counter(), Counter()
    for line in Path("theirs.txt").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        if methods := re.findall(r"([^;]+)_\[[01ij]\]", stack):
            theirs[methods[-1]] += int(count)
    for stack, count in in_java(run).items():
        if not any("Profiler::" in frame or "PerfEvents::" in frame for frame in stack):
            ours[java_lines(stack)[-1][0]] += count
    assert theirs.total() > 500
    for name in {name for counts in (theirs, ours) for name, _ in counts.most_common(10)}:
        share = (theirs[name] + ours[name]) / (theirs.total() + ours.total())
        error = math.sqrt(share * (1 / theirs.total() + 1 / ours.total()))
        assert (
            abs(theirs[name] / theirs.total() - ours[name] / ours.total()) < DEVIATIONS * error
        ), name


@pytest.mark.engines(*WITH_REGISTERS, "seccomp")
def test_a_wait_has_the_programs_own_place_and_a_sleep_is_no_lock():
    engines.need_rights()
    command = jvms.scenes(21, ["plain", "sleep", "monitor", "jni"])
    with running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        truth = json.loads(process.stdout.readline())
        stackline("record", "--idle", "-d", 0.3, "-o", "idle.sl", "-p", dumps.settle(process))
    waits = samples("idle.sl", "--measure", "wall", "--frames", "all")
    for scene, backtrace in truth.items():
        # One that waits for a monitor wakes now and then to try it.
        found = [s for s in waits if s.thread == scene and s.state not in ("running", "runnable")]
        [(state, stack)] = {(s.state, replay.stack_in_sample(s)) for s in found}
        assert stack.lines("java") == jvms.as_ours(backtrace)
        assert state == ("sleeping" if scene == "sleep" else "blocked on a lock")
    places = stackline("report", "idle.sl", "--by", "wait", "--limit", 0).stdout
    assert re.search(r"sleeping .*Scenes\.playOnce \(Scenes\.java:\d+\)", places)
    assert re.search(r"lock .*Scenes\.probe \(Scenes\.java:\d+\)", places)


def test_a_running_thread_is_dumped():
    with subprocess.Popen(jvms.calls(17), stdin=subprocess.PIPE) as process:

        def main_thread():
            threads = dumps.by_name(dumps.dump(process, "--frames", "all"))
            lines = replay.frames_of(threads["main"], "java") if "main" in threads else []
            assert jvms.is_possible(lines)
            return [name for name, _ in lines[:3]] == ["Calls.main", "Calls.work", "Calls.turns"]

        dumps.eventually(main_thread)
