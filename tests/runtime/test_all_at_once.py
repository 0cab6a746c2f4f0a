"""Every language in one recording: of a shell script, and of the whole system in a QEMU guest."""

import re
import shlex
from pathlib import Path

import pytest
from support import needs, programs, replay, runtimes
from support.cli import samples, stackline_json
from support.go import go_labels
from support.guest import KERNELS, files_used_by, run_in_guest

pytestmark = pytest.mark.slow

ALL = runtimes.described()
KINDS = {runtime.kind for runtime in ALL}
VERIFIER_LIMIT = 1_000_000
DEPTH = 30


def spin(runtime, seconds):
    return [*map(str, runtime.command(runtime.newest, "spin", str(DEPTH), str(seconds)))]


def kinds_in(path, _=None):
    """Those that have a whole stack with all the workload's levels."""
    kinds = set()
    for sample in samples(path, "--frames", "managed"):
        levels = [frame.kind for frame in sample.frames if re.search(r"(?i)level\d", frame.label)]
        if sample.status == "complete" and len(levels) >= DEPTH - 5:
            kinds.update(levels)
    return kinds


def assert_each_is_named(path):
    titles = {process["runtime"] for process in stackline_json("info", path)["processes"]}
    for runtime in ALL:
        assert any(re.fullmatch(runtime.title(runtime.newest), title) for title in titles), titles


@pytest.mark.engines("auto")
def test_a_script_that_runs_them_in_turn():
    Path("all.sh").write_text("".join(shlex.join(spin(runtime, 0.4)) + "\n" for runtime in ALL))
    command = programs.repeated("sh", "-e", "all.sh")
    replay.sampled("--", *command, read=kinds_in, until=KINDS.__eq__, terminate=True)
    assert_each_is_named("test.sl")


def guest_script():
    """Only one runs at a time. All are started first, so that one reload can have every walker."""
    starts = "\n".join(f"start {shlex.join(spin(runtime, 500))}" for runtime in ALL)
    return f"""
        start() {{ "$@" < /dev/null & sleep 1; kill -STOP $!; all="$all $!"; }}
        run_until() {{
            pid=$1; count=$2; word=$3; shift 3
            kill -CONT $pid
            until stackline export all.sl -f folded --measure cpu --pid $pid "$@" 2> /dev/null |
                grep -v 'stack error' | tr L l | awk -F $word "NF > $count" | grep -q .
            do kill -0 $pid $recorder || break; sleep 1; done
            kill -STOP $pid
        }}
        {starts}
        sleep 500 | program & go=$!; sleep 1; kill -STOP $go

        STACKLINE_BPF_LOG=1 stackline record -a --idle -o all.sl 2> load &
        recorder=$!
        until [ $(grep -c "'on_resume': -- BEGIN" load) -ge 2 ] || ! kill -0 $recorder
        do sleep 1; done
        for each in $all; do run_until $each {DEPTH - 5} level; done
        run_until $go 1 main.pay --label step=pay
        kill -TERM $recorder; wait $recorder
    """


@pytest.mark.full
def test_the_whole_system(tmp_path):
    """On the oldest kernel. tests/engine/test_kernels.py loads all walkers on each."""
    needs.root()
    used = {path for runtime in ALL for path in files_used_by(spin(runtime, 0.01))}
    go_program, _ = go_labels("stripped")
    out = run_in_guest(
        KERNELS[0], guest_script(), tmp_path, [go_program], in_place=used, memory_mb=3072
    )
    log = (out / "log").read_text()[-3000:] + (out / "load").read_text()[-3000:]
    assert (out / "all.sl").exists(), log
    assert kinds_in(out / "all.sl") == KINDS, log
    assert_each_is_named(out / "all.sl")
    assert samples(out / "all.sl", "--label", "route=/checkout")

    counts = [int(n) for n in re.findall(r"processed (\d+) insns", (out / "load").read_text())]
    assert max(counts) < VERIFIER_LIMIT / 2
