"""stackline annotate --asm, and the machine code that a recording keeps for it."""

import io
import re
import shutil
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import zstandard
from support import needs, readers
from support.cli import samples, stackline, stackline_json
from support.record import compile_c, record
from support.synthetic import CODE, Frame, header, one_thread, python

EM_RISCV = 243
PREFIXES = r"^((cs|data16|notrack|bnd|rex\S*) )+"
ALIASES = {"movabs": "mov", "xchg": "nop", "repz": "rep"}


def tool(*command):
    return subprocess.check_output([needs.tool(command[0]), *map(str, command[1:])], text=True)


def objdump(program, *options):
    """{address: text}"""
    text = tool("objdump", "-d", "-Mintel", "--no-show-raw-insn", *options, program)
    found = re.findall(r"^ *([0-9a-f]+):\t(.*)", text, re.M)
    return {int(address, 16): re.sub(PREFIXES, "", line) for address, line in found}


def mnemonic(text):
    return ALIASES.get(text.split()[0], text.split()[0])


def instructions(*arguments):
    return stackline_json("annotate", "--asm", *arguments)["rows"]


def chunks(path):
    """[(kind, all its bytes)]"""
    data, at = Path(path).read_bytes(), 16
    while at < len(data):
        kind, stored = struct.unpack_from("<II", data, at + 8)
        yield kind, data[at : (at := at + 20 + stored)]


def kept_bytes(path):
    """Its code, and 32 for each callee, read as docs/format.md says."""
    bodies = (zstandard.decompress(whole[20:]) for kind, whole in chunks(path) if kind == CODE)
    stream, size = io.BytesIO(b"".join(bodies)), 0

    def number():
        (byte,) = stream.read(1)
        return byte & 127 | (number() << 7 if byte > 127 else 0)

    while stream.tell() < len(stream.getbuffer()):
        for _ in range(number()):
            stream.read(number())
        *_, code = (number() for _ in range(5))
        stream.read(code)
        *_, callees = (len([number() for _ in range(width * number())]) for width in (4, 2, 2))
        size += code + 32 * callees // 2
    return size


def without_code(path):
    kept = (whole for kind, whole in chunks(path) if kind != CODE)
    Path("bare.sl").write_bytes(header() + b"".join(kept))
    return "bare.sl"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """(the recording, its program, the path at which that ran and no longer is)"""
    folder = tmp_path_factory.mktemp("instructions")
    program = compile_c("instructions.c", "-g", output=folder / "kept")
    gone = Path(shutil.copy(program, folder / "gone"))
    made = record(gone, output=folder / "a.sl")
    gone.unlink()
    return made.path, program, gone


@pytest.mark.slow
def test_instructions_are_those_of_objdump_when_the_program_is_gone(recorded):
    path, program, _ = recorded
    rows, theirs = instructions("work", path), objdump(program, "--disassemble=work")
    assert [(row["address"], mnemonic(row["text"])) for row in rows] == [
        (address, mnemonic(text)) for address, text in theirs.items()
    ]
    for row in rows:
        target = re.fullmatch(r"(?:j\w+|call) +(\w+) <(.*?)(\+0x\w+)?>", theirs[row["address"]])
        if target and int(target[1], 16) in theirs:
            assert row["jumps_to"] == int(target[1], 16)
        elif target:
            assert row["text"].endswith(f" 0x{target[1]} <{target[2].removesuffix('.cold')}>")
    assert any(row["text"].endswith("<rand@plt>") for row in rows)


@pytest.mark.slow
def test_lines_and_inlined_functions_are_those_of_addr2line(recorded):
    path, program, _ = recorded
    rows = [row for row in instructions("work", path) if mnemonic(row["text"]) != "nop"]
    text = tool("addr2line", "-aife", program, *(hex(row["address"]) for row in rows))
    for row, block in zip(rows, re.split(r"^0x\w+\n", text, flags=re.M)[1:], strict=True):
        chain = re.findall(r"(\w+)\n(.*):(\d+)", block)
        places = [row, *row["inlined"]]
        names = [*(each["function"] for each in row["inlined"]), "work"]
        assert chain == [(n, p["file"], str(p["line"])) for n, p in zip(names, places, strict=True)]
    assert max(len(row["inlined"]) for row in rows) == 2


@pytest.mark.slow
def test_samples_add_up_to_the_self_time(recorded):
    path = recorded[0]

    def own(name, *options):
        rows = stackline_json("report", path, "--all", *options)["rows"]
        return sum(row["self_samples"] for row in rows if row["name"] == name)

    taken = samples(path, "--no-inline")
    at = Counter(int(each.address, 16) for each in taken if each.stack[-1] == "work")
    rows = instructions("work", path)
    assert {row["address"]: row["self_samples"] for row in rows if row["self_samples"]} == at
    assert at.total() == own("work", "--no-inline") > 200
    assert at.total() == own("work") + own("step") + own("mix")

    inlined = instructions("step", path)
    assert sum(row["self_samples"] for row in inlined) == own("step") + own("mix")
    assert all("step" in [each["function"] for each in row["inlined"]] for row in inlined)
    middle = "--to", f"{taken[len(taken) // 2].time:.6f}"
    early = instructions("work", path, *middle)
    assert sum(row["self_samples"] for row in early) == own("work", "--no-inline", *middle)


@pytest.mark.slow
def test_code_that_was_not_kept_comes_from_a_file_of_the_same_build_alone(recorded):
    path, program, gone = recorded
    bare = without_code(path)
    shutil.copy(compile_c("instructions.c", "-O1"), gone)
    try:
        assert not any(row["has_code"] for row in instructions("work", bare))
        assert "no file of its build" in stackline("annotate", "work", bare, "--asm").stdout
        shutil.copy(program, gone)
        assert instructions("work", bare) == instructions("work", path)
    finally:
        gone.unlink()


@pytest.mark.slow
def test_pprof_has_the_same_addresses(recorded):
    path, program, _ = recorded
    stackline("export", path, "-o", "a.pprof")
    text = readers.go_pprof("a.pprof", "-sample_index=samples", "-disasm=work", program)
    found = re.findall(r"^ +(\d+) +\d+ +(\w+): ", text, re.M)
    rows = [row for row in instructions("work", path) if row["self_samples"]]
    assert [(int(n), int(at, 16)) for n, at in found] == [
        (row["self_samples"], row["address"]) for row in rows
    ]


@pytest.mark.slow
def test_symbolize_gives_the_code_its_lines():
    program = compile_c("instructions.c", "-g")
    tool("strip", program, "-o", "stripped")
    record("./stripped")
    name = stackline_json("report", "test.sl")["rows"][0]["name"]
    before = instructions(name, "test.sl")
    Path("stripped").unlink()
    Path("debug").mkdir()
    shutil.move(program, "debug/stripped")
    stackline("symbolize", "test.sl", "--symbol-dir", "debug")
    shutil.rmtree("debug")
    after = instructions("work", "test.sl")
    assert [row["address"] for row in before] == [row["address"] for row in after]
    assert not any(row["line"] for row in before) and after[0]["line"] == 22


@pytest.mark.slow
def test_two_builds_without_an_id_at_one_path_get_no_code():
    for level in "12":
        compile_c("instructions.c", f"-O{level}", "-Wl,--build-id=none", output=level)
    record("sh", "-c", "cp 1 app; ./app; rm app; cp 2 app; ./app; true")
    rows = instructions("work", "test.sl")
    assert rows and not any(row["has_code"] for row in rows)
    record("./2")
    assert all(row["has_code"] for row in instructions("work", "test.sl"))


@pytest.mark.slow
def test_the_code_of_an_execute_only_file_is_not_kept():
    program = compile_c("instructions.c")
    program.chmod(0o711)
    record(program)
    program.unlink()
    assert not any(row["has_code"] for row in instructions("work", "test.sl"))


@pytest.mark.slow
def test_a_large_program_keeps_its_busiest_code_within_the_limit():
    Path("a.cc").write_text("#include <regex>\nint main() { std::regex r; }")
    made = record("g++", "-fsyntax-only", "a.cc")
    assert 15 << 10 < kept_bytes("test.sl") <= (16 << 10) + 3 * made.info["samples"]
    leaves = Counter(s.stack[-1] for s in samples("test.sl") if s.frames[-1].kind == "native")
    rows = instructions(leaves.most_common(1)[0][0], "test.sl", "-n", "1")
    start, stop = rows[0]["address"], rows[-1]["address"] + 1
    theirs = objdump(rows[0]["module"], f"--start-address={start}", f"--stop-address={stop}")
    assert {row["address"] for row in rows} <= set(theirs)


# test edi, edi; je +7; dec edi; nop; jne -5; a byte that is no instruction; nop; ret
LOOP = bytes.fromhex("85ff 7407 ffcf 90 75fb 06 90 c3")


def synthetic(**code):
    made = one_thread({("main", python("job", "/a.py", 1)): 1, ("main", "caller", "other"): 1})
    work = Frame("work", build_id="ab")
    made.samples(1, ["main", work], count=3, address=0x1004)
    made.samples(1, ["main", work], count=1, address=0x1005)
    made.samples(1, ["main", work, "callee"], count=4, address=0x2000)
    made.code("/usr/bin/app", "ab", 0x1000, LOOP, **code)
    return made.save("a.sl")


def test_jumps_are_drawn():
    text = stackline("annotate", "work", synthetic(), "--asm").stdout
    assert [line[28:] for line in text.splitlines()[5:13]] == [
        "    test edi, edi",
        ",-- je 0x100b",
        "|,> dec edi",
        "||  nop",
        "|`- jne 0x1004",
        "|   (bad)",
        "|   nop",
        "`-> ret",
    ]
    assert re.search(r"100.0% +0.004 s +1004 ", text) and "just after a slow instruction" in text


def test_the_time_of_a_hidden_callee_is_at_no_instruction():
    rows = instructions("work", synthetic(), "--hide", "callee")
    assert [(r["address"], r["self_samples"]) for r in rows if r["self_samples"]] == [
        (0, 4),
        (0x1004, 4),
    ]


def test_code_of_an_unknown_processor_is_not_decoded():
    path = synthetic(machine=EM_RISCV)
    assert [(r["address"], r["text"]) for r in instructions("work", path)] == [
        (0x1004, ""),
        (0x1005, ""),
    ]
    assert (
        "a processor that stackline does not know"
        in stackline("annotate", "work", path, "--asm").stdout
    )


@pytest.mark.parametrize(
    ("name", "message"), [("job", "no machine code"), ("caller", "no sample was taken at an")]
)
def test_a_function_without_instructions_is_refused(name, message):
    assert message in stackline("annotate", name, synthetic(), "--asm", status=1).stderr
