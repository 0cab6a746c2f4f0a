"""A seeded property: whatever the recording and the selection, every export keeps the total."""

import base64
import gzip
import json
import random
import re
import zlib
from collections import Counter

import pytest
from support import synthetic
from support.cli import parse_sample, stackline
from support.synthetic import Frame, Synthetic, kernel, mark, python, varints

FRAMES = [
    *map(Frame, ["main", "a;b", "work", "é\n"]),
    Frame("peek", file="/a.h", line=3, inlined=True),
    Frame("_PyEval_EvalFrameDefault", flags=synthetic.PLUMBING),
    Frame("hot", synthetic.JIT, module=""),
    python("run", "/pkg/a.py", 4),
    python("run", "/pkg/a.py", 5),
    kernel("read"),
    mark("[truncated stack]"),
]
SHAPES = [[], ["--frames=python"], ["--frames=all", "--root=none"], ["--threads", "--function"]]


def random_recording(chance):
    """Writes a.sl. Returns options for an export, and the milliseconds that they select."""
    made = Synthetic(idle=chance.random() < 0.5)
    idle = made.rows[synthetic.SESSION][0][-1]
    totals = Counter()
    for pid in chance.choices([7, 8, 9], k=chance.randint(1, 4)):
        process = made.process(pid, chance.choice(["/bin/a", "/bin/b"]))
        for _ in range(chance.randint(1, 3)):
            start_ns = chance.randrange(50) * 10**6
            thread = made.thread(process, pid + chance.randrange(3), "t", start_ns=start_ns)
            for _ in range(chance.randrange(40)):
                stack = chance.choices(FRAMES, k=chance.randrange(7))
                length = chance.randint(1, 9)
                if idle and chance.random() < 0.4:
                    made.wait(thread, stack, length * 1000, chance.randint(1, synthetic.BLOCKED))
                    totals[pid, "off-cpu"] += length
                else:
                    made.samples(thread, stack, length)
                    totals[pid, "cpu"] += length
                made.clocks_us[thread] += chance.choice([0, 0, 0, 300, 5000])
    made.save("a.sl")

    measure = chance.choice(["cpu", "off-cpu", "wall"] if idle else ["cpu"])
    pids = [pid] if chance.random() < 0.3 and totals[pid, "cpu"] else []
    options = [f"--measure={measure}", *chance.choice(SHAPES), *(f"--pid={pid}" for pid in pids)]
    chosen = (key for key in totals if measure in ("wall", key[1]) and key[0] in (pids or key))
    return options, sum(totals[key] for key in chosen)


def fields(message, wanted):
    """The values of one field of a protobuf message."""
    rest = iter(message)
    for key in varints(rest):
        size = next(varints(rest)) if key & 7 == 2 else {1: 8, 5: 4}.get(key & 7)
        value = next(varints(rest)) if size is None else bytes(next(rest) for _ in range(size))
        if key >> 3 == wanted:
            yield value


def folded_ms(data, measure):
    return sum(int(line.split()[-1]) for line in data.splitlines()) / (
        1 if measure == "cpu" else 1000
    )


def flamegraph_ms(data, measure):
    return max(map(int, re.findall(rb'data-weight="(\d+)"', data)), default=0) / 1e6


def samples_ms(data, measure):
    return sum(parse_sample(text).weight for text in data.decode().split("\n\n")[:-1]) * 1000


def speedscope_ms(data, measure):
    return sum(sum(profile["weights"]) for profile in json.loads(data)["profiles"]) * 1000


def chrometrace_ms(data, measure):
    """The time that any slice covers, on each thread."""
    slices = [event for event in json.loads(data)["traceEvents"] if event["ph"] == "X"]
    total, covered_until = 0, Counter()
    for event in sorted(slices, key=lambda event: event["ts"]):
        end = max(covered_until[event["tid"]], event["ts"] + event["dur"])
        total += end - max(covered_until[event["tid"]], event["ts"])
        covered_until[event["tid"]] = end
    return total / 1000


def perfetto_ms(data, measure):
    found = [sample for packet in fields(data, 1) for sample in fields(packet, 66)]
    return sum(any(fields(sample, 3)) for sample in found)  # Those with a tid.


def firefox_ms(data, measure):
    return sum(sum(thread["samples"]["weight"]) for thread in json.loads(data)["threads"])


def pprof_ms(data, measure):
    values = [value for sample in fields(gzip.decompress(data), 2) for value in fields(sample, 2)]
    return sum(list(varints(pair))[1] for pair in values) / 1e6


def otlp_ms(data, measure):
    found = [data]
    for number in 1, 2, 2, 2, 4:  # Resources, scopes, profiles, samples, values.
        found = [inner for outer in found for inner in fields(outer, number)]
    return sum(sum(varints(values)) for values in found) / (1 if measure == "cpu" else 1e6)


def html_ms(data, measure):
    """The page holds every measure. Its rows are described in src/export/html/samples.c."""
    profile = json.loads(re.search(rb'id="profile">(.*?)</script>', data)[1])
    numbers = varints(b"".join(zlib.decompress(base64.b64decode(part)) for part in profile["rows"]))
    has_waits = profile["session"]["waits"]
    by_activity, usual_ns = Counter(), {}
    for head in numbers:
        _time, _stack = next(numbers), next(numbers)
        if head & 1:
            _, usual_ns[head >> 1] = next(numbers), next(numbers)
        is_wait = has_waits and next(numbers)
        if is_wait:
            next(numbers)  # What ended it.
        by_activity["off-cpu" if is_wait else "cpu"] += usual_ns[head >> 1]
    return sum(ns for kind, ns in by_activity.items() if measure in ("wall", kind)) / 1e6


TOTALS = {
    name.removesuffix("_ms"): reader for name, reader in globals().items() if name.endswith("_ms")
}


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.slow
def test_every_export_keeps_the_total(seed):
    options, expected_ms = random_recording(random.Random(seed))
    measure = options[0].removeprefix("--measure=")
    found = {}
    for name, total_ms in TOTALS.items():
        data = stackline("export", "a.sl", "-f", name, "-o", "-", *options, text=False).stdout
        found[name] = total_ms(data, measure)
    report = json.loads(stackline("report", "a.sl", "--json", "--all", *options).stdout)
    found["report"] = sum(row["self_s"] for row in report["rows"]) * 1000
    assert found == pytest.approx(dict.fromkeys(found, expected_ms))
