"""The core of a process with two threads in subject.so, of which one has faulted."""

import gzip
import struct

from fuzz.seeds import elf

BASE, VDSO, GENERATED, STACK = 0x10000, 0x20000, 0x7000, 0x30000
PT_LOAD, PT_NOTE = 1, 4


def return_addresses(base):
    """Where the calls of subject.so return to."""
    image = elf.mapped()
    calls = [at for at in range(0x300, 0x800) if image[at] == 0xE8 and image[at + 4] == 0xFF]
    return [base + at + 5 for at in calls]


def stack():
    """Wherever a rule looks for the caller, there is one."""
    return struct.pack("<32Q", *(return_addresses(BASE) * 32)[:32])


def note(kind, body):
    return struct.pack("<III8s", 5, len(body), kind, b"CORE") + body + bytes(-len(body) % 4)


def thread(tid, signal, pc, call):
    registers = [0] * 27
    registers[4], registers[19] = STACK + 64, STACK  # rbp, rsp
    registers[10], registers[15] = -512, call  # rax, orig_rax
    registers[12], registers[13], registers[14] = 2, 128, STACK + 128  # rdx, rsi, rdi
    registers[16], registers[17] = pc, 0x33
    return note(1, struct.pack("<12xh18xi76x27q8x", signal, tid, *registers))


def pack(segments):
    headers = b"\x7fELF\2\1\1" + bytes(9)
    headers += struct.pack("<HHIQQQI6H", 4, 62, 1, 0, 64, 0, 0, 64, 56, len(segments), 0, 0, 0)
    offset = 64 + 56 * len(segments)
    for kind, flags, address, data in segments:
        headers += struct.pack("<II6Q", kind, flags, offset, address, 0, len(data), len(data), 1)
        offset += len(data)
    return headers + b"".join(data for *_, data in segments)


def core(pc, with_vdso):
    mappings = struct.pack("<8Q", 2, 4096, BASE, BASE + 4096, 0, BASE + 4096, BASE + 8192, 0)
    notes = [
        thread(100, 11, pc, -1),
        note(3, struct.pack("<16x4i8x16s80s", 0, 0, 100, 1, b"app", b"app --flag ")),
        note(0x53494749, struct.pack("<iii4xQ104x", 11, 0, 1, pc)),
        note(6, struct.pack("<6Q", 9, BASE, 33, VDSO, 0, 0)),
        note(0x46494C45, mappings + b"/subject.so\0" * 2),
        thread(101, 0, return_addresses(VDSO if with_vdso else BASE)[1], 202),
    ]
    segments = [
        (PT_NOTE, 0, 0, b"".join(notes)),
        (PT_LOAD, 6, STACK, stack()),
        (PT_LOAD, 7, GENERATED, b"\xff\xd0" * 8),
        (PT_LOAD, 5, VDSO, elf.mapped())
        if with_vdso
        else (PT_LOAD, 5, BASE, elf.mapped().ljust(4096, b"\0")[:4096]),
    ]
    return pack(segments)


def seeds():
    yield core(return_addresses(BASE)[0], with_vdso=False)
    yield core(8, with_vdso=False) + b"\1"
    yield core(GENERATED, with_vdso=True)
    yield gzip.compress(core(GENERATED, with_vdso=False), mtime=0)
