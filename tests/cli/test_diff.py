"""`diff`, on recordings whose noise is seeded."""

import math
import random
from fractions import Fraction

import pytest
from support.cli import stackline, stackline_json
from support.synthetic import UNNAMED, Frame, one_thread, python

# 4 s over 200 functions: a few hot ones and a long tail.
SECONDS = {f"main;part{index % 7};f{index}": 0.68 / (index + 1) for index in range(200)}


def sampled(path, seconds, seed, rate=1000):
    """Each function gets the ticks of a Poisson process that fall into its time."""
    chance = random.Random(seed)
    counts = dict.fromkeys(seconds, 0)
    for stack, left in seconds.items():
        while (left := left - chance.expovariate(rate)) > 0:
            counts[stack] += 1
    return one_thread(counts, rate=rate).save(path)


def findings(*arguments):
    result = stackline_json("diff", *arguments)
    changes = {
        (row["name"], kind): row[kind] for row in result["rows"] for kind in ("self", "total")
    }
    changes["total"] = result["total"]
    return {
        key: change["verdict"] for key, change in changes.items() if change["verdict"] != "same"
    }


def pair(before, after):
    return one_thread(before).save("before.sl"), one_thread(after).save("after.sl")


@pytest.mark.slow
@pytest.mark.parametrize("rate", [1000, 100, 20])
def test_noise_alone_gives_hardly_a_finding(rate):
    alarms = sum(
        bool(findings(sampled("a.sl", SECONDS, seed), sampled("b.sl", SECONDS, seed + 1000, rate)))
        for seed in range(60)
    )
    assert alarms <= 2  # At the promised 1%, more would happen once in 45 such tests.


@pytest.mark.parametrize("rate", [1000, 250])
def test_planted_changes_are_found_and_nothing_else(rate):
    later = SECONDS | {"main;part3;f3": 0.6, "main;part1;f1": 0.05}
    found = findings(sampled("a.sl", SECONDS, 1), sampled("b.sl", later, 2, rate))
    own = {key[0]: verdict for key, verdict in found.items() if key[1] == "self"}
    assert own == {"f3": "slower", "f1": "faster"}
    assert found["part3", "total"] == "slower"
    assert {key[0] for key in found} <= {"f1", "f3", "part1", "part3"}


@pytest.mark.parametrize(("before", "after"), [(3, 20), (50, 0), (700, 130), (600, 150), (0, 1)])
def test_p_values_are_those_of_the_exact_binomial_test(before, after):
    one_thread({"f": before}).save("a.sl")
    one_thread({"f": after}, rate=250).save("b.sl")
    trials, chance = before + after, Fraction(250, 1250)
    terms = [
        math.comb(trials, hits) * chance**hits * (1 - chance) ** (trials - hits)
        for hits in range(trials + 1)
    ]
    exact = min(1, 2 * sum(terms[: after + 1]), 2 * sum(terms[after:]))
    found = stackline_json("diff", "a.sl", "b.sl")["total"]
    assert found["p_value"] == pytest.approx(float(exact), rel=1e-6)
    assert found["change_s"] == pytest.approx(after / 250 - before / 1000)


def test_what_a_rebuild_moves_is_no_change():
    def build(name, line, suffix, address):
        own = {"module": f"/{name}/app-{name}"}
        stripped = {"flags": UNNAMED, "module": f"/{name}/libz.so", "build_id": name}
        frames = [
            python("run", f"/{name}/pkg/job.py", line, first_line=line),
            python("run", f"/{name}/script.py", line),
            python("run", f"/{name}/other/job.py", line),
            Frame(f"parse{suffix}", file=f"/{name}/a.c", line=line, **own),
            Frame(f"Lexer::next(){suffix and f' [clone {suffix}]'}", **own),
            Frame(f"core::sort::h{address:016x}", **own),
            Frame("table.colder", **own),
            Frame(f"[libz.so+{address:#x}]", **stripped),
            Frame("[libc.so+0x10]", flags=UNNAMED, module="/lib/libc.so", build_id="ab"),
        ]
        return {(frame,): 100 for frame in frames}

    paths = pair(build("old", 4, "", 0x10), build("new", 9, ".isra.0", 0x20))
    assert findings(*paths) == {}
    assert {row["name"] for row in stackline_json("diff", *paths)["rows"]} == {
        "run (pkg/job.py)",
        "run (script.py)",
        "run (other/job.py)",
        "parse",
        "Lexer::next()",
        "core::sort",
        "table.colder",
        "[libz.so]",
        "[libc.so+0x10]",
    }


def spread(count):
    return {f"f{index}": count for index in range(100)}


@pytest.mark.parametrize(
    ("before", "after", "percent", "complaint"),
    [
        ({"a": 900, "b": 100}, {"a": 900, "b": 300}, "19", "b grew most, by 0.200 s"),
        ({"a": 900, "b": 100}, {"a": 700, "b": 300}, "19", "self time of b grew by 0.200 s"),
        ({"a": 900, "b": 100}, {"a": 900, "b": 300}, "20%", None),
        ({"a": 900, "b": 100}, {"a": 700, "b": 300}, "5", "20.0% of the earlier total: above 5%"),
        (spread(20), spread(26), "10", "the total time grew by 0.600 s"),
        ({"a": 10}, {"a": 15}, "0", None),
        ({"a": 1000}, {"a": 100}, "0", None),
        ({"a": 1000}, {"wrapper;a": 1000}, "0", None),
        ({}, {"a": 100}, "5", "BEFORE has no samples"),
        ({"a": 100}, {}, "5", "AFTER has no samples"),
    ],
)
def test_fail_above(before, after, percent, complaint):
    paths = pair(before, after)
    result = stackline("diff", *paths, "--fail-above", percent, status=1 if complaint else 0)
    assert complaint in result.stderr if complaint else result.stderr == ""
    assert result.stdout == stackline("diff", *paths).stdout


def test_normalize_compares_shares():
    paths = pair({"a": 800, "b": 200}, {"a": 2400, "b": 600})
    assert findings(*paths)["total"] == "slower"
    assert findings(*paths, "--normalize") == {}
    assert "No function's share changed" in stackline("diff", *paths).stdout
    paths = pair({"a": 800, "b": 200}, {"a": 1500, "b": 1500})
    assert findings(*paths, "--normalize")["a", "self"] == "faster"


def test_the_table():
    paths = pair({"main;a": 100, "main;b": 200, "main;c": 50}, {"main;a": 600, "main;c": 52})
    assert stackline("diff", *paths).stdout.split("\n") == [
        "CPU time: 0.350 s before, 0.652 s after, +86.3%, slower.",
        "",
        "Slower: self time",
        "   Before    After              Change  Function",
        "  0.100 s  0.600 s  +0.500 s (+500.0%)  a",
        "",
        "Faster: self time",
        "   Before    After           Change  Function",
        "  0.200 s  0.000 s  -0.200 s (gone)  b",
        "",
        "Slower in what they call: total time",
        "   Before    After             Change  Function",
        "  0.350 s  0.652 s  +0.302 s (+86.3%)  main",
        "",
    ]
    assert "+0.002 s (+4.0%)  c\n" in stackline("diff", *paths, "--all").stdout
    assert "name two recordings" in stackline("diff", paths[0], status=2).stderr
