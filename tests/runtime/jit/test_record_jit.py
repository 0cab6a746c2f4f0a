"""Whole runs of real JITs."""

import os
import re
from pathlib import Path

import pytest
from support import needs
from support.record import WORKLOADS, compile_c, record
from support.replay import sampled
from support.symbols import run

pytestmark = pytest.mark.slow

SOURCES = WORKLOADS / "jit"
JAVA_MAP = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
# These compile in the program's own time, so that no share depends on when a compiler gets a CPU.
NODE_IN_STEP, JAVA_IN_STEP = "--single-threaded", "-Xbatch"


def record_jit(*command, **options):
    return without_maps(record(*command, **options))


def without_maps(recorded):
    for process in recorded.info["processes"]:
        Path(f"/tmp/perf-{process['pid']}.map").unlink(missing_ok=True)
    return recorded


def share(recorded, pattern):
    """Of the samples whose stack, joined with semicolons, matches."""
    stacks = recorded.stacks().items()
    matching = sum(count for stack, count in stacks if re.search(pattern, ";".join(stack)))
    return matching / recorded.info["samples"]


def assert_chain(recorded, spelling, at_least):
    whole = ";".join(spelling.format(name) for name in ("outer", "middle", "inner"))
    assert share(recorded, whole) > at_least
    assert share(recorded, whole) > 0.95 * share(recorded, spelling.format("inner"))
    assert recorded.complete_share > 0.97, recorded.broken_stacks()


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof", "--no-perf-prof"])
def test_node_is_walked_whether_or_not_it_writes_a_map(flag):
    recorded = record_jit(needs.node(), NODE_IN_STEP, flag, SOURCES / "chain.js")
    assert_chain(recorded, r"{} \([^;]*chain\.js[^;]*\)", 0.5)
    assert share(recorded, r"\[jit code\]") < 0.005
    assert "--perf-basic-prof" not in recorded.stderr


def java(*flags, launcher=(), **options):
    """With the one engine that does not walk it."""
    run(needs.tool("javac"), "-d", ".", SOURCES / "Chain.java")
    command = needs.tool("java"), JAVA_IN_STEP, "-XX:-Inline", *flags, "Chain"
    line = "--engine", "perf", "--", *launcher, *command
    return without_maps(sampled(*line, until=lambda so_far: so_far.count("JavaMain"), **options))


def test_a_map_that_java_writes_at_exit_names_earlier_samples():
    """In a container, whose /tmp goes away with it."""
    script = 'mount -t tmpfs none /tmp && cp Chain.class /tmp && cd /tmp && exec "$@"'
    container = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", script, "sh"]
    environment = {**os.environ, "JAVA_TOOL_OPTIONS": "-XX:+PreserveFramePointer"}
    recorded = java(*JAVA_MAP, launcher=container, env=environment)
    assert share(recorded, r"JavaMain;.*Chain.inner\(long\)") > 0.5
    assert share(recorded, r"Chain.outer\(long\);long Chain.middle\(long\);long Chain.inner") > 0.2
    assert share(recorded, r"Chain.(main|outer)[^;]*;long Chain.inner") < 0.01
    assert recorded.complete_share > 0.97, recorded.broken_stacks()
    assert "run java with" not in recorded.stderr


@pytest.mark.engines("perf", only=True)
def test_java_without_frame_pointers_skips_no_frame_silently():
    recorded = java(*JAVA_MAP)
    inner = share(recorded, r"Chain.inner")
    assert inner > 0.5
    assert share(recorded, r"JavaMain;.*Chain.outer[^;]*;[^;]*middle[^;]*;[^;]*inner") > 0.8 * inner
    assert share(recorded, r"Chain.(main|outer)[^;]*;long Chain.inner") == 0
    assert "DumpPerfMapAtExit" not in recorded.stderr


def julia(**variables):
    program = needs.conda("julia", "julia=1.12.5") / "bin/julia"
    environment = {**os.environ, "JITDUMPDIR": str(Path.cwd()), **variables}
    return record_jit(program, "--startup-file=no", SOURCES / "chain.jl", env=environment)


def test_julia_functions_have_names():
    assert_chain(julia(ENABLE_JITPROFILING="1"), r"julia_{}_\d+", 0.1)


def test_plain_julia_is_told_its_variable():
    assert "ENABLE_JITPROFILING=1" in julia().stderr


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_garbage_in_a_jit_file_is_named_and_costs_nothing_else(kind):
    recorded = record_jit(compile_c("jit/tiny_jit.c", "-fno-omit-frame-pointer"), kind)
    assert share(recorded, "_start;.*;main;generated_loop") > 0.8
    assert f"{recorded.stdout.strip()} is corrupt" in recorded.stderr
