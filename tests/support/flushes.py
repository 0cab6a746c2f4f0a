"""Watches a recording grow, and says what a kill would have cost at the worst time."""

import struct
import time
from typing import NamedTuple

import zstandard

from support import synthetic
from support.scheduling import cpu_waits, stolen_seconds


class Chunk(NamedTuple):
    kind: int
    start: int
    end: int
    body: bytes

    def numbers(self):
        return list(synthetic.varints(self.body))

    def sample_count(self):
        return self.numbers()[1] if self.kind == synthetic.SAMPLES else 0

    def last_cell(self, column):
        _, count, _, *cells = self.numbers()
        return cells[(column + 1) * count - 1]


def whole_chunks(data):
    at = len(synthetic.header())
    while at + 20 <= len(data):
        kind, size = struct.unpack_from("<II", data, at + 8)
        if at + 20 + size > len(data):
            return
        yield Chunk(kind, at, at + 20 + size, zstandard.decompress(data[at + 20 : at + 20 + size]))
        at += 20 + size


def reach(data):
    """The time up to which a recording goes, on time.monotonic(), or None."""
    last = {chunk.kind: chunk for chunk in whole_chunks(data)}
    if synthetic.PROGRESS not in last:
        return None
    return (last[synthetic.SESSION].last_cell(2) + last[synthetic.PROGRESS].last_cell(0)) / 1e9


def held_back_seconds(pid):
    """For how long a process has been ready to run and was not let."""
    return sum(cpu_waits(pid).values()) + stolen_seconds()


class Watch:
    """`read` gives the bytes of each file that the recorder has written.

    A loaded machine cannot make the result worse. The clock is read before the files, so a late
    look finds them fresher, and time that the recorder was held back for is taken off.
    """

    def __init__(self, recorder, read):
        self.recorder = recorder
        self.read = read
        self.worst_s = 0
        self.held_back = [(time.monotonic(), held_back_seconds(recorder.pid))]
        self.start = self.reach = self.stale_at = self.held_back[0][0]

    def look(self):
        now = time.monotonic()
        reached = max([self.reach, *filter(None, map(reach, self.read()))])
        held_s = held_back_seconds(self.recorder.pid)
        self.held_back.append((time.monotonic(), held_s))
        if reached == self.reach:
            self.stale_at = now
            return
        # A wait for a CPU is counted only when it is over, so a gap is judged after its flush.
        before_s = max(seconds for at, seconds in self.held_back if at <= self.reach)
        self.worst_s = max(self.worst_s, self.stale_at - self.reach - (held_s - before_s))
        self.reach = reached

    def until(self, seconds):
        """Looks until the files reach that far from when the watch began."""
        while self.reach < self.start + seconds:
            assert time.monotonic() < self.start + seconds + 60, "nothing is flushed"
            self.look()
            time.sleep(0.02)
        return self
