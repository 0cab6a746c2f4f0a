"""The selection options, and merging."""

from pathlib import Path

import pytest
from support.cli import folded, samples, stackline, stackline_json
from support.synthetic import PLUMBING, Frame, Synthetic, one_thread, python

EVAL = Frame("_PyEval_EvalFrameDefault", flags=PLUMBING)
RUN = "run (pkg/job.py:42)"


@pytest.fixture
def recording():
    made = Synthetic()
    interpreter, tool = made.process(10, "/usr/bin/python3"), made.process(20, "/bin/tool")
    run = python("run", "/src/pkg/job.py", 42, first_line=40)
    made.samples(made.thread(interpreter, 10, "MainThread"), ["main", EVAL, run, "crc"], 4)
    made.samples(made.thread(interpreter, 11, "pool"), ["main", EVAL], 2, at_us=10_000)
    made.samples(made.thread(tool, 20, "pool"), ["main", "crc"], 1, at_us=20_000)
    return made.save("a.sl")


def spelled(run):
    return {f"python3;main;{run};crc": 4}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--pid 10", spelled(RUN) | {f"python3;main;{EVAL.name}": 2}),
        ("--pid 20 --measure cpu", {"tool;main;crc": 1}),
        ("--thread 10", spelled(RUN)),
        ("--thread pool", {f"python3;main;{EVAL.name}": 2, "tool;main;crc": 1}),
        ("--thread pool --pid 20", {"tool;main;crc": 1}),
        ("--from 11ms", {f"python3;main;{EVAL.name}": 1, "tool;main;crc": 1}),
        ("--from 0.001 --to 3ms", {f"python3;main;{RUN};crc": 2}),
        ("--from 1m", {}),
        ("--focus ^crc$", spelled(RUN) | {"tool;main;crc": 1}),
        ("--focus job\\.py:4[0-9]|nothing", spelled(RUN)),
        ("--thread 10 --frames all", {f"python3;main;{EVAL.name};{RUN};crc": 4}),
        ("--frames python", {f"python3;{RUN}": 4, "python3": 2, "tool": 1}),
        ("--frames python --root none", {RUN: 4, "[no frames]": 3}),
        ("--pid 20 --root process", {"tool (pid 20);main;crc": 1}),
        ("--pid 20 --root thread", {"pool (tid 20);main;crc": 1}),
        ("--pid 20 -t", {"pool (tid 20);main;crc": 1}),
        ("--thread 10 -F", spelled("run (pkg/job.py:40)")),
        ("--thread 10 --nolineno", spelled("run (pkg/job.py)")),
        ("--thread 10 --full-filenames", spelled("run (/src/pkg/job.py:42)")),
    ],
)
def test_selection(recording, options, expected):
    options = options.split()
    stacks = folded(recording, *options)
    assert {";".join(stack): count for stack, count in stacks.items()} == expected
    count = sum(expected.values())
    assert len(samples(recording, *options)) == count
    assert stackline_json("report", recording, *options)["samples"] == count
    assert stackline_json("diff", "a.sl", "a.sl", *options)["total"]["after_s"] == count / 1000


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--pid 99", 1, "has no process 99"),
        ("--thread nobody", 1, 'has no thread "nobody"'),
        ("--zone parse", 1, 'has no zone "parse"'),
        ("--measure wall", 1, "Record with --idle"),
        ("--focus (", 1, "is not a regular expression"),
        ("--pid x", 2, "--pid takes a whole number"),
        ("--from -1", 2, "--from takes a time"),
        ("--from @1798168320.5h", 2, "--from takes a time"),
        ("--from nan", 2, "--from takes a time"),
        ("--to 1 --from 2", 2, "--to must be later"),
        ("--frames some", 2, "--frames takes mixed|python|all"),
        ("--min-percent 1e3", 2, "takes a percentage"),
        ("--by", 2, "--by needs a value"),
        ("--colour", 2, "unknown option --colour"),
    ],
)
def test_mistakes_are_named(recording, options, status, message):
    result = stackline("report", recording, *options.split(), status=status)
    assert message in result.stderr
    assert result.stdout == ""


def test_files_and_folders_merge_on_one_time_axis():
    Path("agent").mkdir()
    start_ns = 1_700_000_000 * 10**9
    for name, rate, offset_s in ("agent/a.sl", 100, 20), ("agent/b.sl", 100, 10), ("c.sl", 1000, 0):
        stacks = {f"main;{Path(name).stem}": 1, "main;shared": 2}
        made = one_thread(stacks, rate=rate, start_unix_ns=start_ns + offset_s * 10**9)
        made.lost_samples = 1
        made.note("said in each")
        made.save(name)
    Path("agent/just-begun.sl").touch()
    Path("agent/notes.txt").write_text("no recording")

    info = stackline_json("info", "agent", "c.sl")
    assert (info["samples"], info["lost_samples"], info["duration_s"]) == (9, 3, 20.03)
    assert info["warnings"] == ["said in each"]
    assert [(row["pid"], row["threads"]) for row in info["processes"]] == [(100, 1)]
    times = [sample.time for sample in samples("agent", "c.sl")]
    assert times == [0, 0.001, 0.002, 10, 10.01, 10.02, 20, 20.01, 20.02]
    first = stackline_json("report", "agent", "c.sl")["rows"][0]
    assert (first["name"], first["self_s"]) == ("shared", 0.042)
    assert len(stackline_json("report", "agent", "c.sl", "--by", "thread")["rows"]) == 1
    assert set(folded("agent", "c.sl", "--from", "5", "--to", "15")) == {
        ("app", "main", "b"),
        ("app", "main", "shared"),
    }
