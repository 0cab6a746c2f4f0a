"""Writes jitdumps. STORY has each kind of record."""

import struct

HEADER = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)


def entry(kind, time_ns, body):
    return struct.pack("<IIQ", kind, 16 + len(body), time_ns) + body


def load(time_ns, address, name, index=0):
    fields = struct.pack("<2I4Q", 1, 1, address, address, 32, index)
    return entry(0, time_ns, fields + name + b"\0" + bytes(32))


def move(time_ns, old, new, index):
    return entry(1, time_ns, struct.pack("<2I5Q", 1, 1, new, old, new, 32, index))


def lines(time_ns, address, *rows):
    body = b"".join(struct.pack("<QII", address + at, line, 0) + file for at, line, file in rows)
    return entry(2, time_ns, struct.pack("<2Q", address, len(rows)) + body)


STORY = [
    HEADER,
    lines(10, 0x1000, (4, 7, b"a.js\0"), (16, 9, b"\xff\0")),
    load(10, 0x1000, b"first", index=5),
    entry(4, 15, bytes(24)),
    move(20, 0x1000, 0x2000, index=5),
    load(30, 0x1000, b"second", index=6),
]
