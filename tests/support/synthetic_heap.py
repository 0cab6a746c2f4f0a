"""A heap that a test scripts, sampled in Python as docs/memory.md describes, with its own truth."""

import math
import random
from collections import Counter

from support import synthetic

KIB, MIB = 1 << 10, 1 << 20


class SimulatedHeap:
    """One process, whose every step takes a microsecond. `peak` is {site: bytes}, like the rest."""

    def __init__(self, seed, interval, made=None, pid=100):
        self.chance, self.interval = random.Random(seed), interval
        self.made = made or synthetic.Synthetic()
        self.process = self.made.process(pid, "/usr/bin/app")
        self.thread = self.made.thread(self.process, pid, "main")
        self.now_us = self.size = self.peak_size = 0
        self.allocated, self.allocations = Counter(), Counter()
        self.live, self.peak = Counter(), Counter()

    def allocate(self, site, size):
        self.now_us += 1
        self.allocated[site] += size
        self.allocations[site] += 1
        self.live[site] += size
        self.size += size
        if self.size > self.peak_size:
            self.peak_size, self.peak = self.size, self.live.copy()
        if self.chance.random() >= -math.expm1(-size / self.interval):
            return site, size, None
        stack = ["main", site]
        return (
            site,
            size,
            self.made.allocation(self.thread, stack, size, self.now_us, self.interval),
        )

    def free(self, *blocks):
        for site, size, sampled in blocks:
            self.now_us += 1
            self.live[site] -= size
            self.size -= size
            if sampled:
                self.made.heap_change(self.process, synthetic.FREE, self.now_us, sampled)

    def fill(self, site, size, count):
        return [self.allocate(site, size) for _ in range(count)]

    def save(self, path):
        self.made.last_until(self.now_us + 1)
        return self.made.save(path)
