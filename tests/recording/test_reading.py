"""Recordings as they reach a reader: joined, repeated, in gzip, among other files, very many."""

import gzip
import os
import random
import shutil
import subprocess
import zlib
from collections import Counter
from pathlib import Path

import pytest
from support import synthetic
from support.cli import STACKLINE, folded, stackline, stackline_json
from support.synthetic import PROGRESS, SAMPLES, one_thread, rows_chunk
from support.synthetic_zones import server

START_NS = 1_700_000_000 * 10**9
A = {("app", "main", "parse"): 30, ("app", "main", "emit"): 10}
B = {("app", "start", "serve", "read"): 7}


def save(path, stacks, second=0):
    made = one_thread({stack[1:]: count for stack, count in stacks.items()}, **at(second))
    return made.save(path).read_bytes()


def at(second):
    return {"start_unix_ns": START_NS + second * 10**9}


def flushes(count, seed=1):
    """An unfinished recording in pieces. Each after the first has 50 samples of main;parse."""
    made = one_thread({"main;parse": 0})
    made.finished = False
    pieces, chance = [synthetic.header() + b"".join(made.chunks())], random.Random(seed)
    for flush in range(count):
        rows = [(2 * flush * 10**6, 1, 2)] + [(2 * chance.randrange(9999), 1, 2) for _ in range(49)]
        progress = (flush + 1) * 10**9, 0, 0, 0
        pieces.append(rows_chunk(SAMPLES, 0, rows) + rows_chunk(PROGRESS, 0, [progress]))
    return pieces


def parsed(flush_count):
    return {("app", "main", "parse"): 50 * flush_count}


def stacks_in(content, name="file.sl"):
    Path(name).write_bytes(content)
    return folded(name)


def outputs(*paths):
    commands = [["report", "--by", by, "--json"] for by in ("function", "thread", "zone")]
    commands += [["export", "-f", name, "-o", "-"] for name in ("samples", "pprof", "perfetto")]
    return [stackline(*command, *paths, text=False).stdout for command in commands]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_joined_files_give_what_naming_them_gives(pack):
    contents = [save("a.sl", A, 5), server().save("z.sl").read_bytes(), save("b.sl", B, 2)]
    Path("all.sl").write_bytes(b"".join(map(pack, contents)))
    Path("all.sl.gz").write_bytes(gzip.compress(b"".join(contents)))
    assert outputs("all.sl") == outputs("all.sl.gz") == outputs("a.sl", "z.sl", "b.sl")
    assert stackline("report", "all.sl").stderr == ""
    assert len(stackline_json("info", "all.sl")["files"]) == 3


def test_plain_and_packed_files_can_be_joined_either_way():
    a, b = save("a.sl", A), save("b.sl", B, 1)
    for level in (0, 9):  # At 0, gzip holds the chunks as they are.
        assert stacks_in(a + gzip.compress(b, level)) == A | B
        assert stacks_in(gzip.compress(a, level) + b) == A | B


def test_a_file_can_follow_one_that_was_cut_anywhere():
    pieces, b = flushes(3), save("b.sl", B, 9)
    whole = b"".join(pieces[:3])
    for size in range(1, len(pieces[3]), 7):
        cut = whole + pieces[3][:size]
        assert stacks_in(cut + b) == stacks_in(cut) | B
    assert stacks_in(whole + pieces[3][:30] + b) == parsed(2) | B
    assert "was not finished" in stackline("report", "file.sl").stderr


def test_a_name_that_looks_like_a_header_starts_no_recording():
    name = random.Random(2).randbytes(300) + synthetic.header() + b"\xf1SLC"
    made = one_thread({("main", "work"): 4})
    made.string(name + random.Random(3).randbytes(3000))
    assert made.save("a.sl").read_bytes().count(synthetic.header()) == 2
    assert folded("a.sl") == {("app", "main", "work"): 4}


def test_a_joined_file_of_a_later_version_is_refused():
    Path("both.sl").write_bytes(save("a.sl", A) + one_thread({"f": 1}).save("b", 9).read_bytes())
    assert "has format version 9" in stackline("report", "both.sl", status=1).stderr


def test_a_recording_counts_once_however_it_is_named():
    os.mkdir("folder")
    content = save("folder/a.sl", A)
    os.symlink("folder/a.sl", "soft.sl")
    os.link("folder/a.sl", "hard.sl")
    shutil.copy("folder/a.sl", "copy.sl")
    Path("a.sl.gz").write_bytes(gzip.compress(content))
    Path("twice.sl").write_bytes(content * 2)
    save("b.sl", B)  # Of the same moment, but another recording.
    others = ["./folder/a.sl", "folder", "soft.sl", "hard.sl", "copy.sl", "a.sl.gz", "twice.sl"]
    for other in others:
        assert folded("folder/a.sl", other, "b.sl") == A | B
    assert folded(*others) == A
    assert "copy.sl repeats a recording" in stackline("report", "soft.sl", "copy.sl").stderr


def test_the_fullest_copy_counts():
    pieces = flushes(4)
    Path("whole.sl").write_bytes(b"".join(pieces))
    damaged = [*pieces[:2], pieces[2][:40] + b"damage" + pieces[2][46:], *pieces[3:]]
    # As `top` saves it, with an end of its own.
    saved = [*pieces[:3], rows_chunk(PROGRESS, 0, [(2 * 10**9, 0, 0, 1)])]
    for other in (pieces[:1], [*pieces[:2], pieces[2][:50]], damaged, saved):
        Path("other.sl").write_bytes(b"".join(other))
        assert folded("other.sl", "whole.sl") == folded("whole.sl", "other.sl") == parsed(4)
        assert len(stackline_json("info", "other.sl", "whole.sl")["processes"]) == 1


def test_two_runs_that_did_the_same_both_count():
    save("a.sl", B)
    save("b.sl", B, 1)
    assert folded("a.sl", "b.sl") == {stack: 14 for stack in B}


def one_stream(pieces):
    packer = zlib.compressobj(wbits=31)
    return [packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH) for piece in pieces]


@pytest.mark.parametrize("pack", [one_stream, lambda pieces: [*map(gzip.compress, pieces)]])
def test_unfinished_gzip_gives_its_whole_flushes_and_what_follows(pack):
    packed, b = pack(flushes(3)), save("b.sl", B, 9)
    whole = b"".join(packed[:3])
    for size in (0, 1, 2, 5, 11, 20, 60):
        cut = whole + packed[3][:size]
        assert stacks_in(cut) == parsed(2)
        assert stacks_in(cut + gzip.compress(b)) == stacks_in(cut + b) == parsed(2) | B


def test_a_damaged_member_of_gzip_costs_only_its_own_flush():
    packed = [*map(gzip.compress, flushes(3))]
    packed[2] = packed[2][:10] + b"\xff" * 30 + packed[2][40:]
    assert stacks_in(b"".join(packed)) == parsed(2)
    assert "damaged gzip data" in stackline("report", "file.sl").stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (gzip.compress(b"some text, and no recording"), "is not a stackline recording"),
        (gzip.compress(b"PERFILE2" + bytes(99)), "is a perf recording"),
        (gzip.compress(b"")[:10] + b"\xff" * 50, "its gzip data is damaged"),
        (gzip.compress(synthetic.header() + bytes(99 << 20), 1), "unpacks to far more"),
    ],
    ids=["text", "perf", "damaged", "bomb"],
)
def test_other_gzip_files_are_refused_with_the_cause(content, words):
    Path("x.gz").write_bytes(content)
    assert words in stackline("report", "x.gz", status=1).stderr


def test_a_folder_is_read_around_what_is_no_recording():
    os.makedirs("folder/sub.sl")
    save("folder/a.sl", A)
    Path("folder/b.sl.gz").write_bytes(gzip.compress(save("b.sl", B, 1)))
    Path("folder/._a.sl").write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X".ljust(4096))
    os.mkfifo("folder/pipe.sl")
    os.symlink("nowhere", "folder/link.sl")
    assert folded("folder") == A | B
    for command in (["report"], ["info"], ["diff", "b.sl"]):
        warnings = stackline(*command, "folder").stderr.splitlines()
        assert len(warnings) == 4 and all(line.endswith("it was skipped") for line in warnings)
        for name, line in zip(["._a.sl", "link.sl", "pipe.sl", "sub.sl"], warnings, strict=True):
            assert f"folder/{name}" in line

    os.remove("folder/a.sl")
    os.remove("folder/b.sl.gz")
    error = stackline("report", "folder", status=1).stderr
    assert "no .sl recording that can be read: folder/._a.sl is not a stackline" in error


def test_a_packed_history_is_chosen_from_by_its_names():
    os.mkdir("history")
    for second, stacks in ((0, A), (10, B)):
        name = f"20231114T2213{20 + second}.000000Z-10000ms.sl.gz"
        Path("history", name).write_bytes(gzip.compress(save("x", stacks, second)))
        Path("history", f"._{name}").write_bytes(b"notes")
    assert folded("history", "--from", "10s") == B
    assert len(stackline_json("info", "history", "--from", "10s")["files"]) == 1


def test_very_many_files_are_read_with_or_without_a_temporary_folder():
    """What they leave for later no longer fits in memory, so it is read back from a file."""
    stacks = {("main", f"f{i % 40}", f"g{i}"): 1 + i % 3 for i in range(1500)}
    made = one_thread(stacks)
    os.mkdir("day")
    for second in range(0, 1200, 4):
        made.rows[synthetic.SESSION][0] = (1000, START_NS + second * 10**9, second, 2)
        if not second:
            chunks = list(made.chunks())
        chunks[1] = rows_chunk(synthetic.SESSION, 0, made.rows[synthetic.SESSION])
        content = synthetic.header() + b"".join(chunks)
        Path(f"day/{second}.sl.gz").write_bytes(gzip.compress(content, 1))
    expected = {f"app;{';'.join(stack)}": 300 * count for stack, count in stacks.items()}
    for folder in (".", "missing"):
        command = [STACKLINE, "export", "day", "-f", "folded"]
        lines = subprocess.check_output(command, env={"TMPDIR": folder}, text=True).splitlines()
        assert Counter({line.split()[0]: int(line.split()[1]) for line in lines}) == expected
    assert os.listdir() == ["day"]
