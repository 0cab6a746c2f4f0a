"""Files that are damaged, from another release, or no recordings at all."""

import os
from pathlib import Path

import pytest
from support import synthetic
from support.cli import folded, stackline, stackline_json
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
