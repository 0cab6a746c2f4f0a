"""Files from earlier and later releases, damaged files, and files that are no recordings."""

import os
from pathlib import Path

import pytest
from support import synthetic
from support.cli import ROOT, folded, samples, stackline, stackline_json
from support.synthetic import chunk, header, one_thread, rows_chunk

STACKS = {"main;a": 3, "main;b": 2}
FOLDED = {("app", "main", "a"): 3, ("app", "main", "b"): 2}


def save(chunks):
    Path("a.sl").write_bytes(header() + b"".join(chunks))
    return "a.sl"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "cannot read x: No such file or directory"),
        (Path.touch, "x is not a stackline recording: it is empty"),
        (lambda path: path.write_text("hello\n" * 9), "x is not a stackline recording"),
        (lambda path: path.write_bytes(header()[:12]), "x is not a stackline recording"),
        (os.mkfifo, "cannot read x: it is not a regular file"),
        (Path.mkdir, "x is a folder with no .sl recording"),
        (
            lambda path: path.write_bytes(b"PERFILE2" + bytes(99)),
            'x is a perf recording: convert it with "stackline import"',
        ),
        (
            lambda path: one_thread(STACKS).save(path, version=2),
            "x has format version 2, and this stackline reads up to version 1",
        ),
    ],
)
def test_what_cannot_be_read_gets_one_line(make, message):
    make(Path("x"))
    for command in "report x", "info x --json", "export x -o out.svg", "diff x x":
        result = stackline(*command.split(), status=1)
        assert (result.stdout, result.stderr) == ("", f"stackline: {message}\n")
    assert not Path("out.svg").exists()


def test_a_real_recording_of_version_1_stays_readable():
    """Its program sums for 0.2 s of CPU time on one thread, and compresses for 0.1 s on another."""
    path = ROOT / "tests/recordings/v1.sl"
    info = stackline_json("info", path)
    assert (info["format_version"], info["engine"], info["rate_hz"]) == (1, "bpf", 999)
    assert (info["samples"], info["complete_stacks"], info["warnings"]) == (323, 323, [])
    python, shell = info["processes"]
    assert (python["command"], python["runtime"]) == ("python3 -I -S shapes.py", "python 3.11.2")
    assert (shell["exe"], shell["pid"]) == ("/usr/bin/dash", python["ppid"])

    spin, pack = stackline_json("report", path, "--frames", "python")["rows"][:2]
    assert (spin["name"], spin["self_s"]) == ("spin (shapes.py)", pytest.approx(0.2, rel=0.05))
    assert (pack["name"], pack["self_s"]) == ("pack (shapes.py)", pytest.approx(0.1, rel=0.05))
    deflating = samples(path, "--focus", "^deflate$")
    assert {sample.thread for sample in deflating} == {"packer"}
    assert all("pack (shapes.py:9)" in sample.stack for sample in deflating)
    assert {sample.gil for sample in deflating} <= {"held by another thread", "held by none"}


def test_later_releases_may_add_chunks_and_columns(monkeypatch):
    def wider(kind, first_id, rows):
        return rows_chunk(kind, first_id, [(*row, *range(7, 30)) for row in rows])

    monkeypatch.setattr(synthetic, "rows_chunk", wider)
    unknown = chunk(1000, b"\xff" * 50)
    path = save(known + unknown for known in one_thread(STACKS).chunks())
    assert folded(path) == FOLDED
    assert stackline_json("info", path)["warnings"] == []


@pytest.mark.parametrize(
    ("kind", "stacks", "errors"),
    [
        (synthetic.SESSION, FOLDED, 0),
        (synthetic.FUNCTIONS, {("app", "[lost symbol]", "[lost symbol]"): 5}, 0),
        (synthetic.STACKS, {("app", "[stack error]"): 5}, 5),
        (synthetic.THREADS, {("unknown", *stack[1:]): n for stack, n in FOLDED.items()}, 0),
        (synthetic.SAMPLES, {}, 0),
    ],
)
def test_a_damaged_chunk_is_reported_and_the_rest_is_read(kind, stacks, errors):
    chunks = one_thread(STACKS).chunks()
    path = save(one[:-1] + bytes([one[-1] ^ 1]) if one[8] == kind else one for one in chunks)
    assert folded(path) == stacks
    assert "a.sl has 1 damaged chunk" in stackline("report", path).stderr
    assert stackline_json("info", path)["error_stacks"] == errors


def test_samples_that_pass_their_checksum_but_cannot_be_decoded_are_reported():
    path = save([*one_thread(STACKS).chunks(), chunk(synthetic.SAMPLES, b"\x00\x05\x09\x01")])
    assert folded(path) == FOLDED
    assert "1 chunk of samples could not be decoded" in stackline("report", path).stderr


def test_an_unfinished_file_is_read_with_a_warning():
    made = one_thread(STACKS)
    made.finished = False
    assert folded(made.save("a.sl")) == FOLDED
    assert "a.sl was not finished" in stackline("report", "a.sl").stderr
