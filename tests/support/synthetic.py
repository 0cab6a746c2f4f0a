"""Writes recordings whose content a test chooses, from docs/format.md and none of the C code.

made = Synthetic()
thread = made.thread(made.process(100, "/usr/bin/app"), 100, "main")
made.samples(thread, ["main", python("work", "/src/pkg/job.py", 7), kernel("read")], count=5)
made.save("a.sl")
"""

import math
import struct
import zlib
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import zstandard

STRINGS, SESSION, MODULES, FUNCTIONS, FRAMES, STACKS = range(1, 7)
PROCESSES, THREADS, NOTES, SAMPLES, PROGRESS = range(7, 12)
SAMPLE_TYPES, TYPED_SAMPLES, PROVISIONAL_TYPED_SAMPLES = range(18, 21)
HEAP_CHANGES, RSS, CODE = 21, 24, 25
FREE, SHRINK, SHUTDOWN, LOST_FREES, LOST_ALLOCATIONS = range(1, 6)
COUNT, BYTES, NANOSECONDS = range(3)
NATIVE, PYTHON, KERNEL, JIT, MARK = range(5)
MANAGED = PYTHON
PLUMBING, UNNAMED, LOST, COROUTINE, GLOBAL, PART = 1, 2, 4, 8, 16, 32
END_ROOT, END_TOO_DEEP, END_COPY_EXHAUSTED, END_NO_UNWIND_INFO = range(4)
ON_CPU, RUNNABLE, SLEEPING, ON_IO, ON_LOCK, BLOCKED = range(6)
EM_X86_64 = 62
MAX_ROWS = 1 << 16
ADDRESS_COLUMN, BLOCK_COLUMN = 16, 18


class Frame(NamedTuple):
    """Texts may be bytes. In a stack, a plain text stands for a native frame of that name."""

    name: str | bytes
    kind: int = NATIVE
    file: str | bytes = ""
    line: int = 0
    module: str | bytes = "/usr/bin/app"
    short_file: str | bytes = ""
    first_line: int = 0
    flags: int = 0
    inlined: bool = False
    build_id: str = ""
    source: str = ""
    signature: str = ""
    variant: int = 0
    revision: int = 0
    language: str | bytes = ""  # A managed frame without one is Python's.


def python(name, file, line, first_line=1):
    slash = b"/" if isinstance(file, bytes) else "/"
    short_file = slash.join(file.split(slash)[-2:])
    return Frame(name, PYTHON, file, line, "", short_file, first_line)


def managed(language, name, file, line, first_line=1):
    return python(name, file, line, first_line)._replace(language=language)


def coroutine(name, file, line):
    return python(name, file, line)._replace(flags=COROUTINE)


def kernel(name):
    return Frame(name, KERNEL, module="[kernel]")


def mark(name):
    return Frame(name, MARK, module="")


def varint(value):
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def varints(data):
    value = shift = 0
    for byte in data:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield value
            value = shift = 0


def header(version=1):
    return b"\x89STACKLN" + struct.pack("<II", version, 0)


def chunk(kind, raw):
    stored = zstandard.compress(raw)
    checked = struct.pack("<III", kind, len(stored), len(raw)) + stored
    return b"\xf1SLC" + struct.pack("<I", zlib.crc32(checked)) + checked


def rows_chunk(kind, first_id, rows):
    cells = [cell for column in zip(*rows, strict=True) for cell in column]
    return chunk(kind, b"".join(map(varint, [first_id, len(rows), len(rows[0]), *cells])))


def blocks(rows):
    return [(at + 1, rows[at : at + MAX_ROWS]) for at in range(0, len(rows), MAX_ROWS)]


def signed(value):
    return 2 * value if value >= 0 else -2 * value - 1


def with_steps(samples):
    """One chunk's samples, with steps in place of their times and addresses."""
    last_us, last_block, last_addresses = 0, 0, defaultdict(int)
    for sample in samples:
        row = [signed(sample[0] - last_us), *sample[1:]]
        last_us, stack = sample[0], sample[2]
        if len(row) > ADDRESS_COLUMN:
            row[ADDRESS_COLUMN] = signed(sample[ADDRESS_COLUMN] - last_addresses[stack])
            last_addresses[stack] = sample[ADDRESS_COLUMN]
        if len(row) > BLOCK_COLUMN:
            row[BLOCK_COLUMN] = signed(sample[BLOCK_COLUMN] - last_block)
            last_block = sample[BLOCK_COLUMN]
        yield row


def changes_with_steps(changes):
    last_us = last_block = 0
    for at_us, process, op, block, value in changes:
        yield signed(at_us - last_us), process, op, signed(block - last_block), value
        last_us, last_block = at_us, block


SERVICE_COLUMNS = "service", "container_name", "pod", "pod_namespace"


class Synthetic:
    def __init__(
        self, rate=1000, start_unix_ns=1_700_000_000 * 10**9, command="app", idle=False, time=True
    ):
        """With `time` false, the recording is only of other sample types."""
        self.rate = rate
        self.lost_samples = 0
        self.lost_events = 0
        self.finished = True
        self.ids = defaultdict(dict)
        self.rows = defaultdict(list)
        self.stack_ids = {}
        self.last_block = 0
        self.clocks_us = defaultdict(int)
        names = [self.string(text) for text in ("bpf", command, "host", "6.1.0")]
        self.rows[SESSION].append(
            (rate, start_unix_ns, 10**12, 2, *names, int(idle), 0, int(not time))
        )

    def intern(self, kind, row):
        return self.ids[kind].setdefault(row, len(self.ids[kind]) + 1)

    def string(self, text):
        raw = text if isinstance(text, bytes) else text.encode()
        return self.intern(STRINGS, raw) if raw else 0

    def function(self, frame):
        module_row = self.string(frame.module), self.string(frame.build_id)
        module = self.intern(MODULES, module_row) if frame.module else 0
        own_file = self.string(frame.file) if frame.kind == PYTHON else 0
        texts = self.string(frame.name), own_file, self.string(frame.short_file)
        row = frame.kind, frame.flags, *texts, frame.first_line, module
        identity = self.string(frame.source), self.string(frame.signature)
        more = frame.variant, frame.revision, self.string(frame.language)
        return self.intern(FUNCTIONS, (*row, *identity, *more))

    def frame(self, frame):
        frame = frame if isinstance(frame, Frame) else Frame(frame)
        function, file = self.function(frame), self.string(frame.file)
        return self.intern(FRAMES, (function, file, frame.line, int(frame.inlined)))

    def stack(self, frames):
        frames = tuple(frames)
        if frames not in self.stack_ids:
            stack = 0
            for frame in frames:
                stack = self.intern(STACKS, (stack, self.frame(frame)))
            self.stack_ids[frames] = stack
        return self.stack_ids[frames]

    def process(self, pid, exe, ppid=1, command=None, runtime="native", **more):
        """`more` may hold inner_pid, program, container, start_ns, end_ns, file_uid, identity,
        and those of SERVICE_COLUMNS."""
        texts = exe, more.get("program", exe), command or exe, runtime, more.get("container", "")
        ids = len(self.rows[PROCESSES]) + 1, pid, ppid, more.get("inner_pid", 0)
        span = more.get("start_ns", 0), more.get("end_ns", 0)
        self.rows[PROCESSES].append(
            (
                *ids,
                *map(self.string, texts),
                *span,
                more.get("file_uid", 0),
                more.get("identity", 0),
                0,
                *(self.string(more.get(key, "")) for key in SERVICE_COLUMNS),
            )
        )
        return ids[0]

    def thread(self, process, tid, name, pthread_id=0, inner_tid=0, start_ns=0, end_ns=0):
        thread = len(self.rows[THREADS]) + 1
        row = thread, process, tid, inner_tid, self.string(name), pthread_id, start_ns, end_ns
        self.rows[THREADS].append(row)
        self.clocks_us[thread] = start_ns // 1000
        return thread

    def note(self, text):
        self.rows[NOTES].append((self.string(text),))

    def samples(
        self,
        thread,
        frames,
        count=1,
        at_us=None,
        end=END_ROOT,
        trust=(0, 0, 0, 0),
        task=None,
        address=0,
    ):
        """Adds samples one period apart, from `at_us` or from where the thread's last one ended.

        `frames` is root first. `trust` is the columns from `managed` to `pthread_match`.
        `task` is the frame of a coroutine. `address` is the ELF address in the innermost frame.
        """
        stack = self.stack(frames)
        if at_us is not None:
            self.clocks_us[thread] = at_us
        for _ in range(count):
            row = self.clocks_us[thread], thread, stack, 0, end, *trust
            self.rows[SAMPLES].append(
                (*row, 0, ON_CPU, 0, 0, self.function(task) if task else 0, 0, 0, address)
            )
            self.clocks_us[thread] += 10**6 // self.rate

    def sample_type(self, name, unit=COUNT, period=0):
        return self.intern(SAMPLE_TYPES, (self.string(name), unit, period, 0))

    def allocation(self, thread, frames, size, at_us, interval=1, age_us=0, block=0, task=None):
        """Adds a block that sampling chose, and returns its id. By default it weighs its size."""
        self.last_block = block or self.last_block + 1
        heap = self.intern(SAMPLE_TYPES, (self.string("allocated"), BYTES, interval, 1))
        weight = round(size / -math.expm1(-size / interval))
        row = at_us, thread, self.stack(frames), 0, END_ROOT, 0, 0, 0, 0, weight, 0, 0, 0
        row += self.function(task) if task else 0, 0, 0, 0
        self.rows[TYPED_SAMPLES].append((*row, heap, self.last_block, size, age_us))
        self.last_until(at_us + 1)
        return self.last_block

    def heap_change(self, process, op, at_us, block=0, value=0):
        self.rows[HEAP_CHANGES].append((at_us, process, op, block, value))
        self.last_until(at_us + 1)

    def rss(self, process, at_us, anonymous, file, swap, high_water, flags=0):
        """Sizes are in bytes."""
        sizes = (size >> 10 for size in (anonymous, file, swap, high_water))
        self.rows[RSS].append((at_us, process, *sizes, flags))

    def last_until(self, end_us):
        self.clocks_us[None] = max(self.clocks_us[None], end_us)

    def events(
        self, thread, sample_type, frames, weight=1, count=1, at_us=None, end=END_ROOT, address=0
    ):
        """Adds samples of another type than time, 100 us apart, by a clock of their own."""
        clock = thread, sample_type
        if at_us is not None:
            self.clocks_us[clock] = at_us
        for _ in range(count):
            row = self.clocks_us[clock], thread, self.stack(frames), 0, end, 0, 0, 0, 0, weight
            self.rows[TYPED_SAMPLES].append((*row, ON_CPU, 0, 0, 0, 0, 0, address, sample_type))
            self.clocks_us[clock] += 100

    def wait(self, thread, frames, length_us, state=SLEEPING, waker=0, trust=(0, 0, 0, 0), futex=0):
        """Adds one wait from where the thread's last sample ended. `waker` is a thread."""
        row = self.clocks_us[thread], thread, self.stack(frames), 0, END_ROOT, *trust
        self.rows[SAMPLES].append(
            (*row, length_us, state, int(bool(waker)), waker, 0, 0, 0, 0, 0, futex)
        )
        self.clocks_us[thread] += length_us

    def suspended(self, thread, frames, tasks, each_us, at_us=0):
        """Adds the await chain of some tasks, whose coroutine is the first frame."""
        row = at_us, thread, self.stack(frames), 0, END_ROOT, 0, 0, 0, 0, tasks * each_us, BLOCKED
        self.rows[SAMPLES].append((*row, 0, 0, self.function(frames[0]), tasks))

    def code(self, module, build_id, address, content, machine=EM_X86_64):
        """Adds a function's machine code, without lines."""
        texts = dict.fromkeys(text.encode() for text in (module, build_id) if text)
        body = varint(len(texts)) + b"".join(varint(len(text)) + text for text in texts)
        numbers = 1, 2 * bool(build_id), machine, address, len(content)
        self.rows[CODE].append(body + b"".join(map(varint, numbers)) + content + bytes(3))

    def table_rows(self, kind):
        if kind == STACKS:
            return [(own - parent, frame) for (parent, frame), own in self.ids[kind].items()]
        if kind == PROGRESS:
            elapsed_ns = max(self.clocks_us.values(), default=0) * 1000
            return [(elapsed_ns, self.lost_samples, self.lost_events, int(self.finished))]
        if kind in (SAMPLES, TYPED_SAMPLES):
            width = max(map(len, self.rows[kind]), default=0)
            return sorted(row + (0,) * (width - len(row)) for row in self.rows[kind])
        return self.rows[kind] or [*self.ids[kind]]

    def chunks(self):
        for first, texts in blocks([*self.ids[STRINGS]]):
            body = b"".join(varint(len(text)) + text for text in texts)
            yield chunk(STRINGS, varint(first) + varint(len(texts)) + body)
        for kind in (
            *range(SESSION, PROGRESS),
            SAMPLE_TYPES,
            TYPED_SAMPLES,
            HEAP_CHANGES,
            RSS,
            PROGRESS,
        ):
            for first, rows in blocks(self.table_rows(kind)):
                if kind in (SAMPLES, TYPED_SAMPLES):
                    rows = [*with_steps(rows)]
                elif kind == HEAP_CHANGES:
                    rows = [*changes_with_steps(rows)]
                elif kind == RSS:
                    before = [0, *(row[0] for row in rows)]
                    rows = [(signed(row[0] - before[i]), *row[1:]) for i, row in enumerate(rows)]
                is_numbered = MODULES <= kind <= STACKS or kind == SAMPLE_TYPES
                yield rows_chunk(kind, first if is_numbered else 0, rows)
        if self.rows[CODE]:
            yield chunk(CODE, b"".join(self.rows[CODE]))

    def save(self, path, version=1):
        Path(path).write_bytes(header(version) + b"".join(self.chunks()))
        return Path(path)


def one_thread(stacks, **session):
    """A Synthetic with the samples of {stack: count}. A text like "main;work" is a stack too."""
    made = Synthetic(**session)
    thread = made.thread(made.process(100, "/usr/bin/app"), 100, "main")
    for stack, count in stacks.items():
        made.samples(thread, stack.split(";") if isinstance(stack, str) else stack, count)
    return made
