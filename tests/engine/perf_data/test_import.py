"""`stackline import`, against what perf makes of its own files."""

import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from support import known_shares, needs, perf
from support.cli import STACKLINE, folded, samples, stackline, stackline_json

pytestmark = pytest.mark.slow

RATE = "-F", 997
DWARF = "--call-graph", "dwarf,4096"


@pytest.fixture(scope="module")
def with_frames(tmp_path_factory):
    return known_shares.build(tmp_path_factory.mktemp("fp") / "app", "-fno-omit-frame-pointer")


@pytest.fixture(scope="module")
def without_frames(tmp_path_factory):
    return known_shares.build(tmp_path_factory.mktemp("plain") / "app", "-fomit-frame-pointer")


@pytest.fixture(autouse=True)
def own_build_id_cache(monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(Path("cache").resolve()))


def imported(*options):
    stackline("import", *options)
    return samples("stackline.sl")


def info():
    return stackline_json("info")


def notes():
    return "\n".join(info()["warnings"])


def names_in(sample, module):
    frames = sample.frames
    return [f.label for f in frames if f.module == str(module) and not f.inlined]


def spinning(found):
    """The samples whose innermost frame is the workload's loop."""
    chosen = [sample for sample in found if sample.stack[-1] == "spin"]
    assert len(chosen) > 20
    return chosen


def check_against_perf(ours, program, event="cpu-clock"):
    theirs = [sample for sample in perf.script("perf.data") if sample.event.startswith(event)]
    assert len(theirs) > 50
    assert Counter((s.pid, s.tid) for s in ours) == Counter((s.pid, s.tid) for s in theirs)

    ours = sorted(ours, key=lambda sample: (sample.tid, sample.time))
    theirs.sort(key=lambda sample: (sample.tid, sample.time_ns))
    agreeing = kernel_frames = kernel_agreeing = 0
    for own, other in zip(ours, theirs, strict=True):
        elapsed = (other.time_ns - theirs[0].time_ns) / 1e9
        assert own.time - ours[0].time == pytest.approx(elapsed, abs=2e-6)
        expected = [name for name, file in other.frames if file == str(program)]
        names = names_in(own, program)
        # After an exec perf 6.1 unwinds wrongly, so there the source is the truth.
        if "_start" in names and "touch_pages" in names:
            expected = ["_start", "main", "touch_pages"]
        agreeing += names == expected
        if expected[-1:] == ["spin"] and other.frames[-1][0] == "spin":
            assert names == expected
        kernel = [name + "_[k]" for name, file in other.frames if file.startswith("[kernel")]
        kernel_frames += len(kernel)
        kernel_agreeing += len(set(kernel) & set(own.stack))
    # perf loses its way in the vDSO and in stubs, and prefers other aliases in the kernel.
    assert agreeing > 0.9 * len(ours)
    assert kernel_agreeing >= 0.9 * kernel_frames


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("callers", ["frame-pointers", "dwarf"])
def test_stacks_equal_those_of_perf(callers, pipe, with_frames, without_frames):
    program, flags = (without_frames, DWARF) if callers == "dwarf" else (with_frames, ["-g"])
    perf.record(*RATE, *flags, program, "family", 200, pipe=pipe)
    ours = imported()
    check_against_perf(ours, program)

    stacks = {tuple(names_in(sample, program)) for sample in spinning(ours)}
    start = ("_start",) if callers == "dwarf" else ()
    assert stacks == {
        (*start, "main", "family", "heavy", "spin"),
        (*start, "main", "family", "light", "spin"),
        ("worker", "light", "spin"),
    }
    assert {sample.status for sample in spinning(ours)} == {"complete"}
    assert {sample.thread for sample in spinning(ours) if "worker" in sample.stack} == {"worker"}
    assert any("touch_pages" in s.stack and s.frames[-1].kind == "kernel" for s in ours)

    summary = info()
    parent, child = summary["processes"]
    assert child["ppid"] == parent["pid"]
    assert {process["exe"] for process in summary["processes"]} == {str(program)}
    assert (summary["rate_hz"], summary["lost_samples"]) == (997, 0)


@pytest.mark.parametrize(
    "flags",
    [
        ["-z", *DWARF],
        ["-g", "--buildid-mmap"],
        ["-g", "-k", "CLOCK_REALTIME"],
        ["-g", "--sample-cpu", "--sample-identifier", "-d", "-R", "--switch-events", "-I"],
    ],
    ids=" ".join,
)
def test_other_layouts(flags, with_frames):
    perf.record(*RATE, *flags, with_frames, "family", 100)
    check_against_perf(imported(), with_frames)


def test_a_fixed_period_gives_the_rate(with_frames):
    perf.record("-c", 500_000, "-g", with_frames, "split", 100)
    count = len(imported())
    rows = stackline_json("report", "--by", "process")["rows"]
    assert info()["rate_hz"] == 2000
    assert rows[0]["total_s"] == pytest.approx(count / 2000)


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
def test_several_events(pipe, with_frames):
    events = "page-faults/period=20/", "task-clock/freq=997/"
    perf.record("-g", with_frames, "family", 200, events=events, pipe=pipe)
    check_against_perf(imported(), with_frames, "task-clock")
    faults = samples("stackline.sl", "--measure", "page-faults")
    check_against_perf(faults, with_frames, "page-faults")
    assert "left out" not in notes()

    check_against_perf(imported("--event", "page-faults"), with_frames, "page-faults")
    assert re.search("samples of task-clock.* were left out", notes())
    result = stackline("import", "-e", "cycles", status=1)
    assert 'no event "cycles"' in result.stderr and "task-clock" in result.stderr


def test_a_group_that_its_leader_samples(with_frames):
    line = *RATE, "-g", "--no-inherit", with_frames, "split", 100
    perf.record(*line, events=["{cpu-clock,page-faults}:S"])
    check_against_perf(imported(), with_frames)


def test_without_callers_or_times(with_frames):
    perf.record(*RATE, "--no-timestamp", "--per-thread", with_frames, "split", 100)
    ours = imported()
    assert len(ours) == len(perf.run_script("perf.data", "-F", "ip").splitlines())
    assert {sample.stack for sample in spinning(ours)} == {("app", "[truncated stack]", "spin")}
    assert "no callers" in notes()


def test_a_process_that_was_already_running(without_frames):
    with subprocess.Popen([without_frames, "held", "200"]) as target:
        try:
            os.waitid(os.P_PID, target.pid, os.WSTOPPED)
            is_done = f"grep -q ') T' /proc/{target.pid}/stat"
            script = f"kill -CONT {target.pid}; until {is_done}; do sleep 0.05; done"
            perf.record(*RATE, *DWARF, "-p", target.pid, "sh", "-c", script)
        finally:
            target.kill()
    ours = imported()
    check_against_perf(ours, without_frames)
    assert {sample.stack[0] for sample in ours} == {"app"}


def test_a_live_pipe_survives_the_interrupt_that_ends_perf(with_frames):
    needs.root()
    target = "sh", "-c", f"{with_frames} split 100; touch done; exec sleep 60"
    line = perf.command(*RATE, "-g", "-o", "-", *target)
    with (
        subprocess.Popen(line, stdout=subprocess.PIPE, process_group=0) as source,
        subprocess.Popen(
            [STACKLINE, "import", "-"], stdin=source.stdout, process_group=source.pid
        ) as importer,
    ):
        try:
            while not (Path("done").exists() and catches_interrupt(importer.pid)):
                assert source.poll() is None and importer.poll() is None
                time.sleep(0.02)
        finally:
            os.killpg(source.pid, signal.SIGINT)
        assert importer.wait(120) == 0
    assert {"heavy", "light"} == {sample.stack[-2] for sample in spinning(samples("stackline.sl"))}


def catches_interrupt(pid):
    mask = re.search(r"SigCgt:\s+(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(mask, 16) >> (signal.SIGINT - 1) & 1


def test_lost_records_are_counted(with_frames):
    # perf is stopped while its small ring overflows. Each CPU has a ring, and the kernel announces
    # a ring's losses only if it writes to that ring again, so the work stays on one CPU.
    run = f"{with_frames} split"
    script = f"kill -STOP $PPID; {run} 300; kill -CONT $PPID; {run} 100"
    cpu = min(os.sched_getaffinity(0))
    perf.record("-F", 4000, "-g", "-m", 2, "taskset", "-c", cpu, "sh", "-c", script)
    text = perf.run_script("perf.data", "--show-lost-events", "-F", "tid")
    lost = sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", text)))
    result = stackline("import")
    assert lost > 300
    assert lost <= info()["lost_samples"] < 4000
    assert "lost" in result.stderr.lower()


@pytest.mark.parametrize("flags", [["-g"], ["--call-graph", "dwarf,1024"]], ids=" ".join)
def test_a_stack_that_is_too_deep_says_so(flags, with_frames):
    perf.record(*RATE, *flags, with_frames, "deep", 100)
    for sample in spinning(imported()):
        assert sample.stack[:3] == ("app", "[truncated stack]", "descend")


def test_frame_pointers_that_skip_a_caller_say_so(with_frames):
    perf.record(*RATE, "-g", with_frames, "frameless", 100)
    stacks = {sample.stack[-3:] for sample in imported() if sample.stack[-1] == "frameless"}
    assert stacks == {("main", "[unknown frames]", "frameless")}


def test_frame_pointers_that_end_early_say_so(with_frames, without_frames):
    for program, mode in (with_frames, "sort"), (without_frames, "split"):
        perf.record(*RATE, "-g", program, mode, 100)
        for sample in spinning(imported()):
            assert "main" in sample.stack or sample.stack[1] == "[stack error]"


def shown_names():
    return {name for stack in folded("stackline.sl") for name in stack}


@pytest.mark.parametrize(
    ("flags", "pipe", "reason"),
    [
        ([], False, "its build ID is not the one that was recorded"),
        (["--buildid-mmap"], True, "its build ID is not the one that was recorded"),
        ([], True, "it may have changed since"),
    ],
)
def test_a_file_that_has_changed_gets_no_names(flags, pipe, reason):
    program = known_shares.build("app")
    perf.record(*RATE, *DWARF, *flags, program, "split", 100, pipe=pipe)
    program.write_bytes(known_shares.build("other", "-DHEAVY=impostor").read_bytes())
    stackline("import")
    assert "[lost symbol]" in shown_names()
    assert not shown_names() & {"impostor", "heavy", "spin"}
    assert f"{program}: it has no names: {reason}" in notes()

    program.unlink()
    stackline("import")
    assert f"{program}: it has no names: the file is not there" in notes()


def test_a_copy_with_the_same_build_id_will_do():
    program = known_shares.build("app")
    original = program.read_bytes()
    perf.record(*RATE, *DWARF, program, "split", 100, cache="cache")
    known_shares.build("other", "-DHEAVY=impostor").replace(program)
    assert "heavy" in {sample.stack[-2] for sample in spinning(imported())}

    Path("cache").rename("elsewhere")
    program.write_bytes(original)
    assert "heavy" in {sample.stack[-2] for sample in spinning(imported())}


@pytest.mark.parametrize("replace", ["mv", "cp"])
def test_two_programs_at_one_path_are_not_confused(replace):
    known_shares.build("app", "-DHEAVY=first")
    known_shares.build("other", "-DHEAVY=second")
    script = f"./app split 100; sleep 1; {replace} other app; ./app split 100; true"
    perf.record(*RATE, *DWARF, "sh", "-c", script)
    pids = {sample.pid for sample in imported() if "second" in sample.stack}
    assert len(pids) == 1
    assert "[lost symbol]" in shown_names()


def test_python_is_shown_as_native_code_with_a_note():
    perf.record(*RATE, *DWARF, "/usr/bin/python3", "-c", "sum(i for i in range(2_000_000))")
    ours = imported()
    assert sum("_PyEval_EvalFrameDefault" in sample.stack for sample in ours) > len(ours) / 3
    assert "Python" in notes()


def test_generated_code_is_named_from_a_perf_map():
    script = (
        "import ctypes, mmap, os\n"
        "code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, prot=7)\n"
        "code.write(bytes.fromhex('b900000010 ffc9 75fc c3'))\n"  # Counts ecx down, and returns.
        "address = ctypes.addressof(ctypes.c_char.from_buffer(code))\n"
        "open('pid', 'w').write(str(os.getpid()))\n"
        "open(f'/tmp/perf-{os.getpid()}.map', 'w').write(f'{address:x} 10 count_down\\n')\n"
        "ctypes.CFUNCTYPE(None)(address)()\n"
    )
    perf.record(*RATE, "-g", "/usr/bin/python3", "-c", script)
    try:
        stackline("import")
    finally:
        Path(f"/tmp/perf-{Path('pid').read_text()}.map").unlink()
    assert "count_down" in shown_names()
