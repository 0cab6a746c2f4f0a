"""`report`: its rows against a model in Python, and its text."""

import fcntl
import os
import pty
import random
import signal
import struct
import subprocess
import termios
from collections import Counter

import pytest
from support.cli import STACKLINE, stackline, stackline_json
from support.synthetic import END_TOO_DEEP, Frame, Synthetic, kernel, mark, one_thread, python


def rows(path, *options):
    return stackline_json("report", path, *options)["rows"]


def times_ms(path, *options):
    return [
        (row["name"], round(row["self_s"] * 1000), round(row["total_s"] * 1000))
        for row in rows(path, *options)
    ]


def paths(outline):
    """{(name at depth 0, ..., own name): row}"""
    found, path = {}, ()
    for row in outline:
        assert row["depth"] <= len(path)
        path = (*path[: row["depth"]], row["name"])
        assert path not in found
        found[path] = row
    return found


def random_stacks(seed):
    chance = random.Random(seed)
    stacks = (tuple(chance.choices("abcde", k=chance.randint(1, 8))) for _ in range(300))
    return {stack: chance.randint(1, 9) for stack in stacks}


@pytest.mark.parametrize("seed", range(3))
def test_rows_agree_with_a_model(seed):
    stacks = random_stacks(seed)
    path = one_thread(stacks).save("a.sl")
    own, total, tree, callers = Counter(), Counter(), Counter(), Counter()
    for stack, count in stacks.items():
        own[stack[-1]] += count
        total.update(dict.fromkeys(stack, count))
        whole = ("app", *stack)
        once = [name for name, caller in zip(whole, (None, *whole), strict=False) if name != caller]
        tree.update({whole[: size + 1]: count for size in range(len(whole))})
        callers.update({tuple(once[::-1][: size + 1]): count for size in range(len(once))})

    assert sorted(times_ms(path)) == sorted((name, own[name], total[name]) for name in total)
    assert [row[1] for row in times_ms(path)] == sorted(own.values(), reverse=True)
    found = paths(rows(path, "--by", "tree"))
    assert {key: row["total_samples"] for key, row in found.items()} == tree
    assert all(row["self_samples"] == stacks.get(key[1:], 0) for key, row in found.items())
    found = paths(rows(path, "--by", "callers"))
    assert {key: row["total_samples"] for key, row in found.items()} == callers

    for kind, model in ("tree", tree), ("callers", callers):
        kept = paths(rows(path, "--by", kind, "--limit", 40))
        assert sorted(model[key] for key in kept) == sorted(model.values())[-40:]
        shallow = paths(rows(path, "--by", kind, "--depth", 3, "--min-percent", 4))
        least = 0.04 * own.total()
        assert set(shallow) == {key for key in model if len(key) <= 3 and model[key] >= least}


def test_lines_and_modules():
    memcpy = Frame("memcpy", module="/lib/libc.so.6")
    job = [python("run", "/src/pkg/job.py", line) for line in (4, 5)]
    path = one_thread(
        {
            (Frame("main", file="/src/a.c", line=9), job[0]): 6,
            (Frame("main", file="/src/a.c", line=9), job[1], memcpy): 3,
            (mark("[stack error]"), memcpy, kernel("fault")): 1,
        }
    ).save("a.sl")
    assert times_ms(path, "--by", "line") == [
        ("run (pkg/job.py:4)", 6, 6),
        ("memcpy", 3, 4),
        ("fault_[k]", 1, 1),
        ("main (a.c:9)", 0, 9),
        ("run (pkg/job.py:5)", 0, 3),
        ("[stack error]", 0, 1),
    ]
    assert times_ms(path, "--by", "module") == [
        ("pkg/job.py", 6, 9),
        ("libc.so.6", 3, 4),
        ("[kernel]", 1, 1),
        ("app", 0, 9),
    ]
    assert times_ms(path, "--sort", "total", "-n", 2) == [
        ("run (pkg/job.py)", 6, 9),
        ("main", 0, 9),
    ]
    first = rows(path, "--by", "line")[0]
    assert (first["kind"], first["file"], first["line"]) == ("python", "/src/pkg/job.py", 4)


def test_functions_of_one_name_in_two_programs_stay_apart():
    path = one_thread({(Frame("main", module="/a"),): 2, (Frame("main", module="/b"),): 1})
    found = [(row["module"], row["self_samples"]) for row in rows(path.save("a.sl"))]
    assert found == [("/a", 2), ("/b", 1)]


@pytest.mark.parametrize("root", ["exe", "none"])
@pytest.mark.parametrize("kind", ["function", "module", "callers"])
def test_time_without_frames_has_a_row(kind, root):
    path = one_thread({"main": 3, (python("f", "a.py", 1),): 1}).save("a.sl")
    found = times_ms(path, "--by", kind, "--frames", "python", "--root", root)
    assert found[0] == ("[no frames]", 3, 3)
    assert sum(own for _, own, _ in found) == 4


def test_threads_and_processes():
    made = Synthetic()
    server, client = made.process(10, "/bin/server"), made.process(20, "/bin/client")
    made.process(30, "/bin/idle")
    for process, tid, name, count in (
        (server, 10, "io", 1),
        (server, 11, "io", 4),
        (client, 20, "", 2),
    ):
        made.samples(made.thread(process, tid, name), ["main"], count)
    made.save("a.sl")
    threads = [(row["name"], row["tid"], row["self_s"]) for row in rows("a.sl", "--by", "thread")]
    assert threads == [("io", 11, 0.004), ("client", 20, 0.002), ("io", 10, 0.001)]
    assert times_ms("a.sl", "--by", "process") == [("server", 5, 5), ("client", 2, 2)]
    text = stackline("report", "a.sl", "--by", "process").stdout
    assert "  71.4%  0.005 s  0.000 s        10        2  server   /bin/server\n" in text


def test_tree_as_text_indents_at_forks_and_folds_recursion():
    path = one_thread({"main;a;a;a;x": 500, "main;a;y": 300, "main;b;z": 195, "main;c": 5})
    assert stackline("report", path.save("a.sl"), "--by", "tree").stdout.split("\n") == [
        "1.000 s of CPU time in 1000 samples",
        "",
        "            Total   Self  Function, then what it calls",
        "  100.0%  1.000 s         app",
        "  100.0%  1.000 s         main",
        "   80.0%  0.800 s         |- a",
        "   50.0%  0.500 s  50.0%  |  |- x",
        "   30.0%  0.300 s  30.0%  |  `- y",
        "   19.5%  0.195 s         `- b",
        "   19.5%  0.195 s  19.5%     z",
        "",
        "Some rows are left out; --all shows them.",
        "",
    ]


def test_text_is_limited_and_tells_of_losses():
    made = one_thread({f"f{index}": 1 for index in range(99)})
    made.samples(1, [mark("[truncated stack]"), "f0"], end=END_TOO_DEEP)
    made.lost_samples = 7
    made.note("mind the gap")
    text = stackline("report", made.save("a.sl")).stdout
    assert text.count("  app  ") == 30
    assert "Lost samples: 7" in text
    assert "Truncated stacks: 1 (1.0%): deeper than the frame limit\n" in text
    assert "Note: mind the gap\n" in text
    assert stackline("report", "a.sl", "--all").stdout.count("  app  ") == 99
    assert stackline("report", "a.sl", "-n", 5).stdout.count("  app  ") == 5


def test_only_a_terminal_shortens_names():
    name = "begin" + "界" * 200 + "end"
    path = one_thread({name: 1}).save("a.sl")
    assert name in stackline("report", path, env={**os.environ, "COLUMNS": "70"}).stdout

    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen:
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        subprocess.run([STACKLINE, "report", path], stdout=theirs, check=True, timeout=60)
        os.close(theirs)
        text = b""
        while not text.endswith(b"end\r\n"):
            text += screen.read(4096)
    line = text.decode().split("\r\n")[-2]
    assert "begin界" in line and "界...界" in line
    assert 78 <= len(line) + line.count("界") <= 80


@pytest.mark.parametrize("kind", ["wait", "gil", "task", "zone"])
def test_data_that_was_not_recorded_is_an_error(kind):
    result = stackline("report", one_thread({"main": 1}).save("a.sl"), "--by", kind, status=1)
    assert result.stdout == ""
    assert result.stderr.startswith("stackline: the recording holds no ")


@pytest.mark.parametrize("command", ["report a.sl", "info a.sl", "diff a.sl a.sl"])
def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(command):
    one_thread({"main": 1}).save("a.sl")

    def run(out, **options):
        arguments = [STACKLINE, *command.split()]
        return subprocess.run(arguments, stdout=out, stderr=subprocess.PIPE, timeout=60, **options)

    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe, open("/dev/full", "wb") as full:
        signalled, ignoring, failed = run(pipe), run(pipe, restore_signals=False), run(full)
    assert (signalled.returncode, signalled.stderr) == (-signal.SIGPIPE, b"")
    assert (ignoring.returncode, ignoring.stderr) == (128 + signal.SIGPIPE, b"")
    assert failed.returncode == 1
    assert failed.stderr == b"stackline: cannot write standard output: No space left on device\n"
