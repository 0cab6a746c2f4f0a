"""A recording with a little of everything."""

import gzip

import zstandard
from support import synthetic
from support.synthetic import Frame, coroutine, kernel, mark, python
from support.synthetic_memory import leaky
from support.synthetic_zones import server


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


def interval(number):
    """One of an agent's, which takes over a block. Its second process execs, and then exits."""
    made = synthetic.Synthetic(start_unix_ns=10**18 + number * 10**7)
    server_ = made.process(100, "/usr/bin/app", identity=7)
    main = made.thread(server_, 100, "main")
    made.allocation(main, ["main", "operator new"], 64, 0, 4096, age_us=5000 * number, block=1)
    for at_us in 1000, 3000:
        child = made.process(200, "/bin/sh", start_ns=at_us * 1000, end_ns=(at_us + 2000) * 1000)
        made.allocation(made.thread(child, 200, "sh"), ["main"], 9000, at_us + 1, 4096)
    made.heap_change(server_, synthetic.LOST_FREES, 0, value=1)
    made.last_until(10_000)
    return synthetic.header() + b"".join(made.chunks())


def seeds():
    """In the form that fuzz_recording.c describes, once for each command."""
    chunks = list(small_recording().chunks())
    bodies = [chunk[8:9] + zstandard.decompress(chunk[20:]) for chunk in chunks]
    bodies.append(bytes([12, 0, 1, 2, 1, 2]))
    for command in range(32):
        yield bytes([command, 0, 0]) + b"\xfe\xfd\xfc".join(bodies)
    zones = [chunk[8:9] + zstandard.decompress(chunk[20:]) for chunk in server().chunks()]
    for command in range(13, 27):
        yield bytes([command, command % 3 and 17 + command % 3, 0]) + b"\xfe\xfd\xfc".join(zones)
    memory = [chunk[8:9] + zstandard.decompress(chunk[20:]) for chunk in leaky().chunks()]
    for command in (0, 1, *range(16, 26)):
        yield bytes([command, command % 2 and 12, 0]) + b"\xfe\xfd\xfc".join(memory)
    yield bytes([2, 0, 0, 0x80]) + b"".join(chunks)
    for measure in 22, 23:
        yield bytes([3, measure, 0, 0x80]) + interval(0)[16:] + interval(1)
    whole = synthetic.header() + b"".join(chunks)
    packed = gzip.compress(whole, mtime=0)
    for joined in (
        whole + whole[:-9],
        packed + packed[:-30] + whole,
        gzip.compress(whole, 0, mtime=0),
    ):
        yield bytes([2, 0, 0, 0x80]) + b"".join(server().chunks()) + joined
