"""Runtimes that are recognised by what their files hold, and named, but not walked."""

import re
import shutil
import subprocess

import pytest
from support import dumps, needs, replay
from support.cli import stackline, stackline_json
from support.record import running

pytestmark = pytest.mark.slow

LUA = "-e", "local start = os.time() while os.time() - start < 150 do end"
PYTHON = "-c", "import time\nend = time.time() + 150\nwhile time.time() < end: pass"


def luajit():
    return (
        needs.conda("jit-libraries", "onednn", "pcre2", "luajit-openresty", "libffi") / "bin/luajit"
    )


@pytest.mark.parametrize(
    ("program", "name", "arguments"),
    [
        ("lua5.1", "Lua", LUA),
        ("lua5.4", "Lua", LUA),
        ("luajit", "LuaJIT", LUA),
        ("pypy3", "PyPy", PYTHON),
    ],
)
def test_it_has_native_frames_and_a_line_that_says_so(program, name, arguments):
    path = luajit() if program == "luajit" else needs.tool(program)
    flag = "--version" if name == "PyPy" else "-v"
    banner = subprocess.run(
        [path, flag], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    title = f"{name.lower()} " + re.search(rf"{name} (\d\S+)", banner.stdout)[1]
    reason = f"stackline does not walk {name}"
    if name == "Lua":
        path = shutil.copy(path, "./app")

    def has_enough(run):
        is_past_jit = name == "Lua" or run.count("__libc_start_main", "[jit code]")
        return run.info["samples"] > 50 and is_past_jit

    with running(path, *arguments) as process:
        dumps.eventually(lambda: title in stackline("doctor", "-p", process.pid).stdout)
        assert stackline_json("doctor", "-p", process.pid)["process"]["runtime_problem"] == reason
        run = replay.sampled("-p", process.pid, until=has_enough)
    assert any(len(stack) > 2 for stack in run.stacks("--root", "none"))
    assert [process["runtime"] for process in run.info["processes"]] == [title]
    assert f"only native frames are shown: {reason}" in " ".join(run.stderr.split())
