"""The rules that are made from a file, against readelf, the Go runtime and the compiler's CFI."""

import random
import re
import subprocess
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from support import needs, unwind
from support.cli import BUILD
from support.frame_builds import c_frames, go_frames
from support.unwind import FP, REGISTERS, SP, Rows, Rule

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
LIBC = LIBRARIES / "libc.so.6"
MUSL = Path("/usr/lib/x86_64-linux-musl/libc.so")
AT_ENTRY = Rule(unwind.OFFSET, SP, offset=8, return_offset=-8)
slow = pytest.mark.slow


def installed(path):
    return path if Path(path).exists() else needs.lack(f"{path} is not installed")


def rule_from_readelf(row):
    """None where the row has an expression, which readelf does not spell out."""
    if row.get("ra") == "u":
        return Rule(unwind.ROOT)
    if "rsp" in row or any("exp" in row.get(name, "") for name in ("CFA", "ra", "rbp", "rbx")):
        return None
    register, _, offset = row["CFA"].replace("-", "+-").partition("+")
    in_register = row["ra"] in REGISTERS
    fields = {"return_offset": REGISTERS.index(row["ra"]) if in_register else int(row["ra"][1:])}
    flags = unwind.RETURN_IN_REGISTER * in_register
    for name, field, saved, lost in [
        ("rbp", "fp_offset", unwind.FP_SAVED, unwind.FP_LOST),
        ("rbx", "base_offset", unwind.BASE_SAVED, unwind.BASE_LOST),
    ]:
        place = row.get(name, "u")
        if place.startswith("c"):
            fields[field] = int(place[1:])
            flags |= saved
        elif place not in ("u", "s"):
            flags |= lost
    return Rule(unwind.OFFSET, REGISTERS.index(register), flags, int(offset), **fields)


def assert_belied_by_code(path, rows, start, end, row):
    """An entry that says nothing gives way to the code, if that begins by making a frame."""
    assert row == {"CFA": "rsp+8", "ra": "c-8"}, (hex(start), row)
    code = unwind.instructions(path, f"--start-address={start}", f"--stop-address={end}")
    for (_, text), (after, _) in pairwise(code[:4]):
        if found := re.fullmatch(r"push .*|sub +\$(\w+),%rsp", text):
            [rule] = rows.within(after, after + 1)
            assert rule.offset == 8 + int(found[1] or "8", 0)
            return
    pytest.fail(f"nothing belies the entry at {start:x}")


def assert_rows_equal_readelf(path, at_least):
    rows = Rows(path)
    compared = 0
    for start, end, row in unwind.readelf_rows(path):
        if expected := rule_from_readelf(row):
            if rows.within(start, end) != {expected}:
                assert_belied_by_code(path, rows, start, end, row)
            compared += 1
    assert compared >= at_least
    assert rows.problem is None


@pytest.mark.parametrize(
    "path",
    [
        LIBRARIES / "ld-linux-x86-64.so.2",
        pytest.param(LIBC, marks=slow),
        pytest.param(LIBRARIES / "libstdc++.so.6", marks=slow),
        pytest.param(LIBRARIES / "libcrypto.so.3", marks=slow),
        pytest.param(Path("/usr/bin/python3"), marks=slow),
    ],
    ids=lambda path: path.name,
)
def test_rows_equal_readelf(path):
    assert_rows_equal_readelf(installed(path), at_least=1000)


@slow
def test_blocks_of_a_huge_library_equal_readelf():
    path = installed(max(LIBRARIES.glob("libLLVM-*.so*"), default=LIBRARIES / "libLLVM.so"))
    text, _, size = unwind.section(path, ".text")
    blocks = sorted(random.Random(1).sample(range((text >> 16) + 1, (text + size) >> 16), 40))
    rows = Rows(path, *[(block << 16, block + 1 << 16) for block in blocks])
    compared = 0
    for start, _, row in unwind.readelf_rows(path, lambda start: start >> 16 in blocks):
        if start >> 16 in blocks and (expected := rule_from_readelf(row)):
            assert rows.at(start) == expected, hex(start)
            compared += 1
    assert compared > 10_000


@pytest.mark.parametrize("build", ["debug_frame", "compressed_debug_frame", "static"])
def test_tables_without_a_header_equal_readelf(build):
    copy = Path("copy")
    copy.write_bytes(unwind.without_header(c_frames(build).read_bytes()))
    assert_rows_equal_readelf(copy, at_least=50)


def test_section_headers_are_not_needed():
    image = bytearray(LIBC.read_bytes())
    image[40:48], image[60:64] = bytes(8), bytes(4)
    Path("bare").write_bytes(image)
    start, _, size = unwind.section(LIBC, ".text")
    code = (start, start + size)
    assert Rows("bare", code).rules == Rows(LIBC, code).rules


def assembled(directives):
    """The rule after these CFI directives, and the file's problem."""
    Path("f.s").write_text(
        f".globl f\nf: .cfi_startproc\nnop\n{directives}\nret\n.cfi_endproc\n.size f,2"
    )
    unwind.output(needs.tool("gcc"), "-shared", "-nostdlib", "f.s", "-o", "f.so")
    rows = Rows("f.so")
    return rows.at(unwind.symbols("f.so")["f"][0] + 1), rows.problem


@pytest.mark.parametrize(
    ("directives", "expected"),
    [
        # *(rsp + 152) + 8
        (".cfi_escape 0x0f,6,0x77,0x98,1,6,0x23,8", Rule(unwind.DEREF, SP, 0, 152, 8, -8)),
        # *(rsp + 8 + r9 * 8) + 8
        (
            ".cfi_escape 0x0f,10,0x77,8,0x79,0,0x38,0x1e,0x22,6,0x23,8",
            Rule(unwind.INDEXED, 9, 0, 8, 8, -8),
        ),
        # *(rbp - 8), with rbp at *rbp and rbx at *(rbp - 16)
        (
            ".cfi_escape 0x0f,3,0x76,0x78,6, 0x10,6,2,0x76,0, 0x10,3,2,0x76,0x70",
            Rule(unwind.DEREF, FP, 2 | 4 | 16, -8, 0, -8, 0, -16),
        ),
        (
            ".cfi_escape 0x0f,11,0x77,8,0x80,0,0x3f,0x1a,0x3b,0x2a,0x33,0x24,0x22",
            Rule(unwind.PLT, SP, 0, 8, 11),
        ),
        (".cfi_signal_frame\n.cfi_escape 0x0f,4,0x77,0xa0,1,6", Rule(unwind.SIGNAL)),
        (".cfi_def_cfa_offset 0\n.cfi_register rip, rdi", Rule(unwind.OFFSET, SP, 1, 0, 0, 5)),
        (".cfi_undefined rip", Rule(unwind.ROOT)),
        (".cfi_val_offset rbp, -16\n.cfi_undefined rbx", AT_ENTRY._replace(flags=8 | 32)),
        (".cfi_escape 0x2e,16\n.cfi_def_cfa_offset 320784", AT_ENTRY._replace(offset=320784)),
        (".cfi_remember_state\n.cfi_def_cfa rbp, 16\n.cfi_restore_state", AT_ENTRY),
        (".cfi_offset rbp, -40000", AT_ENTRY._replace(flags=unwind.FP_LOST)),
        # **(rsp + 8)
        (".cfi_escape 0x0f,4,0x77,8,6,6", Rule(unwind.NONE)),
        (".cfi_offset rsp, -24", Rule(unwind.NONE)),
    ],
)
def test_rare_forms(directives, expected):
    assert assembled(directives) == (expected, None)


def test_a_corrupt_entry_costs_only_its_function():
    program = c_frames("plain")
    start, end = unwind.symbols(program)["in_calls"]
    entries = unwind.output("readelf", "--debug-dump=frames", program).splitlines()
    (head,) = [line for line in entries if f"pc={start:016x}" in line]
    image = bytearray(program.read_bytes())
    image[unwind.section(program, ".eh_frame")[1] + int(head[:8], 16) + 17] = 0x3F
    Path("corrupt").write_bytes(image)

    whole, rows = Rows(program), Rows("corrupt")
    assert rows.problem == "its .eh_frame is corrupt"
    assert rows.within(start, end) == {Rule(unwind.NONE)}
    others = [address for address in whole.addresses if not start <= address < end]
    assert [rows.at(address) for address in others] == [whole.at(address) for address in others]


@slow
@pytest.mark.parametrize(
    ("program", "names"),
    [
        (lambda: c_frames("plain"), [".eh_frame", ".eh_frame_hdr", ".text", ".plt"]),
        (lambda: c_frames("debug_frame"), [".debug_frame"]),
        (lambda: c_frames("musl_static"), [".text", ".symtab"]),
        (lambda: go_frames("stripped"), [".gopclntab"]),
    ],
    ids=["eh_frame", "debug_frame", "code", "go"],
)
def test_random_damage_neither_crashes_nor_hangs(program, names):
    path = program()
    places = [unwind.section(path, name)[1:] for name in names]
    text, _, text_size = unwind.section(path, ".text")
    addresses = "".join(f"{address:x}\n" for address in range(text, text + text_size, 997))
    rng = random.Random(7)
    for _ in range(15 if text_size > 100_000 else 60):
        image = bytearray(path.read_bytes())
        offset, size = rng.choice(places)
        reach = rng.choice([min(size, 80), size])
        for _ in range(rng.choice([1, 1 + reach // 200, 1 + reach // 10])):
            image[offset + rng.randrange(reach)] = rng.choice([0, 0xFF, rng.randrange(256)])
        Path("damaged").write_bytes(image)
        rows = Rows("damaged")
        assert rows.addresses == sorted(set(rows.addresses))
        unwind.output(
            BUILD / "tests/bin/tool_go_table", "damaged", input=addresses, errors="replace"
        )


@slow
@pytest.mark.parametrize("name", ["libz.so.1", "libsqlite3.so.0", "liblzma.so.5", "libdw.so.1"])
def test_inference_agrees_with_the_compiler(name):
    path = installed(LIBRARIES / name)
    truth, inferred = Rows(path), Rows(unwind.without_cfi(path, "bare"))
    outcomes = Counter()
    for address, _ in unwind.instructions(path):
        true, rule = truth.at(address), inferred.at(address)
        if true.kind != unwind.OFFSET:
            continue
        comparable = rule.kind != unwind.NONE and rule.register == true.register
        outcomes[comparable] += 1
        if comparable:
            assert rule.offset == true.offset, hex(address)
            # The compiler notes a save late, and a restore never.
            assert rule.fp_offset == true.fp_offset or 0 in (rule.fp_offset, true.fp_offset)
            assert rule.base_offset == true.base_offset or 0 in (rule.base_offset, true.base_offset)
    assert outcomes[True] >= 0.97 * outcomes.total()


@pytest.mark.parametrize("build", ["plain", "no_tables", "frame_pointers", "lld", "mold"])
def test_every_instruction_of_a_program_has_a_rule(build):
    program = c_frames(build)
    rows = Rows(program)
    assert [line for at, line in unwind.instructions(program) if not rows.at(at).kind] == []


def test_a_callback_that_only_jumps_through_a_pointer_has_a_rule():
    """musl's qsort hands such a one to qsort_r."""
    code = unwind.instructions(installed(MUSL), "--disassemble=qsort")
    [callback] = [int(line.split("# ")[1].split()[0], 16) for _, line in code if "lea" in line]
    assert Rows(MUSL).at(callback) == AT_ENTRY


@pytest.mark.parametrize("build", ["plain", "no_tables"])
def test_a_realigned_frame_gives_fp_back_when_it_leaves(build):
    program = c_frames(build)
    rows = Rows(program)
    code = unwind.instructions(program, "--disassemble=aligned_frame")
    call, leave = ([at for at, line in code if line.startswith(name)] for name in ("call", "leave"))
    assert rows.at(call[0]) == Rule(
        unwind.DEREF, FP, unwind.SAVED_FROM_FP | unwind.FP_SAVED, -8, 0, -8
    )
    assert [rows.at(at).flags for at, _ in code if at > leave[0]] == [0, 0]


@pytest.mark.parametrize("build", ["lld", "mold"])
def test_a_plt_without_cfi_counts_its_pushes(build):
    rows = Rows(c_frames(build))
    code = unwind.instructions(c_frames(build), "-j", ".plt")
    jumps = [rows.at(at).offset for at, line in code if line.startswith("jmp")]
    # The resolver gets two words, and lld's entries push the first of them.
    assert jumps[0] == 24
    assert jumps[1:5] == ([8, 16, 8, 16] if build == "lld" else [8] * 4)


@slow
@pytest.mark.parametrize(
    "path",
    [MUSL, LIBRARIES / "libgmp.so.10", LIBRARIES / "libjpeg.so.62"],
    ids=["musl", "gmp", "jpeg"],
)
def test_libraries_that_lack_cfi_are_covered(path):
    rows = Rows(installed(path))
    kinds = Counter(rows.at(address).kind for address, _ in unwind.instructions(path))
    assert kinds[unwind.NONE] <= 0.005 * kinds.total()


@slow
@pytest.mark.parametrize("build", ["plain", "old"])
def test_go_depths_equal_its_dwarf(build):
    program = go_frames(build)
    unwind.output("objcopy", "-R", ".debug_frame", program, "bare")
    rows = Rows("bare")
    kinds = Counter()
    for start, _, row in unwind.readelf_rows(program):
        rule = rows.at(start)
        kinds[rule.kind] += 1
        if rule.kind == unwind.OFFSET:
            assert f"rsp+{rule.offset}" == row["CFA"], hex(start)
    assert kinds[unwind.OFFSET] > 0.99 * kinds.total() > 5000
    # A goroutine is often preempted at the first byte of a function.
    preempt, _ = unwind.symbols(program)["runtime.asyncPreempt.abi0"]
    assert rows.at(preempt).flags & unwind.INJECTED_CALL


@slow
@pytest.mark.parametrize("build", ["plain", "cgo_pie", "old", "old_cgo_pie"])
def test_go_names_and_lines_equal_the_runtimes(build):
    program = go_frames(build)
    said = subprocess.run([program], capture_output=True, text=True, check=True).stderr
    functions = unwind.symbols(program)
    expected = {}
    for line in said.splitlines():
        distance, rest = line.split(" ", 1)
        if not rest.endswith(" 0"):
            expected[functions["main.main"][0] + int(distance)] = rest.rsplit(" ", 2)
    in_leaf = range(*functions["main.leaf"])

    asked = "".join(f"{address:x}\n" for address in [*expected, *in_leaf])
    answer = unwind.output(BUILD / "tests/bin/tool_go_table", program, input=asked)
    frames = [line.split("\t") for line in answer.splitlines()]
    assert len(expected) > 5000
    for (name, *place), found in zip(expected.values(), frames, strict=False):
        # The runtime shortens type arguments.
        assert [found[0].split("[")[0], *found[1:3]] == [name.split("[")[0], *place]
    chains = {tuple(found[::3]) for found in frames[len(expected) :]}
    assert ("main.inlinedInner", "main.inlinedOuter", "main.leaf") in chains
