"""The estimates on simulated heaps, over many seeds: no bias, honest errors, and diff's alarms."""

import math
import statistics

import pytest
from support.cli import stackline_json
from support.synthetic import Synthetic
from support.synthetic_heap import KIB, MIB, SimulatedHeap

pytestmark = pytest.mark.slow

INTERVAL = 4 * KIB


def level(heap):
    """A cache of a fixed size, whose entries are replaced 50 times over."""
    entries = heap.fill("cache", 2 * KIB, 100)
    for turn in range(5000):
        heap.free(entries[turn % 100])
        entries[turn % 100] = heap.allocate("cache", 2 * KIB)


def sawtooth(heap):
    heap.fill("base", 64 * KIB, 4)
    for _ in range(20):
        heap.free(*heap.fill("batch", KIB, 200))


def spike(heap):
    heap.fill("leak", 200, 500)
    for _ in range(300):
        heap.free(heap.allocate("churn", 3 * KIB))
    heap.free(*heap.fill("spike", 500, 1000), *heap.fill("middling", 5 * KIB, 40))


def scores(scene, seeds):
    """{measure: [(the estimate's miss, its reported error)]}"""
    found = {}
    for seed in range(seeds):
        heap = SimulatedHeap(seed, INTERVAL)
        scene(heap)
        for measure, facts in stackline_json("info", heap.save("a.sl"))["measures"].items():
            if measure != "cpu":
                miss = facts["total"] - getattr(heap, measure).total()
                found.setdefault(measure, []).append((miss, facts["total_error"]))
    return found


@pytest.mark.parametrize("scene", [level, sawtooth, spike])
def test_estimates_are_unbiased_and_their_errors_honest(scene):
    """The plain maximum would be 2.5 standard errors high for the first, and 1.7 for the second."""
    seeds = 50
    for measure, pairs in scores(scene, seeds).items():
        misses = [miss for miss, _ in pairs]
        error = math.sqrt(statistics.fmean(error**2 for _, error in pairs))
        if not error:
            assert not any(misses), measure
            continue
        assert abs(statistics.fmean(misses)) < 3 * error / math.sqrt(seeds), measure
        assert sum(abs(miss) > 3 * own for miss, own in pairs) <= 1, measure
        # The peak's error is that of one moment, and the estimate draws on several.
        assert (0.3 if measure == "peak" else 0.7) < statistics.stdev(misses) / error < 1.3, measure


def mixture(seed, path, interval=INTERVAL, tiny=3000, large=MIB):
    heap = SimulatedHeap(seed, interval)
    heap.fill("tiny", 16, tiny)
    heap.fill("small", KIB, 400)
    heap.fill("large", large, 1)
    for number in range(30):
        heap.fill(f"single{number}", 3 * INTERVAL, 1)
    return heap.save(path)


def findings(before, after, measure):
    facts = stackline_json("diff", before, after, "--measure", measure)
    return {row["name"] for row in facts["rows"] if row["self"]["verdict"] != "same"}


def test_diff_knows_each_rows_own_noise():
    for seed in range(12):
        before, after = mixture(seed, "a.sl"), mixture(100 + seed, "b.sl", INTERVAL >> seed % 3)
        assert not findings(before, after, "live") | findings(before, after, "allocations")

    before, after = mixture(0, "a.sl"), mixture(1, "b.sl", tiny=20_000, large=MIB * 6 // 5)
    assert findings(before, after, "live") == findings(before, after, "peak") == {"tiny", "large"}
    assert findings(before, after, "allocations") == {"tiny"}


def test_fractions_of_blocks_add_up():
    """Each of these stands for 1.58 blocks. A hash of the id would round off several."""
    made = Synthetic()
    thread = made.thread(made.process(100, "/usr/bin/app"), 100, "main")
    for at_us in range(2000):
        made.allocation(thread, [f"site{at_us // 100}"], INTERVAL, at_us, INTERVAL)
    for row in stackline_json("report", made.save("a.sl"), "--measure=allocations")["rows"]:
        assert row["self"] == pytest.approx(100 / -math.expm1(-1), abs=2)


def test_diff_takes_exact_counts_at_their_word():
    def queries(path, count, lost=0):
        made = Synthetic()
        made.lost_samples = lost
        thread = made.thread(made.process(100, "/usr/bin/app"), 100, "main")
        calls = made.sample_type("call:query", period=1)
        made.events(thread, calls, ["list_orders"], count=count)
        made.events(thread, calls, ["log_in"], count=3)
        return made.save(path)

    assert findings(queries("a.sl", 10), queries("b.sl", 11), "call:query") == {"list_orders"}
    assert not findings(queries("a.sl", 10, lost=1), "b.sl", "call:query")
