"""Reading perf maps and jitdumps while they grow."""

import contextlib
import os
import random
import subprocess
import time
from pathlib import Path

import pytest
from support import needs
from support.caps import capped
from support.cli import BUILD
from support.jitdump import HEADER, STORY, load
from support.record import running

MAP = Path("tmp/perf-1.map")
DUMP = Path("jit-1.dump")


class Reader:
    def __init__(self, process):
        self.process = process
        self.problems = []

    def place(self, address, time_ns=0):
        print(f"{address:x} {time_ns:x}", file=self.process.stdin, flush=True)
        answer, problem = self.process.stdout.readline().removesuffix("\n").split("\t")
        self.problems += [problem] if problem else []
        return answer

    def names(self, *addresses, time_ns=0):
        return [self.place(address, time_ns).split("|")[0] for address in addresses]


@contextlib.contextmanager
def reading(*dump, start_unix_ns=0):
    command = [BUILD / "tests/bin/tool_jit", ".", os.getuid(), start_unix_ns, *dump]
    with running(
        *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=capped()
    ) as process:
        yield Reader(process)


@pytest.fixture(autouse=True)
def _tmp_folder(in_scratch_folder):
    MAP.parent.mkdir()


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_a_map_is_read_in_all_its_spellings():
    MAP.write_bytes(
        b"\xef\xbb\xbf1000 10 plain\n"
        b"0x0000000000002000 0x0000000000000010 void A.b(int, int)\r\n"
        b"\n  3A00\t1F   caf\xc3\xa9 \n"
        b"4000 0 empty\n"
        b"10000000 8000000 huge\n"
    )
    with reading() as reader:
        assert reader.names(0xFFF, 0x1000, 0x100F, 0x1010) == ["-", "plain", "plain", "-"]
        assert reader.names(0x2008, 0x3A1E, 0x4000) == ["void A.b(int, int)", "café", "-"]
        assert reader.names(0x17FFFFFF, 0x18000000) == ["huge", "-"]
        assert reader.problems == []


@pytest.mark.parametrize(
    "garbage",
    [b"hello", b"2000 10", b"2000 -1 x", b"2000 ffffffffffff x", b"\0\0\0", b"2000 10 " * 20000],
    ids=lambda garbage: repr(garbage[:12]),
)
def test_garbage_costs_only_its_own_line(garbage):
    MAP.write_bytes(b"1000 10 before\n" + garbage + b"\n3000 10 after\n")
    with reading() as reader:
        assert reader.names(0x1000, 0x2000, 0x3000) == ["before", "-", "after"]
        [problem] = reader.problems
        assert problem.startswith("/tmp/perf-1.map is corrupt")


def test_a_cut_line_waits_for_its_end():
    with reading() as reader:
        assert reader.names(0x1000) == ["-"]
        append(MAP, b"1000 10 pars")
        assert reader.names(0x1000) == ["-"]
        append(MAP, b"e\n")
        assert reader.names(0x1000) == ["parse"]
        assert reader.problems == []


def test_a_line_that_stays_cut_is_reported():
    MAP.write_bytes(b"1000 10 whole\n2000 10 cu")
    with reading() as reader:
        assert reader.names(0x1000, 0x2000) == ["whole", "-"]
        last_words, _ = reader.process.communicate(timeout=60)
        assert last_words.startswith("/tmp/perf-1.map ends in a line without a line feed")


def test_a_replaced_entry_keeps_its_time():
    MAP.write_bytes(b"1000 100 old\n")
    with reading() as reader:
        assert reader.names(0x1020) == ["old"]
        early = time.monotonic_ns()
        assert reader.names(0x1020) == ["old"]
        append(MAP, b"1010 20 new\n")
        unclear = time.monotonic_ns()
        reader.names(0x1020)
        assert reader.names(0x1020) == ["new"]
        assert reader.names(0x1020, time_ns=early) == ["old"]
        assert reader.names(0x1020, time_ns=unclear) == ["-"]


def test_the_map_of_an_earlier_process_is_passed_over():
    MAP.write_bytes(b"1000 10 stale\n")
    os.utime(MAP, (1000, 1000))
    with reading(start_unix_ns=2000 * 10**9) as reader:
        assert reader.names(0x1000) == ["-"]
        append(MAP, b"2000 10 appended\n")
        assert reader.names(0x1000, 0x2000) == ["-", "appended"]
        MAP.write_bytes(b"3000 10 written anew, and longer than it was\n")
        assert reader.names(0x3000) == ["written anew, and longer than it was"]


@pytest.mark.parametrize("trick", ["symlink", "hard link", "fifo", "owner"])
def test_a_planted_map_is_refused(trick):
    Path("tmp/other").write_bytes(b"1000 10 planted\n")
    if trick == "symlink":
        MAP.symlink_to("other")
    elif trick == "hard link":
        MAP.hardlink_to("tmp/other")
    elif trick == "fifo":
        os.mkfifo(MAP)
    else:
        needs.root()
        os.chown(Path("tmp/other").rename(MAP), 12345, 12345)
    with reading() as reader:
        assert reader.names(0x1000) == ["-"]
        [problem] = reader.problems
        assert problem.startswith("/tmp/perf-1.map was ignored")


@pytest.mark.slow
def test_an_endless_map_is_given_up():
    with MAP.open("wb") as file:
        file.truncate(1 << 40)
    with reading() as reader:
        assert reader.names(0x1000) == ["-"]
        assert "too large" in reader.problems[0]


def test_a_dump_tells_what_was_where_and_when():
    DUMP.write_bytes(b"".join(STORY))
    with reading(DUMP) as reader:
        over_time = [reader.place(0x1010, time_ns) for time_ns in (9, 10, 19, 20, 30)]
        assert over_time == ["-", "first|a.js|9", "first|a.js|9", "-", "second||0"]
        moved = [reader.place(0x2000 + at, 20) for at in (0, 4, 15, 32)]
        assert moved == ["first||0", "first|a.js|7", "first|a.js|7", "-"]
        assert reader.problems == []


def test_a_dump_may_arrive_byte_by_byte():
    DUMP.touch()
    with reading(DUMP) as reader:
        seen = []
        for byte in b"".join(STORY):
            append(DUMP, bytes([byte]))
            seen += reader.names(0x1000)
        assert [name for i, name in enumerate(seen) if name not in seen[i - 1 : i]] == [
            "-",
            "first",
            "-",
            "second",
        ]
        assert reader.problems == []


def test_a_corrupt_dump_keeps_what_came_before():
    DUMP.write_bytes(HEADER + load(10, 0x1000, b"first") + b"\xee" * 64)
    with reading(DUMP) as reader:
        assert reader.names(0x1000, time_ns=10) == ["first"]
        [problem] = reader.problems
        assert problem.startswith("jit-1.dump is corrupt")


@pytest.mark.slow
def test_seeded_corruption_of_a_dump_invents_no_name():
    story = b"".join(STORY)
    for seed in range(300):
        chance, damaged = random.Random(seed), bytearray(story)
        for _ in range(chance.choice([1, 2, 8])):
            damaged[chance.randrange(len(story))] = chance.choice([0, 0xFF, chance.randrange(256)])
        DUMP.write_bytes(damaged)
        with reading(DUMP) as reader:
            reader.names(0x1000, 0x2010)
            assert reader.names(0x7777_0000_0000) == ["-"], seed
