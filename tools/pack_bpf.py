"""Readies a compiled kernel program for embedding, so that the build needs no bpftool.

    python3 tools/pack_bpf.py OBJECT PACKED [HEADER]

PACKED is the object without its DWARF, which clang cannot leave out and still write BTF. HEADER
lists its maps and programs, for engine/bpf/skeleton.h.
"""

import struct
import sys
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
TABLE_AT, COUNT_AT, HEADER_SIZE = 0x28, 0x3C, 0x40
NO_BITS, EXECUTABLE = 8, 4
GLOBAL_OBJECT, GLOBAL_FUNCTION = 0x11, 0x12


@dataclass
class Section:
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Elf:
    def __init__(self, data: bytes) -> None:
        self.data = data
        (table,) = struct.unpack_from("<Q", data, TABLE_AT)
        count, names = struct.unpack_from("<HH", data, COUNT_AT)
        rows = SECTION.iter_unpack(data[table : table + count * SECTION.size])
        self.sections = [Section(*row) for row in rows]
        self.names = self.contents(self.sections[names])  # clang has those of symbols here too.

    def contents(self, section: Section) -> bytes:
        return self.data[section.offset : section.offset + section.size]

    def text(self, offset: int) -> str:
        return self.names[offset : self.names.index(0, offset)].decode()

    def symbols(self, kind: int) -> Iterator[tuple[str, Section]]:
        table = next(each for each in self.sections if self.text(each.name) == ".symtab")
        for name, info, _, index, _, _ in SYMBOL.iter_unpack(self.contents(table)):
            if info == kind:
                yield self.text(name), self.sections[index]


def without_dwarf(elf: Elf) -> bytes:
    """And without relocations that only a linker reads. The sections stay, but empty."""
    out, table = bytearray(elf.data[:HEADER_SIZE]), bytearray(SECTION.size)
    for section in elf.sections[1:]:
        out += bytes(-len(out) % 8)
        moved = Section(*astuple(section))
        moved.offset = len(out)
        if ".debug_" in elf.text(section.name) or elf.text(section.name) == ".rel.BTF.ext":
            moved.size = 0
        elif section.kind != NO_BITS:
            out += elf.contents(section)
        table += SECTION.pack(*astuple(moved))
    out += bytes(-len(out) % 8)
    struct.pack_into("<Q", out, TABLE_AT, len(out))
    return bytes(out + table)


def lists(elf: Elf) -> str:
    maps = [name for name, where in elf.symbols(GLOBAL_OBJECT) if elf.text(where.name) == ".maps"]
    programs = [
        name
        for name, where in elf.symbols(GLOBAL_FUNCTION)
        if where.flags & EXECUTABLE and elf.text(where.name) != ".text"
    ]
    return "".join(
        f"#define EACH_SAMPLER_{kind}(X) {' '.join(f'X({name})' for name in names)}\n"
        for kind, names in (("MAP", maps), ("PROGRAM", programs))
    )


def main(source: str, packed: str, header: str = "") -> None:
    elf = Elf(Path(source).read_bytes())
    Path(packed).write_bytes(without_dwarf(elf))
    if header:
        Path(header).write_text(lists(elf))


if __name__ == "__main__":
    main(*sys.argv[1:])
