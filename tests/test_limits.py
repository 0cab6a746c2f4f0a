"""Each limit of docs/limits.md is passed, under caps on memory and time."""

import json
import re
import struct
import subprocess
import zlib
from pathlib import Path
from subprocess import PIPE

import pytest
import zstandard
from fuzz.seeds import core, elf, perf_data
from support import jitdump, needs, perf, synthetic
from support.caps import capped
from support.cli import BUILD, STACKLINE, samples, stackline
from support.listing import descriptor_infos
from support.record import Recorded, compile_c, record, recording, running
from support.synthetic import MAX_ROWS, chunk, header, one_thread, rows_chunk, varint

pytestmark = pytest.mark.slow
PYTHON = "/usr/bin/python3"


def run(*arguments, megabytes=256, **options):
    return stackline(*arguments, preexec_fn=capped(megabytes), **options)


def record_capped(*command, **options):
    return record(*command, preexec_fn=capped(), **options)


def inside(name):
    found = [sample for sample in samples("test.sl", "--root=none") if name in sample.stack]
    assert len(found) > 20
    return found


def is_cut(text, start, limit):
    return text.startswith(start) and text.endswith("...") and limit - 3 <= len(text) <= limit + 3


def test_native_frames():
    made = record_capped(compile_c("family.c"), "deep", 5000, 100)
    deep = [sample for sample in inside("descend") if sample.stack.count("descend") > 1100]
    assert {sample.stack[0] for sample in deep} == {"[truncated stack]"}
    assert max(sample.stack.count("descend") for sample in deep) == 1152
    assert made.info["truncated_stacks"] >= len(deep)


def test_native_frames_in_a_python_process():
    library = compile_c("family.c", "-shared", "-fPIC")
    arguments = "(ctypes.c_char_p * 4)(b'family', b'deep', b'8000', b'100')"
    record_capped(PYTHON, "-c", f"import ctypes; ctypes.CDLL('{library}').main(4, {arguments})")
    deep = [sample for sample in inside("descend") if sample.stack.count("descend") > 6100]
    assert {sample.stack[0] for sample in deep} == {"[truncated stack]"}
    assert max(sample.stack.count("descend") for sample in deep) == 6144


def test_python_frames_names_and_command_line():
    name = "f" * 100000
    Path("long.py").write_text(
        f"import sys, time\nsys.setrecursionlimit(10**6)\n"
        f"def {name}():\n  end = time.process_time() + 0.1\n"
        "  while time.process_time() < end: pass\n"
        f"def down(n): return down(n - 1) if n else {name}()\ndown(50000)\n"
    )
    made = record_capped(PYTHON, "long.py", "x" * 100000)
    assert is_cut(made.info["processes"][0]["command"], f"{PYTHON} long.py xxx", 4090)
    assert is_cut(made.info["command"], f"{PYTHON} long.py xxx", 65536)
    stacks = made.stacks("--frames=python", "--root=none", "--nolineno", "--focus=^fff")
    assert stacks
    for stack in stacks:
        assert (stack[0], len(stack)) == ("[truncated stack]", 1 + 1152)
        assert is_cut(stack[-1].split()[0], "fff", 4064)


def test_kernel_frames():
    """The recorder is shown a lower limit than the kernel has. The machine's own stays as it is."""
    needs.root()
    Path("limit").write_text("3\n")
    script = 'mount --bind limit /proc/sys/kernel/perf_event_max_stack && exec "$@"'
    copying = "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100"
    line = "sh", "-c", script, "sh", STACKLINE, "record", "-o", "test.sl", "--", *copying
    with running("unshare", "--mount", *line, preexec_fn=capped()) as recorder:
        assert recorder.wait(timeout=120) == 0
    cut = [s for s in samples("test.sl") if sum(f.kind == "kernel" for f in s.frames) >= 3]
    assert len(cut) > 20
    assert {sample.stack[-4] for sample in cut} == {"[truncated stack]"}
    assert any("__libc_start_main" in sample.stack for sample in cut)
    assert "complete" not in {sample.status for sample in cut}


@pytest.mark.parametrize(("depth", "marks"), [(126, 0), (127, 1)])
def test_kernel_frames_of_an_import(depth, marks):
    sample = perf_data.sample(100, 10**6, core.GENERATED, copies_stack=True, kernel_depth=depth)
    Path("perf.data").write_bytes(perf_data.as_pipe(True, [sample]))
    run("import")
    [found] = samples("stackline.sl")
    kinds = [frame.kind for frame in found.frames]
    assert kinds[-depth - marks - 1 :] == ["native", *["mark"] * marks, *["kernel"] * depth]


@pytest.mark.slow
@pytest.mark.engines("perf")
def test_one_programs_unwind_rules_spoil_neither_its_stacks_nor_anothers():
    hog, other = compile_c("rule_hog.c"), compile_c("past_limits.c")
    made = record_capped("sh", "-c", f"{hog} & {other}; wait; {other}")
    spinning = [s for s in samples(made.path) if s.stack[-1].startswith("spin")]
    assert len({sample.stack[-1] for sample in spinning}) == 12
    assert {(sample.status, sample.stack[-2]) for sample in spinning} == {("complete", "main")}
    assert {sample.status for sample in inside("work")} == {"complete"}


def test_mappings_and_native_names():
    program = compile_c("past_limits.c", "-DWORK=" + "w" * 50000)
    made = record_capped(program, "mappings")
    stacks = made.stacks("--focus=^www")
    assert sum(stacks.values()) > 20
    for stack in stacks:
        assert is_cut(stack[stack.index("main") + 1], "www", 4096)


def fill_hash_map(pid, entries):
    """Fills the recorder's map of that size, with ids that no task can have."""
    texts = descriptor_infos(pid)
    pattern = rf"map_type:\s1\n.*value_size:\s(\d+)\nmax_entries:\s{entries}\n.*map_id:\s(\d+)"
    [(size, map_id)] = {
        found.groups() for text in texts if (found := re.search(pattern, text, re.S))
    }
    keys = (" ".join(map(str, struct.pack("<I", 2**30 + n))) for n in range(entries + 1))
    lines = "".join(f"map update id {map_id} key {key} value{' 0' * int(size)}\n" for key in keys)
    command = needs.tool("bpftool"), "batch", "file", "-"
    filled = subprocess.run(command, input=lines, capture_output=True, text=True, timeout=120)
    assert "Argument list too long" in filled.stderr


def record_with_a_full_map(entries, *options):
    needs.root()
    script = 'echo ready; read line; "$0" threads 2 100; exit'
    line = "--engine=bpf", *options, "--", "sh", "-c", script, compile_c("family.c")
    with recording(*line, stdin=PIPE, stdout=PIPE, preexec_fn=capped()) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        fill_hash_map(recorder.pid, entries)
        recorder.communicate("\n", timeout=120)
        assert recorder.returncode == 0
    assert {sample.status for sample in inside("work")} == {"complete"}
    return Recorded("test.sl").info


def test_processes_that_the_kernel_walks():
    info = record_with_a_full_map(16384)
    assert (info["lost_samples"], info["warnings"]) == (0, [])


def test_threads_whose_waits_are_recorded():
    [warning] = record_with_a_full_map(65536, "--idle")["warnings"]
    assert "over 65,536 threads at once" in warning


@pytest.mark.parametrize("in_dump", [False, True])
def test_names_of_generated_code(in_dump):
    names = {0x1000: "a" * 4096, 0x2000: "b" * 4095 + "éb", 0x3000: "c" * 60000}
    Path("tmp").mkdir()
    if in_dump:
        loads = [jitdump.load(1, at, name.encode()) for at, name in names.items()]
        Path("jit-1.dump").write_bytes(jitdump.HEADER + b"".join(loads))
    else:
        Path("tmp/perf-1.map").write_text("".join(f"{at:x} 8 {n}\n" for at, n in names.items()))
    line = BUILD / "tests/bin/tool_jit", ".", Path().stat().st_uid, 0, *["jit-1.dump"] * in_dump
    with running(*line, stdin=PIPE, stdout=PIPE, preexec_fn=capped(64)) as reader:
        answers, _ = reader.communicate("1000 0\n2000 0\n3000 0\n", timeout=120)
    found = [answer.split("|")[0] for answer in answers.splitlines()[:3]]
    assert found == ["a" * 4096, "b" * 4093 + "...", "c" * 4093 + "..."]


def test_entries_of_a_perf_map():
    Path("tmp").mkdir()
    with open("tmp/perf-1.map", "w") as entries:
        entries.writelines(f"{16 * n:x} 8 {n:04000}\n" for n in range(40000))
    line = BUILD / "tests/bin/tool_jit", ".", Path().stat().st_uid, 0
    with running(*line, stdin=PIPE, stdout=PIPE, preexec_fn=capped(256)) as reader:
        answers, _ = reader.communicate(f"{16 * 39999:x} 0\n", timeout=120)
    Path("tmp/perf-1.map").unlink()
    assert answers.startswith("-\t/tmp/perf-1.map ")
    assert "large" in answers


def test_a_compressed_section():
    image = bytearray(elf.compiled("-g", "-gz"))
    table, count = struct.unpack_from("<Q12xH", image, 40)
    for at in range(table, table + 64 * count, 64):
        flags, offset = struct.unpack_from("<8xQ8xQ", image, at)
        if flags & 0x800:  # SHF_COMPRESSED
            struct.pack_into("<Q", image, offset + 8, 1 << 40)
    Path("a.so").write_bytes(image)
    line = BUILD / "tests/bin/tool_symbols", Path("a.so").resolve()
    with running(*line, stdin=PIPE, stdout=PIPE, stderr=PIPE, preexec_fn=capped(64)) as reader:
        answers, problem = reader.communicate("".join(f"{n:x}\n" for n in range(2048)), timeout=120)
    assert "with_alloca\t\t0\t0" in answers
    assert "corrupt" in problem


def test_asyncio_tasks():
    script = (
        "import asyncio\nasync def main():\n never = asyncio.Event()\n"
        " tasks = [asyncio.create_task(never.wait()) for _ in range(66000)]\n"
        " await asyncio.sleep(0)\n print(flush=True)\n await asyncio.sleep(120)\n"
        "asyncio.run(main())"
    )
    needs.root()
    with running(PYTHON, "-c", script, stdout=PIPE) as target:
        target.stdout.readline()
        result = run("dump", "-p", target.pid, megabytes=512)
    assert "over 65,536 asyncio tasks" in result.stderr


def test_threads_of_a_core():
    first = core.thread(0, 0, 0, -1)
    threads = [first[:52] + struct.pack("<i", tid) + first[56:] for tid in range(1, 66001)]
    Path("core").write_bytes(core.pack([(core.PT_NOTE, 0, 0, b"".join(threads))]))
    result = run("dump", "--core", "core", megabytes=512)
    assert result.stdout.count("\nThread ") == 65536
    assert "the core has 66000 threads, and only the first 65536 are shown" in result.stderr


def test_events_of_an_import():
    perf.write_pipe("perf.data", [perf.Record(perf.ATTR, 0, perf_data.attr(False))] * 16385)
    assert "its list of events makes no sense" in run("import", status=1).stderr


def with_chunks(*chunks):
    """A small recording that begins with them."""
    Path("a.sl").write_bytes(header() + b"".join([*chunks, *one_thread({"main": 5}).chunks()]))
    return "a.sl"


def misdeclared(raw_size):
    stored = zstandard.compress(bytes(64 << 20))
    checked = struct.pack("<III", synthetic.STRINGS, len(stored), raw_size) + stored
    return b"\xf1SLC" + struct.pack("<I", zlib.crc32(checked)) + checked


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: misdeclared(64 << 20), id="size"),
        pytest.param(lambda: misdeclared(16 << 20), id="hidden size"),
        pytest.param(lambda: rows_chunk(synthetic.NOTES, 0, [(0,)] * (MAX_ROWS + 1)), id="rows"),
        pytest.param(
            lambda: chunk(synthetic.STRINGS, b"\1\1" + varint(65537) + b"a" * 65537), id="string"
        ),
    ],
)
def test_an_oversized_chunk_counts_as_damaged(make):
    result = run("export", with_chunks(make()), "-f", "folded", megabytes=40)
    assert result.stdout == "app;main 5\n"
    assert "a.sl has 1 damaged chunk" in result.stderr


def many_names():
    for first in range(1, 5500, 250):
        names = (varint(65000) + b"%8d" % n + b"a" * 64992 for n in range(first, first + 250))
        yield chunk(synthetic.STRINGS, varint(first) + varint(250) + b"".join(names))


def many_rows():
    yield chunk(synthetic.STRINGS, b"\1\1\1a")
    yield rows_chunk(synthetic.NOTES, 0, [(1,)] * MAX_ROWS) * 2000


@pytest.mark.parametrize("make", [many_names, many_rows])
def test_tables_that_unpack_to_too_much(make):
    result = run("info", with_chunks(*make()), status=1)
    assert result.stderr.endswith("unpacks to far more than any real recording of its size\n")


def test_false_markers_between_intact_chunks():
    false = b"\xf1SLC" + struct.pack("<IIII", 0, 1, 8 << 20, 16 << 20)
    tail = (false + chunk(1000, b"")) * 300000
    Path("a.sl").write_bytes(one_thread({"main": 5}).save("a.sl").read_bytes() + tail)
    result = run("export", "a.sl", "-f", "folded")
    assert result.stdout == "app;main 5\n"
    assert "damaged chunks" in result.stderr


@pytest.fixture(scope="module")
def too_deep(tmp_path_factory):
    return one_thread({("f",) * 100000: 1}).save(tmp_path_factory.mktemp("deep") / "a.sl")


def test_frames_of_a_stack_in_a_file(too_deep):
    folded = run("export", too_deep, "-f", "folded", "--root=none").stdout
    assert folded == "f;" * 32768 + "[truncated stack] 1\n"
    for way in "tree", "callers", "function":
        assert json.loads(run("report", too_deep, "--by", way, "--json", "--depth=9").stdout)[
            "rows"
        ]
    for name in "flamegraph", "html", "speedscope", "chrometrace", "perfetto", "firefox", "pprof":
        assert run("export", too_deep, "-f", name, "-o", "-", text=False).stdout


def test_warnings():
    unnamed = [perf_data.mapping(0x10000 * n, b"/gone/%d.so" % n) for n in range(1, 300)] + [
        perf_data.sample(100, 10**6 * n, 0x10000 * n, copies_stack=True) for n in range(1, 300)
    ]
    Path("perf.data").write_bytes(perf_data.as_pipe(True, unnamed))
    run("import")
    warnings = Recorded("stackline.sl").info["warnings"]
    assert (len(warnings), warnings[-1]) == (201, "further warnings were dropped")
