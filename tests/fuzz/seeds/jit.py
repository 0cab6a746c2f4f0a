"""A jitdump with each kind of record."""

import struct

HEADER = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)


def record(kind, time_ns, body):
    return struct.pack("<IIQ", kind, 16 + len(body), time_ns) + body


def load(time_ns, address, index, name):
    fields = struct.pack("<IIQQQQ", 1, 1, address, address, 8, index)
    return record(0, time_ns, fields + name + b"\0" + bytes(8))


def seeds():
    entries = [struct.pack("<QII", 0x1000 + 4 * n, 7 + n, 0) for n in range(2)]
    lines = struct.pack("<QQ", 0x1000, 2) + entries[0] + b"a.js\0" + entries[1] + b"\xff\0"
    yield b"".join(
        [
            HEADER,
            record(2, 10, lines),
            load(10, 0x1000, 1, b"first"),
            record(1, 20, struct.pack("<II5Q", 1, 1, 0, 0x1000, 0x2000, 8, 1)),
            load(30, 0x1000, 2, b"second"),
        ]
    )
