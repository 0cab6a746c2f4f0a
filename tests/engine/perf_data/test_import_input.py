"""`stackline import` of files that are foreign, damaged, or from another time or machine."""

import gzip
import lzma
import os
import platform
import random
import struct
from pathlib import Path

import pytest
import zstandard
from support import known_shares, perf
from support.cli import folded, stackline, stackline_json
from support.perf import Record
from support.synthetic import Synthetic

KERNEL_TEXT = range(0xFFFF_FFFF_8000_0000, 0xFFFF_FFFF_C000_0000)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    line = known_shares.build(folder / "app", "-fno-omit-frame-pointer"), "family", 40
    dwarf = "-F", 997, "--call-graph", "dwarf,256"
    return {
        "file": perf.record(*dwarf, *line, path=folder / "file", events=["cpu-clock", "faults"]),
        "compressed": perf.record("-z", *dwarf, *line, path=folder / "compressed"),
        "pipe": perf.record("-F", 2000, "-g", *line, path=folder / "pipe", pipe=True),
    }


def refusal(*arguments, **options):
    """The message. An earlier recording must be left as it was, and nothing beside it."""
    Path("stackline.sl").write_text("earlier")
    before = sorted(Path().iterdir())
    result = stackline("import", *arguments, status=1, **options)
    assert Path("stackline.sl").read_text() == "earlier"
    assert sorted(Path().iterdir()) == before
    return result.stderr


def stacks_of(path):
    stackline("import", "-q", path)
    return folded("stackline.sl")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"\x7fELF" + bytes(200), 'not a file that "perf record" wrote'),
        (b"2ELIFREP" + bytes(200), "big-endian"),
        (b"PERFILE2", "truncated"),
        (perf.PIPE_HEADER, "describes no event"),
        (perf.PIPE_HEADER + bytes(8), "shorter than its own header"),
    ],
)
def test_foreign_input(content, message):
    Path("perf.data").write_bytes(content)
    assert "cannot import perf.data: " in refusal()
    assert message in refusal()
    assert message in refusal("-", input=content.decode())


def test_what_is_no_such_file():
    assert "No such file" in refusal("missing")
    Path("folder").mkdir()
    assert "it is a folder" in refusal("folder")
    assert "not a file that" in refusal("/dev/zero")
    assert "a stackline recording already" in refusal(Synthetic().save("a.sl"))
    assert "also the output" in refusal("a.sl", "-o", "a.sl")
    assert "names an export" in stackline("import", "-o", "a.pprof", status=2).stderr
    assert "one file" in stackline("import", "a", "b", status=2).stderr


@pytest.mark.slow
def test_a_fifo_that_nobody_writes_to():
    os.mkfifo("fifo")
    assert "it is empty" in refusal("fifo")


@pytest.mark.slow
def test_truncated_input(recorded):
    data = recorded["file"].read_bytes()
    for size in 50, 200, len(data) // 2, len(data) - 2000:
        Path("perf.data").write_bytes(data[:size])
        assert "it is truncated" in refusal()
    Path("perf.data").write_bytes(data[:48] + bytes(8) + data[56:])
    assert "perf has not finished it" in refusal()
    Path("perf.data").write_bytes(recorded["pipe"].read_bytes()[:-3])
    assert "it is truncated" in refusal()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["file", "pipe"])
def test_standard_input_and_an_earlier_output(kind, recorded):
    expected = stacks_of(recorded[kind])
    stackline("import", "-", input=recorded[kind].read_bytes(), text=False)
    assert folded("stackline.sl") == folded("stackline.sl.old") == expected


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["file", "compressed", "pipe"])
def test_seeded_corruption(kind, recorded):
    rng = random.Random(kind)
    good = recorded[kind].read_bytes()
    outcomes = set()
    for _ in range(int(os.environ.get("STACKLINE_FUZZ_ROUNDS", 25))):
        data = bytearray(good)
        for _ in range(rng.choice([1, 2, 20])):
            at = rng.choice(
                [rng.randrange(1000), rng.randrange(len(data)), -rng.randrange(9, 5000)]
            )
            patch = rng.choice([rng.randbytes(1), b"\xff" * 8, bytes(8)])
            data[at : at + len(patch)] = patch
        Path("perf.data").write_bytes(data)
        result = stackline("import", status=None, errors="replace")
        assert result.returncode in (0, 1), result.stderr
        assert result.returncode == 0 or "cannot import perf.data: " in result.stderr
        outcomes.add(result.returncode)
    assert outcomes == {0, 1}


@pytest.mark.slow
def test_records_that_straddle_the_padded_compressed_ones_of_newer_perfs(recorded):
    records = perf.read_pipe(recorded["pipe"])
    header = [record for record in records if record.type in (perf.ATTR, perf.FEATURE)]
    packed = zstandard.compress(b"".join(bytes(r) for r in records if r not in header))
    pieces = [packed[at : at + 333] for at in range(0, len(packed), 333)]
    wrapped = [Record(83, 0, struct.pack("<Q", len(p)) + p + bytes(-len(p) % 8)) for p in pieces]
    assert stacks_of(perf.write_pipe("perf.data", header + wrapped)) == stacks_of(recorded["pipe"])


@pytest.mark.slow
def test_samples_that_come_before_their_mappings_in_the_file(recorded):
    records = [r for r in perf.read_pipe(recorded["pipe"]) if r.type != perf.END_OF_ROUND]
    records.sort(key=lambda record: (record.type != perf.ATTR, record.type != perf.SAMPLE))
    assert stacks_of(perf.write_pipe("perf.data", records)) == stacks_of(recorded["pipe"])


def kernel_names(stacks):
    return {name for stack in stacks for name in stack if name.endswith("_[k]")}


@pytest.mark.slow
def test_the_same_kernel_at_another_address(recorded):
    def moved(record):
        if record.type not in (perf.MMAP, perf.SAMPLE):
            return record
        words = memoryview(record.body).cast("Q")
        shifted = [word + 0x200000 if word in KERNEL_TEXT else word for word in words]
        return record._replace(body=struct.pack(f"<{len(words)}Q", *shifted))

    expected = stacks_of(recorded["pipe"])
    assert len(kernel_names(expected)) > 5
    records = map(moved, perf.read_pipe(recorded["pipe"]))
    assert stacks_of(perf.write_pipe("perf.data", records)) == expected


@pytest.mark.slow
def test_another_kernel_gets_no_names(recorded):
    release = platform.release().encode()
    other = recorded["pipe"].read_bytes().replace(release, b"x" * len(release))
    Path("perf.data").write_bytes(other)
    stacks = stacks_of("perf.data")
    assert kernel_names(stacks) == {"[lost symbol]_[k]"}
    assert any(stack[-2:] == ("heavy", "spin") for stack in stacks)
    assert any("not the one running" in note for note in stackline_json("info")["warnings"])


@pytest.mark.slow
def test_another_processor_is_refused(recorded):
    Path("perf.data").write_bytes(recorded["pipe"].read_bytes().replace(b"x86_64\0", b"aarch64"))
    assert "recorded on aarch64" in refusal()


@pytest.mark.slow
def test_a_recorded_pid_is_not_taken_for_one_that_runs_now(recorded):
    records = perf.read_pipe(recorded["pipe"])
    ids = struct.pack("<II", os.getpid(), os.getpid())
    kept = [record for record in records if record.type == perf.ATTR] + [
        record._replace(body=record.body[:8] + ids + record.body[16:])
        for record in records
        if record.type == perf.SAMPLE
    ]
    assert {stack[0] for stack in stacks_of(perf.write_pipe("perf.data", kept))} == {"unknown"}


@pytest.mark.slow
def test_the_rate_of_cycles_with_a_fixed_period_is_estimated(recorded):
    def as_cycles(attr):
        body = bytearray(attr.body)
        struct.pack_into("<I", body, 0, 0)  # Hardware, whose counter 0 is cycles.
        struct.pack_into("<Q", body, 16, 700_000)
        body[41] &= ~4  # The flag "freq".
        return attr._replace(body=bytes(body))

    records = perf.read_pipe(recorded["pipe"])
    stacks_of(perf.write_pipe("a", [as_cycles(r) if r.type == perf.ATTR else r for r in records]))
    info = stackline_json("info")
    assert info["rate_hz"] == pytest.approx(2000, rel=0.1)
    assert any("times are estimates" in note for note in info["warnings"])


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress, lzma.compress])
def test_a_compressed_file_or_stream_is_unpacked(recorded, pack):
    for path in (recorded["file"], recorded["pipe"]):
        expected, packed = stacks_of(path), pack(Path(path).read_bytes())
        Path("perf.data.z").write_bytes(packed)
        assert stacks_of("perf.data.z") == expected
        stackline("import", "-q", "-", input=packed, text=False)
        assert folded("stackline.sl") == expected


def test_a_compressed_file_that_is_bad_is_refused(recorded):
    packed = gzip.compress(Path(recorded["file"]).read_bytes())
    for content, message in [
        (packed[: len(packed) // 2], "truncated"),
        (packed[:-8] + bytes(8), "its compressed data is damaged"),
        (gzip.compress(bytes(200)), 'not a file that "perf record" wrote'),
    ]:
        Path("perf.data").write_bytes(content)
        assert message in refusal()
