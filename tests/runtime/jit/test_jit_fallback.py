"""Names from files that may be stale or on another clock, and the advice when there are none."""

import os
import time
from pathlib import Path

import pytest
from support import jvms, needs
from support.cli import STACKLINE, samples
from support.record import WORKLOADS, Recorded, compile_c, record, running
from support.replay import LIFETIME_S, sampled
from support.symbols import run

pytestmark = pytest.mark.slow


def notes(recorded):
    for process in recorded.info["processes"]:
        Path(f"/tmp/perf-{process['pid']}.map").unlink(missing_ok=True)
    return "\n".join(recorded.info["warnings"])


def reuse_code(how, launcher=()):
    def until(so_far):
        if so_far.count("run_first") > 300:
            Path("next").touch()
        return so_far.count("run_second") > 1500

    program = compile_c("jit/reusing_jit.c", "-fno-omit-frame-pointer")
    return sampled("--", *launcher, program, how, until=until)


def assert_never_mixed_up(recorded):
    assert recorded.count("run_first", "first") > 0
    assert recorded.count("run_first", "second") == recorded.count("run_second", "first") == 0


def in_time_namespace(offset):
    needs.root()
    if not Path("/proc/self/ns/time").exists():
        needs.lack("the kernel has no time namespaces")
    return [needs.tool("unshare"), "--time", "--fork", f"--monotonic={offset}"]


@pytest.mark.parametrize("offset", [864000, -20])
def test_a_dump_from_a_time_namespace_names_each_sample(offset):
    recorded = reuse_code("dump", in_time_namespace(offset))
    assert_never_mixed_up(recorded)
    assert recorded.count("[jit code]") == 0


@pytest.mark.parametrize("engine", ["bpf", "perf", "ptrace"])
def test_a_recorder_in_a_time_namespace_keeps_its_samples_times(engine):
    program = compile_c("jit/tiny_jit.c", "-fno-omit-frame-pointer")
    line = STACKLINE, "record", "--engine", engine, "-o", "test.sl", "--", program, "map"
    run(*in_time_namespace(864000), *line)
    recorded = Recorded("test.sl")
    notes(recorded)
    times = [sample.time for sample in samples("test.sl")]
    assert min(times) + 0.1 < max(times) <= recorded.info["duration_s"] + 0.01
    assert recorded.count("generated_loop") > 0.5 * len(times)


def test_code_that_was_replaced_in_silence_loses_its_name():
    recorded = reuse_code("silent")
    assert_never_mixed_up(recorded)
    assert "may be older than the code" in notes(recorded)


def test_code_that_was_announced_anew_gets_the_new_name():
    recorded = reuse_code("map")
    assert_never_mixed_up(recorded)
    assert recorded.count("run_second", "second") > 0
    assert "may be older" not in notes(recorded)


@pytest.fixture
def java():
    home = jvms.home(17)
    run(home / "bin/javac", "-d", ".", WORKLOADS / "jit/Phases.java")
    flags = "-Xbatch", "-XX:-Inline", "-XX:+PreserveFramePointer"
    with running(home / "bin/java", *flags, "Phases", stdin=-1, stdout=-1) as process:
        process.stdout.readline()
        process.write_map = lambda: run(home / "bin/jcmd", str(process.pid), "Compiler.perfmap")
        yield process


WORK = "long Phases.work(int)"


def test_a_jvms_map_from_before_the_recording_names_nothing(java):
    java.write_map()
    time.sleep(0.4)  # A map holds for 0.3 s without a check.
    line = "--engine", "perf", "-p", java.pid
    recorded = sampled(*line, until=lambda so_far: so_far.count("[jit code]") > 100)
    assert recorded.count(WORK) == 0
    said = notes(recorded)
    assert "Java frames are named only from a perf map" in said
    assert "may be older than the code" in said
    assert "jcmd PID Compiler.perfmap" in said


def test_a_jvms_map_from_the_recording_names_the_samples_on_both_sides(java):
    def until(so_far):
        if not Path(f"/tmp/perf-{java.pid}.map").exists():
            java.write_map()
        return so_far.count(WORK) > 2500

    recorded = sampled("--engine", "perf", "-p", java.pid, until=until)
    assert recorded.count(WORK) > 20 * recorded.count("JavaMain", "[jit code]", "[jit code]")
    assert "no names" not in notes(recorded)


def advice_for(name, *arguments, text="", **variables):
    """For a program of that name, which holds `text` and runs generated code without names."""
    Path("text.c").write_text(f'const char text[] = "{text}";')
    program = compile_c("jit/tiny_jit.c", "text.c", "-fno-omit-frame-pointer", output=name)
    line = "--", program, "none", LIFETIME_S, *arguments

    def until(so_far):
        return so_far.count("[jit code]") > 20

    return notes(sampled(*line, until=until, terminate=True, env={**os.environ, **variables}))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("deno", "", "--v8-flags=--perf-basic-prof"),
        ("bun", "useJITDump", "BUN_JSC_useJITDump=1"),
        ("bun", "", "BUN_JSC_logJITCodeForPerf=1"),
        ("libdnnl.so.2", "DNNL_JIT_PROFILE", "set DNNL_JIT_PROFILE=2"),
        ("node_exporter", "", "make its runtime write a perf map"),
    ],
)
def test_advice_follows_the_runtime_and_its_version(name, text, expected):
    assert expected in advice_for(name, text=text).splitlines()[0]


def test_advice_leaves_out_what_is_set():
    said = advice_for("node", "--perf_prof")
    assert "--perf" not in said
    assert "--interpreted-frames-native-stack" in said
    said = advice_for("node", NODE_OPTIONS="--interpreted-frames-native-stack")
    assert "--perf-basic-prof" in said
    assert "--interpreted-frames-native-stack" not in said


@pytest.mark.parametrize(
    ("version", "engine", "expected"),
    [(11, "perf", "perf-map-agent"), (17, "perf", "+DumpPerfMapAtExit"), (17, "bpf", None)],
)
def test_advice_for_a_jvm(version, engine, expected):
    run(jvms.home(version) / "bin/javac", "-d", ".", WORKLOADS / "jit/Phases.java")
    line = "--engine", engine, "--", jvms.java(version), "Phases"
    said = notes(sampled(*line, until=lambda so_far: so_far.info["samples"] > 300))
    assert expected in said if expected else "perf" not in said
    assert ("DumpPerfMapAtExit" in said) == (expected == "+DumpPerfMapAtExit")


def test_node_under_the_perf_engine_is_named_in_a_time_namespace():
    node = needs.node(), "--perf-prof", "--single-threaded", WORKLOADS / "jit/chain.js"
    recorded = record(*in_time_namespace(864000), *node, options=["--engine", "perf"])
    stacks = recorded.stacks().items()
    named = sum(count for stack, count in stacks if "chain.js" in stack[-1])
    assert named > 20 * recorded.count("[jit code]")
    assert "JavaScript frames are named only from a perf map" in notes(recorded)


PHP = "function spin() { $x = 0; for ($i = 0; $i < 2e8; $i++) $x ^= $i; return $x; } spin();"


def test_the_advice_for_php_gives_names():
    Path("spin.php").write_text(f"<?php {PHP}")
    php = needs.tool("php"), "-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"
    php += "-dopcache.jit=function", "-dopcache.jit_buffer_size=8M"
    assert "no names" not in notes(record(*php, "spin.php"))  # Its own frames are walked.
    perf = ["--engine", "perf"]
    setting = notes(record(*php, "spin.php", options=perf)).partition("run php with ")[2].split()
    recorded = record(*php, *setting, "spin.php", options=perf)
    assert "no names" not in notes(recorded)
    assert recorded.count("JIT$spin") > 0
