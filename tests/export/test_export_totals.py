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
from support.synthetic import Frame, Synthetic, kernel, managed, mark, python, varints

FRAMES = [
    *map(Frame, ["main", "a;b", "work", "é\n"]),
    Frame("peek", file="/a.h", line=3, inlined=True),
    Frame("_PyEval_EvalFrameDefault", flags=synthetic.PLUMBING),
    Frame("hot", synthetic.JIT, module=""),
    python("run", "/pkg/a.py", 4),
    python("run", "/pkg/a.py", 5),
    managed("ruby", "Cart#total", "/shop/cart.rb", 42),
    kernel("read"),
    mark("[truncated stack]"),
]
SHAPES = [[], ["--frames=python"], ["--frames=all", "--root=none"], ["--threads", "--function"]]
TYPES = {"page-faults": synthetic.COUNT, "allocated": synthetic.BYTES}


def random_recording(chance, measure):
    """Writes a.sl. Returns options for an export, and the total that they select.

    That is in milliseconds for time, and else in the unit of the sample type.
    """
    has_time = measure not in TYPES or chance.random() < 0.6
    idle = has_time and (measure in ("off-cpu", "wall") or chance.random() < 0.4)
    made = Synthetic(idle=idle, time=has_time)
    types = {name: made.sample_type(name, unit) for name, unit in TYPES.items()}
    period = chance.choice([1, 64])
    totals = Counter()
    for pid in chance.choices([7, 8, 9], k=chance.randint(1, 4)):
        process = made.process(pid, chance.choice(["/bin/a", "/bin/b"]))
        for _ in range(chance.randint(1, 3)):
            start_ns = chance.randrange(50) * 10**6
            thread = made.thread(process, pid + chance.randrange(3), "t", start_ns=start_ns)
            for _ in range(chance.randrange(40)):
                stack = chance.choices(FRAMES, k=chance.randrange(7))
                length = chance.randint(1, 9)
                if not has_time or chance.random() < 0.4:
                    name, weight = chance.choice([*TYPES]), period * chance.randint(1, 30)
                    made.events(thread, types[name], stack, weight, length)
                    totals[pid, name] += weight * length
                elif idle and chance.random() < 0.4:
                    made.wait(thread, stack, length * 1000, chance.randint(1, synthetic.BLOCKED))
                    totals[pid, "off-cpu"] += length
                else:
                    made.samples(thread, stack, length)
                    totals[pid, "cpu"] += length
                made.clocks_us[thread] += chance.choice([0, 0, 0, 300, 5000])
    made.save("a.sl")

    pids = [pid] if chance.random() < 0.3 and totals[pid, "cpu"] else []
    options = [f"--measure={measure}", *chance.choice(SHAPES), *(f"--pid={pid}" for pid in pids)]
    chosen = (key for key in totals if counts(measure, key[1]) and key[0] in (pids or key))
    return options, sum(totals[key] for key in chosen)


def counts(measure, kind):
    return measure == kind or (measure == "wall" and kind not in TYPES)


def scaled(weight, measure, to_a_millisecond):
    return weight if measure in TYPES else weight / to_a_millisecond


def fields(message, wanted):
    """The values of one field of a protobuf message."""
    rest = iter(message)
    for key in varints(rest):
        size = next(varints(rest)) if key & 7 == 2 else {1: 8, 5: 4}.get(key & 7)
        value = next(varints(rest)) if size is None else bytes(next(rest) for _ in range(size))
        if key >> 3 == wanted:
            yield value


def nested_fields(message, *numbers):
    found = [message]
    for number in numbers:
        found = [inner for outer in found for inner in fields(outer, number)]
    return found


def folded_total(data, measure):
    total = sum(int(line.split()[-1]) for line in data.splitlines())
    return scaled(total, measure, 1 if measure == "cpu" else 1000)


def flamegraph_total(data, measure):
    return scaled(max(map(int, re.findall(rb'data-weight="(\d+)"', data)), default=0), measure, 1e6)


def samples_total(data, measure):
    total = sum(parse_sample(text).weight for text in data.decode().split("\n\n")[:-1])
    return scaled(total, measure, 1e-3)


def speedscope_total(data, measure):
    total = sum(sum(profile["weights"]) for profile in json.loads(data)["profiles"])
    return scaled(total, measure, 1e-3)


def chrometrace_total(data, measure):
    """The time that any slice covers, on each thread; or the weight of the instants."""
    events = json.loads(data)["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    if measure in TYPES:
        assert not slices
        unit = json.loads(data)["metadata"]["unit"]
        return sum(event["args"][unit] for event in events if event["ph"] == "i")
    total, covered_until = 0, Counter()
    for event in sorted(slices, key=lambda event: event["ts"]):
        end = max(covered_until[event["tid"]], event["ts"] + event["dur"])
        total += end - max(covered_until[event["tid"]], event["ts"])
        covered_until[event["tid"]] = end
    return total / 1000


def perfetto_total(data, measure):
    found = nested_fields(data, 1, 66)
    count = sum(any(fields(sample, 3)) for sample in found)  # Those with a tid.
    if measure not in TYPES:
        return count
    (period,) = nested_fields(data, 1, 59, 12, 1, 1)  # Of the defaults' timebase.
    return count * period


def firefox_total(data, measure):
    return sum(sum(thread["samples"]["weight"]) for thread in json.loads(data)["threads"])


def pprof_total(data, measure):
    values = nested_fields(gzip.decompress(data), 2, 2)
    return scaled(sum(list(varints(pair))[1] for pair in values), measure, 1e6)


def otlp_total(data, measure):
    found = nested_fields(data, 1, 2, 2, 2, 4)  # Resources, scopes, profiles, samples, values.
    total = sum(sum(varints(values)) for values in found)
    return scaled(total, measure, 1 if measure == "cpu" else 1e6)


def html_total(data, measure):
    """The page holds every measure. Its rows are described in src/export/html/samples.c."""
    weights = Counter()
    for series in json.loads(re.search(rb'id="profile">(.*?)</script>', data)[1])["series"]:
        blocks = (zlib.decompress(base64.b64decode(part)) for part in series["rows"])
        numbers, usual = varints(b"".join(blocks)), {}
        for head in numbers:
            _time, _stack = next(numbers), next(numbers)
            if head & 1:
                _, usual[head >> 1] = next(numbers), next(numbers)
            is_wait = series["waits"] and next(numbers)
            if is_wait:
                next(numbers)  # What ended it.
            kind = series["name"] if series["type"] else "off-cpu" if is_wait else "cpu"
            weights[kind] += usual[head >> 1]
    return scaled(sum(weights[kind] for kind in weights if counts(measure, kind)), measure, 1e6)


TOTALS = {
    name.removesuffix("_total"): reader
    for name, reader in globals().items()
    if name.endswith("_total")
}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("measure", ["cpu", "off-cpu", "wall", *TYPES])
@pytest.mark.slow
def test_every_export_keeps_the_total(measure, seed):
    options, expected = random_recording(random.Random(f"{measure} {seed}"), measure)
    found = {}
    for name, total_of in TOTALS.items():
        data = stackline("export", "a.sl", "-f", name, "-o", "-", *options, text=False).stdout
        found[name] = total_of(data, measure)
    report = json.loads(stackline("report", "a.sl", "--json", "--all", *options).stdout)
    found["report"] = scaled(sum(row["self"] for row in report["rows"]), measure, 1e-3)
    assert found == pytest.approx(dict.fromkeys(found, expected))
