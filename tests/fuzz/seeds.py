"""Inputs for the fuzzers to start from. Each is small, and the same every time."""

import struct
import subprocess
import tempfile
from pathlib import Path

from support import needs, synthetic
from support.synthetic import Frame, coroutine, kernel, mark, python

SUBJECT = Path(__file__).with_name("subject.c")


def compiled(*flags, compiler="gcc"):
    """subject.c as a library of a few kilobytes."""
    small = "-shared", "-fPIC", "-nostdlib", "-Wl,-z,max-page-size=16,-z,norelro,-z,separate-code"
    with tempfile.TemporaryDirectory() as folder:
        line = [needs.tool(compiler), "-O2", *small, f"-fdebug-prefix-map={SUBJECT.parent}=/src"]
        output = Path(folder, "subject.so")
        subprocess.run([*line, *flags, SUBJECT.name, "-o", output], cwd=SUBJECT.parent, check=True)
        return output.read_bytes()


def unwind():
    bare = "-fno-asynchronous-unwind-tables"
    yield compiled("-s")
    yield compiled("-s", "-fcf-protection", "-Wl,--no-eh-frame-hdr", "-fno-omit-frame-pointer")
    yield compiled(bare, "-g1")
    yield compiled(bare)
    yield compiled(bare, "-s", "-O0")


def symbols():
    yield compiled("-fcf-protection")
    yield compiled("-gdwarf-3")
    yield compiled("-gdwarf-5")
    yield compiled("-gdwarf-5", "-ffunction-sections", compiler="clang-14")
    yield compiled("-g1", "-gz")


def jit():
    def record(kind, time_ns, body):
        return struct.pack("<IIQ", kind, 16 + len(body), time_ns) + body

    def load(time_ns, address, index, name):
        fields = struct.pack("<IIQQQQ", 1, 1, address, address, 8, index)
        return record(0, time_ns, fields + name + b"\0" + bytes(8))

    entries = [struct.pack("<QII", 0x1000 + 4 * n, 7 + n, 0) for n in range(2)]
    lines = struct.pack("<QQ", 0x1000, 2) + entries[0] + b"a.js\0" + entries[1] + b"\xff\0"
    yield b"".join(
        [
            struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0),
            record(2, 10, lines),
            load(10, 0x1000, 1, b"first"),
            record(1, 20, struct.pack("<II5Q", 1, 1, 0, 0x1000, 0x2000, 8, 1)),
            load(30, 0x1000, 2, b"second"),
        ]
    )


def small_recording():
    made = synthetic.Synthetic(idle=True)
    process = made.process(100, "/usr/bin/app", runtime="python 3.11.2", container="box")
    main, other = made.thread(process, 100, "main", 7), made.thread(process, 101, "other", 8)
    task = coroutine("serve", "/a/b.py", 3)
    inner = Frame("copy", file="a.c", line=4, inlined=True, build_id="ab")
    made.samples(main, ["main", python("work", "/a/b.py", 7), inner], 3, trust=(2, 1, 1, 1))
    made.wait(other, ["start", kernel("futex")], 3000, synthetic.ON_LOCK, main, (2, 7, 1, 1))
    made.samples(other, [mark("[truncated stack]"), task], 2, end=1, task=task)
    made.wait(main, ["main", Frame("hot", synthetic.JIT)], 5000)
    made.suspended(other, [task], 2, 1000)
    made.note("a note")
    return made


def recording():
    """In the form that fuzz_recording.c describes, once for each command."""
    chunks = list(small_recording().chunks())
    bodies = [chunk[8:9] + synthetic.zstandard.decompress(chunk[20:]) for chunk in chunks]
    bodies.append(bytes([12, 0, 1, 2, 1, 2]))
    for command in range(32):
        yield bytes([command, 0, 0]) + b"\xfe\xfd\xfc".join(bodies)
    yield bytes([2, 0, 0, 0x80]) + b"".join(chunks)


MAKERS = {maker.__name__: maker for maker in (unwind, symbols, jit, recording)}


def make(name):
    return MAKERS[name]() if name in MAKERS else []
