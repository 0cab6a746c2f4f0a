"""Each of the agent's intervals says by itself what the heap holds, and how large the RSS is."""

import subprocess
from pathlib import Path

import pytest
from support.agents import agent
from support.backends import received, server
from support.cli import folded, stackline_json
from support.record import wait_for

pytestmark = pytest.mark.slow

MIB = 1 << 20

# Blocks of this size are certain to be sampled, and weigh what they are.
PROGRAM = """
import sys, threading

def keep():
    global kept
    kept = [b"k" * (32 << 20) for _ in range(2)]

def lend():
    return b"l" * (48 << 20)

def await_line():
    print(flush=True)
    sys.stdin.readline()

worker = threading.Thread(target=keep)
worker.start()
worker.join()
lent = lend()
await_line()
del lent
await_line()
"""


def held(path, measure="live"):
    """MiB by function."""
    stacks = folded(path, "--measure", measure).items()
    return {
        name: round(sum(size for stack, size in stacks if f";{name} (" in ";".join(stack)) / MIB)
        for name in ("keep", "lend")
    }


@pytest.mark.engines("ptrace")
def test_held_blocks_are_carried_from_interval_to_interval():
    Path("job.py").write_text(PROGRAM)

    def files():
        return sorted(Path("history").glob("*.sl"))

    def quiet_interval():
        """One that began after the program's latest step had been recorded."""
        assert made.process.stdout.readline() == "\n"
        wait_for(lambda: files() and held("history") == wanted)
        count = len(files())
        wait_for(lambda: len(files()) >= count + 2)
        return files()[count + 1]

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    options = "--memory", "--dir", "history", "--interval", "300ms"
    with (
        server() as mock,
        agent(*options, "--otlp", mock.url, "--", "/usr/bin/python3", "job.py", **pipes) as made,
    ):
        wanted = {"keep": 64, "lend": 48}
        before = quiet_interval()
        print(file=made.process.stdin, flush=True)
        wanted = {"keep": 64, "lend": 0}
        after = quiet_interval()
        print(file=made.process.stdin, flush=True)
        assert made.process.wait(60) == 0, made.log

    assert held(before) == {"keep": 64, "lend": 48}
    assert held(after) == {"keep": 64, "lend": 0}
    assert held(after, "allocated") == {"keep": 0, "lend": 0}
    assert held("history", "allocated") == held("history", "peak") == {"keep": 64, "lend": 48}

    [process] = stackline_json("info", after)["processes"]
    assert process["peak_rss_bytes"] >= 64 * MIB
    peak = max(p["peak_rss_bytes"] for p in stackline_json("info", "history")["processes"])
    assert 112 * MIB < peak < 144 * MIB

    sent = [each for each in received("otlp", mock) if "keep" in each.stack]
    assert round(sum(each.value for each in sent if each.type == "alloc_space/bytes") / MIB) == 64
    assert [round(each.value / MIB) for each in sent if each.type == "inuse_space/bytes"].count(
        64
    ) > 3
