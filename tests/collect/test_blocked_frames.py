"""The stacks of blocked threads, of which the kernel tells the stack pointer but not rbp."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support import gdb, pythons
from support.cli import samples
from support.dumps import by_name, dump, eventually, names, running, settle
from support.readers import go
from support.record import WORKLOADS, compile_c
from support.replay import sampled

OF_VARIABLE_SIZE = {"after_alloca", "maybe_alloca"}
FLAGS = "-fno-omit-frame-pointer", "-fstack-clash-protection"


def gdb_stacks(process):
    """{tid: names}, innermost first."""
    decoration = r"\.cold$| ?\[cold\]|\(.*|\.\w+\.\d+$"
    return {
        tid: [re.sub(decoration, "", frame.name) for frame in frames if not frame.inlined]
        for tid, frames in gdb.backtraces(process).items()
    }


def unpaused(process):
    return dump(process, "--nonblocking", "--frames", "all")


def real_frames(thread):
    frames = (f for f in thread["frames"] if f["kind"] == "native" and not f["inlined"])
    return [frame["name"] for frame in frames if frame["name"] != "[stack error]"]


def among(stack, wanted):
    """The C library's functions have aliases, and gdb prefers others."""
    return [name if name in wanted else None for name in stack]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_each_shape_of_frame_agrees_with_gdb(compiler, level):
    with running(compile_c("blocked_frames.cc", level, *FLAGS, compiler=compiler)) as process:
        settle(process)
        threads = by_name(unpaused(process))
        truth = gdb_stacks(process)
    assert len(threads) == 13
    own = {*threads, "main", "start", "on_signal", "block_with"}
    for name, thread in threads.items():
        found, expected = among(real_frames(thread), own), among(truth[thread["os_thread_id"]], own)
        if thread["stack_problem"]:
            assert name in OF_VARIABLE_SIZE, thread
            assert found == expected[: expected.index(name) + 1]
        else:
            assert found == expected
    assert threads["after_alloca"]["stack_problem"]


@pytest.mark.engines("perf", only=True)
def test_polled_waits():
    program = compile_c("blocked_frames.cc", *FLAGS, compiler="g++")

    def whole(path, _):
        waits = [s for s in samples(path, "--measure", "wall") if s.status == "complete"]
        stacks = [s.stack for s in waits if "start" in s.stack and s.stack[-1] == "syscall"]
        return {stack[stack.index("start") + 1] for stack in stacks}

    shapes = {"plain", "large", "cases", "split_off", "catcher", "signalled"}
    found = sampled("--idle", "--", program, read=whole, until=shapes.issubset, terminate=True)
    assert "after_alloca" not in found


@pytest.mark.slow
def test_go():
    environment = os.environ | {"CGO_ENABLED": "1", "GOTOOLCHAIN": "local", "CC": "gcc"}
    command = [go(), "build", "-buildvcs=false", "-o", Path("blocked").resolve()]
    subprocess.run(command, cwd=WORKLOADS / "blocked_go", env=environment, check=True, timeout=300)

    def all_arrived():
        stacks = [names(thread) for thread in unpaused(process) if not thread["stack_problem"]]
        in_c = [stack for stack in stacks if "in_c" in stack]
        return in_c and any("main.inKernel" in stack for stack in stacks) and in_c[0]

    with running("./blocked") as process:
        stack = eventually(all_arrived, 20)
    assert stack[stack.index("runtime.asmcgocall") :] == [
        "runtime.asmcgocall",
        "runtime.cgocall",
        "main._Cfunc_in_c",
        "main.throughC",
        "runtime.goexit",
    ]


SLEEPERS = """
import select, signal, sys, threading, time
lock = threading.Lock()
lock.acquire()
for block in (lambda: time.sleep(120), lock.acquire, lambda: select.select([], [], [], 120),
              lambda: sorted([1], key=lambda _: signal.pause())):
    threading.Thread(target=block, daemon=True).start()
print("{}", flush=True)
sys.stdin.read()
"""


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.13", "3.15"])  # The last has frame pointers.
def test_python_agrees_with_gdb(version):
    with running(pythons.python(version), "-c", SLEEPERS) as process:
        settle(process)
        threads = unpaused(process)
        truth = gdb_stacks(process)
    assert len(threads) == 5
    for thread in threads:
        found, expected = real_frames(thread), truth[thread["os_thread_id"]]
        own = {name for name in expected if "Py" in name}
        assert (thread["stack_problem"], among(found, own)) == (None, among(expected, own))
