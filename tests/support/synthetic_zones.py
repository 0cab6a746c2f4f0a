"""Adds zones to a Synthetic, from docs/format.md and none of the C code.

made = WithZones()
with made.zone(thread, "parse", 1000, 4000):  # Microseconds, which may have fractions.
    made.block(thread, "read", 1000, 2000)
"""

import struct
from collections import defaultdict
from contextlib import contextmanager

from support.synthetic import PROGRESS, Synthetic, blocks, chunk, python, rows_chunk, varint

EVENTS, RANGES, RECORDS = 13, 14, 15
BEGIN, END, TEXT, SUSPEND, RESUME, GAP, MARK, COUNTER, SPAN_BEGIN, SPAN_END, LABEL = range(11)


def records_chunk(thread, records, unit_ns=1):
    heads, events, others, bits = bytearray(), bytearray(), bytearray(), []
    first = last = records[0][0] // unit_ns
    for time_ns, op, event, key, text in records:
        step, last = time_ns // unit_ns - last, time_ns // unit_ns
        assert step >= 0
        heads.append(min(op, 2) << 6 | step.bit_length())
        bits.append(f"{step:b}"[1:])
        if op == BEGIN:
            events += varint(event)
        elif op != END:
            others += b"".join(map(varint, [op, event, key, len(text)])) + text
    digits = "".join(reversed(bits))
    parts = heads, events, int(digits or "0", 2).to_bytes(-(-len(digits) // 8), "little"), others
    count = sum(record[1] in (BEGIN, SPAN_BEGIN) for record in records)
    header = thread, unit_ns, first, last - first, count, *map(len, parts)
    return chunk(RECORDS, b"".join([*map(varint, header), *parts]))


class WithZones(Synthetic):
    def __init__(self, records_per_chunk=50_000, **session):
        super().__init__(**session)
        self.records_per_chunk = records_per_chunk
        self.lost_zones = 0
        self.end_us = 0
        self.records = defaultdict(list)
        self.ranges = []

    def event(self, name, subsystem="app", function="", file="", line=0, color=0):
        """Wherever a name is wanted, the result will do too."""
        if isinstance(name, int):
            return name
        texts = map(self.string, (subsystem, name, function, file))
        return self.intern(EVENTS, (*texts, line, color))

    def add(self, thread, at_us, op, name=0, key=0, text=""):
        raw = text if isinstance(text, bytes) else text.encode()
        self.records[thread].append((round(at_us * 1000), op, self.event(name), key, raw))
        self.end_us = max(self.end_us, at_us)

    @contextmanager
    def zone(self, thread, name, start_us, end_us, text=""):
        self.add(thread, start_us, BEGIN, name)
        if text:
            self.add(thread, start_us, TEXT, text=text)
        yield
        self.add(thread, end_us, END)

    def block(self, *arguments, **options):
        with self.zone(*arguments, **options):
            pass

    def counter(self, thread, name, at_us, value):
        self.add(thread, at_us, COUNTER, name, int.from_bytes(struct.pack("<d", value), "big"))

    def label(self, thread, at_us, name, value):
        self.add(thread, at_us, LABEL, key=self.string(name), text=value)

    def range(self, thread, name, start_us, end_us):
        times = round(start_us * 1000), round((end_us - start_us) * 1000)
        self.ranges.append((*times, thread, self.event(name, "marker")))
        self.end_us = max(self.end_us, end_us)

    def table_rows(self, kind):
        rows = super().table_rows(kind)
        if kind != PROGRESS:
            return rows
        return [(max(rows[0][0], round(self.end_us * 1000)), *rows[0][1:4], self.lost_zones)]

    def chunks(self):
        *tables, progress = super().chunks()
        yield from tables
        for first, rows in blocks([*self.ids[EVENTS]]):
            yield rows_chunk(EVENTS, first, rows)
        for _, rows in blocks(self.ranges):
            steps = [b[0] - a[0] for a, b in zip([(0,), *rows], rows, strict=False)]
            cells = zip(steps, rows, strict=True)
            yield rows_chunk(RANGES, 0, [(2 * abs(n) - (n < 0), *row[1:]) for n, row in cells])
        for thread, records in self.records.items():
            for at in range(0, len(records), self.records_per_chunk):
                yield records_chunk(thread, records[at : at + self.records_per_chunk])
        yield progress


def server(**options):
    """100 ms with one of everything. Tests know its figures, which are whole milliseconds."""
    made = WithZones(**options)
    process = made.process(100, "/usr/bin/server")
    main, worker = made.thread(process, 100, "main"), made.thread(process, 101, "worker")
    unsampled = made.thread(made.process(200, "/usr/bin/helper"), 200, "helper")
    parse = made.event("parse", "io", "parse_file", "/src/parse.c", 12, 0x2080E0)

    made.counter(main, "queue", 0, 3)
    made.label(main, 0, "request", "a1")
    with made.zone(main, "request", 0, 40_000, text="GET /a"):
        made.block(main, parse, 0, 10_000)
        made.add(main, 15_000, MARK, "cache miss", text="key 7")
        with made.zone(main, "render", 20_000, 40_000):
            made.block(main, "render", 25_000, 30_000)
    made.label(main, 40_000, "request", "")
    made.add(main, 40_000, SPAN_BEGIN, "job", 1, "job 1")
    made.add(main, 45_000, SPAN_BEGIN, "job", 2)
    made.label(main, 50_000, "request", "b2")
    made.label(main, 50_000, "user", "ann")
    with made.zone(main, "request", 50_000, 70_000, text="GET /b"):
        made.block(
            main, made.event("parse", "io", "parse_again", "/src/parse.c", 40), 50_000, 54_000
        )
    made.label(main, 70_000, "", "")
    made.add(main, 70_000, BEGIN, "task")
    made.add(main, 75_000, SUSPEND, key=77)
    made.add(main, 90_000, BEGIN, "shutdown")
    for frame, count in [("read", 10), ("route", 10), ("draw", 20), ("idle", 10), ("read", 4)]:
        made.samples(main, ["main", frame], count)
    made.samples(main, ["main", python("handle", "/src/app/web.py", 7)], 16)
    made.samples(main, ["main", "rest"], 30)

    made.counter(worker, "queue", 30_000, 7.5)
    made.add(worker, 60_000, SPAN_END, key=1)
    made.add(worker, 65_000, SPAN_END, key=2)
    made.counter(worker, "queue", 65_000, -1)
    made.add(worker, 80_000, RESUME, "task", 77)
    made.add(worker, 83_000, END)
    for name, start, end in [("step", 2, 8), ("load", 0, 20), ("prefetch", 15, 25)]:
        made.range(worker, name, start * 1000, end * 1000)
    made.samples(worker, ["work", "fetch"], 30)

    made.block(unsampled, "sleep", 10_000, 60_000)
    return made
