"""Makes a large recording that is shaped like one of a busy Python service.

Threads of a few worker processes wander over one random call graph: Python frames at the root,
native and inlined frames under them, and at times the kernel. A few paths are hot and there is a
long tail, so a million samples have some hundred thousand distinct stacks.
"""

import random
from collections.abc import Iterator
from pathlib import Path

from support.synthetic import SAMPLES, STACKS, Frame, Synthetic, kernel, python

RATE_HZ = 999
PROCESSES = 4
THREADS_EACH = 4
LEVELS = ["python"] * 22 + ["native"] * 12 + ["kernel"] * 8
FUNCTIONS_PER_LEVEL = 150
NOUNS = ["request", "session", "query", "row", "cache", "token", "template", "stream", "index"]
VERBS = ["load", "parse", "render", "resolve", "encode", "dispatch", "validate", "flush", "merge"]


def make_frame(rng: random.Random, kind: str, number: int) -> object:
    noun, verb, line = rng.choice(NOUNS), rng.choice(VERBS), rng.randrange(20, 900)
    if kind == "python":
        file = f"/srv/shop/{rng.choice(NOUNS)}s/{noun}_{number % 12}.py"
        return python(f"{noun.title()}.{verb}_{number}", file, line, first_line=line - 10)
    if kind == "kernel":
        return kernel(f"{noun}_{verb}_{number}")
    return Frame(
        f"engine::{noun.title()}<char>::{verb}_{number}",
        file=f"/src/engine/{noun}.cc",
        line=line,
        module="/usr/lib/libengine.so.3",
        inlined=rng.random() < 0.25,
    )


class CallGraph:
    """Each function calls a few of the next level, the first far more often than the rest."""

    def __init__(self, made: Synthetic, rng: random.Random) -> None:
        self.made = made
        self.rng = rng
        self.frames = [
            [
                made.frame(make_frame(rng, kind, level * 1000 + i))
                for i in range(FUNCTIONS_PER_LEVEL)
            ]
            for level, kind in enumerate(LEVELS)
        ]
        self.callees = [
            [self.pick_callees(level) for _ in range(FUNCTIONS_PER_LEVEL)]
            for level in range(len(LEVELS))
        ]

    def pick_callees(self, level: int) -> list[int]:
        hot, warm, cold = self.rng.sample(range(FUNCTIONS_PER_LEVEL), 3)
        in_framework = level < 8
        return [hot] if in_framework else [hot] * 42 + [warm] * 5 + [cold]

    def walk(self) -> Iterator[int]:
        """The ids of one thread's stacks, sample after sample."""
        path, stacks = [0], [self.made.intern(STACKS, (0, self.frames[0][0]))]
        while True:
            returns = len(path) if self.rng.random() < 0.05 else int(self.rng.expovariate(0.2))
            keep = max(1, len(path) - returns)
            del path[keep:], stacks[keep:]
            depth = min(len(LEVELS), max(keep, int(self.rng.gauss(28, 5))))
            for level in range(keep, depth):
                path.append(self.rng.choice(self.callees[level - 1][path[-1]]))
                stacks.append(self.made.intern(STACKS, (stacks[-1], self.frames[level][path[-1]])))
            yield stacks[-1]


def service(samples: int, seed: int = 1, walk_seed: int | None = None) -> Synthetic:
    """With `walk_seed`, the threads take other ways through the same call graph."""
    rng = random.Random(seed)
    made = Synthetic(rate=RATE_HZ, command="python3 -m shop.serve")
    graph = CallGraph(made, rng)
    if walk_seed is not None:
        rng.seed(walk_seed)
    thread_count = PROCESSES * THREADS_EACH
    for number in range(thread_count):
        index = number % THREADS_EACH
        pid = 1000 + number - index
        if index == 0:
            process = made.process(pid, "/usr/bin/python3", runtime="python 3.11.2")
        thread = made.thread(process, pid + index, f"worker-{index}" if index else "MainThread")
        share = len(range(number, samples, thread_count))
        for _, stack in zip(range(share), graph.walk(), strict=False):
            if rng.random() < 0.02:
                made.clocks_us[thread] += rng.randrange(2_000, 50_000)
            made.rows[SAMPLES].append((made.clocks_us[thread], thread, stack, number % 2))
            made.clocks_us[thread] += 10**6 // RATE_HZ
    return made


def write_recording(path: Path, samples: int = 1_000_000, seed: int = 1) -> Path:
    service(samples, seed).save(path)
    return path
