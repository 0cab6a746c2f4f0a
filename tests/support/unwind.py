"""Unwind rows as stackline makes them, and as readelf prints them."""

import bisect
import re
import struct
import subprocess
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from support import needs
from support.cli import BUILD

NONE, ROOT, OFFSET, DEREF, PLT, SIGNAL, FRAME_POINTER, INDEXED = range(8)
RETURN_IN_REGISTER, SAVED_FROM_FP, FP_SAVED, FP_LOST, BASE_SAVED, BASE_LOST = 1, 2, 4, 8, 16, 32
INJECTED_CALL = 256
REGISTERS = ["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"]
REGISTERS += [f"r{number}" for number in range(8, 16)]
FP, SP = 6, 7
PT_GNU_EH_FRAME = 0x6474E550


class Rule(NamedTuple):
    kind: int
    register: int = 0
    flags: int = 0
    offset: int = 0
    addend: int = 0
    return_offset: int = 0
    fp_offset: int = 0
    base_offset: int = 0


class Rows:
    """The rows of a whole file, or of the (start, end) ranges, which must ascend."""

    def __init__(self, path, *ranges, tool=(BUILD / "tests/bin/tool_unwind",)):
        bounds = [str(bound) for pair in ranges for bound in pair]
        lines = output(*tool, path, *bounds).splitlines()
        self.problem = lines.pop()[8:] if lines and lines[-1].startswith("problem") else None
        self.addresses, self.rules, seen = [], [], {}
        for line in lines:
            address, _, fields = line.partition(" ")
            if fields not in seen:
                seen[fields] = Rule(*map(int, fields.split()))
            self.addresses.append(int(address, 16))
            self.rules.append(seen[fields])

    def at(self, address):
        return self.rules[bisect.bisect_right(self.addresses, address) - 1]

    def within(self, start, end):
        first = bisect.bisect_right(self.addresses, start) - 1
        return set(self.rules[first : bisect.bisect_left(self.addresses, end)])


def output(*command, **options):
    return subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=300, **options
    ).stdout


def readelf_rows(path, wanted=bool):
    """Yields (start, end, {column: text}) for each row of each FDE whose start is `wanted`."""
    text = output(needs.tool("readelf"), "--debug-dump=frames-interp,no-follow-links", path)
    initial = {}
    for record in text.split("\n\n"):
        head, _, table = record.strip("\n").partition("\n")
        if " CIE " in head:
            initial[head[:8]] = dict(table_rows(table)).get(0, {})
        elif found := re.search(r"FDE cie=(\w+) pc=(\w+)\.\.(\w+)", head):
            start, end = int(found[2], 16), int(found[3], 16)
            rows = (table_rows(table) or [(start, initial[found[1]])]) if wanted(start) else []
            for (address, row), (after, _) in pairwise([*rows, (end, None)]):
                if address < min(after, end):
                    yield address, min(after, end), row


def table_rows(table):
    lines = [line.split() for line in re.sub(r"r\d+ \((\w+)\)", r"\1", table).splitlines()]
    return [
        (int(cells[0], 16), dict(zip(lines[0][1:], cells[1:], strict=True))) for cells in lines[1:]
    ]


def instructions(path, *options):
    """[(address, text)], without the padding."""
    text = output(needs.tool("objdump"), "-d", "--no-show-raw-insn", *options, path)
    found = re.findall(r"^ *(\w+):\t(.*)", text, re.MULTILINE)
    padding = re.compile(r"nop|int3|xchg +%ax,%ax|add +%al,\(%rax\)")
    return [(int(address, 16), line) for address, line in found if not padding.search(line)]


def symbols(path):
    """{name: (start, end)}"""
    lines = output(needs.tool("nm"), "-S", "--defined-only", path).splitlines()
    rows = [line.split(maxsplit=3) for line in lines]
    return {r[3]: (int(r[0], 16), int(r[0], 16) + int(r[1], 16)) for r in rows if len(r) == 4}


def starts(path):
    """{name: address}, also of the symbols that have no size."""
    lines = output(needs.tool("nm"), "--defined-only", path).splitlines()
    return {line[19:]: int(line[:16], 16) for line in lines}


def entry_point(path):
    with Path(path).open("rb") as file:
        return int.from_bytes(file.read(32)[24:], "little")


def section(path, name):
    """(address, file offset, size)"""
    text = output(needs.tool("readelf"), "-SW", path)
    found = re.search(rf" {re.escape(name)} +\w+ +(\w+) (\w+) (\w+)", text)
    return tuple(int(field, 16) for field in found.groups())


def without_header(image):
    """The image, with nothing that points to .eh_frame_hdr."""
    image = bytearray(image)
    (table,), (count,) = struct.unpack_from("<Q", image, 32), struct.unpack_from("<H", image, 56)
    for place in range(table, table + 56 * count, 56):
        if struct.unpack_from("<I", image, place) == (PT_GNU_EH_FRAME,):
            struct.pack_into("<I", image, place, 0)
    return bytes(image)


def without_cfi(path, copy):
    copy = Path(copy)
    copy.write_bytes(
        without_header(Path(path).read_bytes()).replace(b".eh_frame\0", b".no_frame\0")
    )
    return copy
