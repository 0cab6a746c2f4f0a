"""The unwind rules of the build for arm64, which runs here under qemu-user."""

import re
from collections import Counter
from pathlib import Path

import pytest
from support import arm64, unwind

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(1800)]

# The share of instructions whose inferred rule counts from the same register as the compiler's.
LIBRARIES = {"libc.so.6": 0.85, "libstdc++.so.6": 0.6}
REGISTERS = {"sp": 31} | {f"x{number}": number for number in range(31)}


def library(name):
    return (arm64.root() / "usr/lib/aarch64-linux-gnu" / name).resolve()


def rows_of(path):
    return unwind.Rows(path, tool=arm64.emulated("tests/bin/tool_unwind"))


def return_place(rule):
    return "u" if rule.flags & unwind.RETURN_IN_REGISTER else f"c{rule.return_offset:+}"


@pytest.mark.parametrize("name", LIBRARIES)
def test_rows_equal_readelf(name):
    rows, compared, different = rows_of(library(name)), 0, []
    for start, _, row in unwind.readelf_rows(library(name)):
        rule, cfa = rows.at(start), re.fullmatch(r"(\w+)\+(\d+)", row["CFA"])
        if cfa and rule.kind == unwind.OFFSET and re.fullmatch(r"u|c.\d+", row.get("ra", "u")):
            compared += 1
            ours = rule.register, rule.offset, return_place(rule)
            if ours != (REGISTERS[cfa[1]], int(cfa[2]), row.get("ra", "u")):
                different.append((hex(start), rule, row))
    assert compared > 10_000 and not different


@pytest.mark.parametrize("name", LIBRARIES)
def test_inference_agrees_with_the_compiler(name):
    truth, inferred = rows_of(library(name)), rows_of(unwind.without_cfi(library(name), "bare"))
    text = unwind.output(f"{arm64.TOOLS}objdump", "-d", "--no-show-raw-insn", library(name))
    outcomes, different = Counter(), []
    for address in re.findall(r"^ *(\w+):\t(?!nop|udf)", text, re.MULTILINE):
        true, rule = truth.at(int(address, 16)), inferred.at(int(address, 16))
        if true.kind != unwind.OFFSET:
            continue
        comparable = rule.kind != unwind.NONE and rule.register == true.register
        outcomes[comparable] += 1
        # The compiler may note a save or a restore late.
        places = {return_place(rule), return_place(true)} - {"u"}
        if comparable and (rule.offset != true.offset or len(places) > 1):
            different.append((address, rule, true))
    assert not different
    assert outcomes[True] >= LIBRARIES[name] * outcomes.total()


def test_the_units_that_know_the_processor(tmp_path):
    """In the guest, since qemu-user has no ptrace."""
    *_, sysroot, program = arm64.emulated("tests/bin/test_registers")
    cmocka = Path(sysroot, "usr/lib/aarch64-linux-gnu/libcmocka.so.0")
    script = f"LD_PRELOAD={cmocka} test_registers"
    log = (arm64.run_in_guest(script, tmp_path, [program], [cmocka]) / "log").read_text()
    assert "PASSED" in log and "FAILED" not in log, log
