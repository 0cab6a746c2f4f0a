"""One short run of a program in subject.so, in each of the forms that perf writes."""

import struct

import zstandard
from support import perf
from support.perf import Record

from fuzz.seeds import core, elf

COMM, EXIT, FORK, LOST, MMAP2, BUILD_ID, COMPRESSED = 3, 4, 7, 2, 10, 67, 81
KERNEL, USER = 2**64 - 128, 2**64 - 512
FIELDS = 0x1A7  # IP, TID, TIME, CALLCHAIN, CPU and PERIOD
USER_STATE, REGISTERS = 0x3000, 0xFF0FFF


def attr(copies_stack):
    flags = 1 << 10 | 1 << 18  # freq, sample_id_all
    fields = FIELDS | USER_STATE * copies_stack
    return struct.pack("<II5Q32xQI36x", 1, 128, 0, 1000, fields, 0, flags, REGISTERS, 256)


def text(value):
    return struct.pack("<I16s", 16, value)


def sample(tid, time_ns, pc, copies_stack, kernel_depth=1):
    callers = [] if copies_stack else [USER, pc, *core.return_addresses(core.BASE)[:3]]
    chain = [KERNEL, *[0xFFFF_FFFF_8100_0010] * kernel_depth, *callers]
    body = struct.pack(f"<QII4Q{len(chain)}Q", pc, 100, tid, time_ns, 0, 1, len(chain), *chain)
    if copies_stack:
        registers = [0] * 6 + [core.STACK + 64, core.STACK, pc] + [0] * 11
        body += struct.pack("<22Q256sQ", 2, *registers, 256, core.stack(), 256)
    return Record(perf.SAMPLE, 1, body)


def event(kind, misc, body, time_ns):
    return Record(kind, misc, body + struct.pack("<IIQQ", 100, 100, time_ns, 0))


def mapping(start, path):
    fields = struct.pack("<IIQQQI20sII16s", 100, 100, start, 4096, 0, 20, elf.BUILD_ID, 5, 2, path)
    return event(MMAP2, 2 | 1 << 14, fields, 2000)


def events(copies_stack):
    kernel = struct.pack(
        "<iIQQQ24s", -1, 0, 0xFFFF_FFFF_8100_0000, 4096, 1, b"[kernel.kallsyms]_text"
    )
    return [
        event(perf.MMAP, 1, kernel, 0),
        event(COMM, 1 << 13, struct.pack("<II8s", 100, 100, b"app"), 1000),
        mapping(core.BASE, b"/subject.so"),
        mapping(core.GENERATED, b"//anon"),
        event(FORK, 0, struct.pack("<4IQ", 100, 100, 101, 100, 3000), 3000),
        event(FORK, 0, struct.pack("<4IQ", 102, 100, 102, 100, 3000), 3000),
        sample(100, 10**6, core.return_addresses(core.BASE)[0], copies_stack),
        Record(perf.END_OF_ROUND, 0, b""),
        sample(101, 2 * 10**6, core.GENERATED + 8, copies_stack),
        event(LOST, 0, struct.pack("<QQ", 0, 3), 3 * 10**6),
        event(EXIT, 0, struct.pack("<4IQ", 100, 1, 101, 1, 4 * 10**6), 4 * 10**6),
    ]


def features():
    build_id = Record(0, 2, struct.pack("<i24s16s", -1, elf.BUILD_ID, b"/subject.so"))
    names = struct.pack("<II", 1, 128) + attr(False) + struct.pack("<I", 0) + text(b"cpu-clock")
    return {
        2: bytes(build_id),
        3: text(b"host"),
        6: text(b"x86_64"),
        7: struct.pack("<II", 2, 2),
        11: struct.pack("<I", 1) + text(b"perf"),
        12: names,
        29: struct.pack("<IIQQ", 1, 1, 10**18, 1000),
    }


def as_file(copies_stack):
    records = b"".join(map(bytes, events(copies_stack)))
    present = sum(1 << number for number in features())
    header = struct.pack(
        "<8s9Q24x", b"PERFILE2", 104, 144, 104, 144, 248, len(records), 0, 0, present
    )
    offset, index = 248 + len(records) + 16 * len(features()), b""
    for body in features().values():
        index += struct.pack("<QQ", offset, len(body))
        offset += len(body)
    return header + attr(copies_stack) + bytes(16) + records + index + b"".join(features().values())


def as_pipe(copies_stack, records):
    start = [Record(perf.ATTR, 0, attr(copies_stack) + struct.pack("<Q", 1))]
    start += [
        Record(perf.FEATURE, 0, struct.pack("<Q", n) + body) for n, body in features().items()
    ]
    return perf.PIPE_HEADER + b"".join(map(bytes, start + records))


def seeds():
    for copies_stack in False, True:
        yield as_file(copies_stack)
        yield as_pipe(copies_stack, events(copies_stack))
    packed = zstandard.compress(b"".join(map(bytes, events(False))))
    yield as_pipe(False, [Record(COMPRESSED, 0, packed)])
