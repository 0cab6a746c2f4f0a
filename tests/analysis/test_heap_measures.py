"""allocated, allocations, peak and live, on recordings whose every block a test has chosen."""

import random
import re
import subprocess
from collections import Counter

import pytest
from support import synthetic
from support.cli import BUILD, folded, stackline, stackline_json
from support.synthetic import (
    FREE,
    LOST_ALLOCATIONS,
    LOST_FREES,
    PLUMBING,
    SHRINK,
    SHUTDOWN,
    Frame,
    Synthetic,
    python,
)
from support.synthetic_heap import KIB, MIB
from support.synthetic_zones import WithZones

MEASURES = "allocated", "allocations", "peak", "live"


def report(paths, measure, *options):
    paths = paths if isinstance(paths, list) else [paths]
    return stackline_json("report", *paths, "--measure", measure, *options)


def selves(*arguments):
    return {row["name"]: row["self"] for row in report(*arguments)["rows"] if row["self"]}


def one_process(made, pid=100, **more):
    process = made.process(pid, "/usr/bin/app", **more)
    return process, made.thread(process, pid, "main")


def random_heap():
    """Thousands of blocks in two processes, with frees in any order in the file."""
    chance, made, blocks = random.Random(3), Synthetic(), []
    owners = {pid: one_process(made, pid) for pid in (100, 200)}
    times = chance.sample(range(1, 100_000), 6000)
    for born, freed in map(sorted, zip(times[::2], times[1::2], strict=True)):
        pid, site = chance.choice([*owners]), chance.choice("abcdef")
        size = chance.randint(100, 10**6)
        block = made.allocation(owners[pid][1], ["main", site], size, born)
        if chance.random() < 0.8:
            made.heap_change(owners[pid][0], FREE, freed, block)
        else:
            freed = 10**9
        blocks.append((pid, site, size, born, freed))
    return made.save("random.sl"), blocks


def expected(blocks, measure, start, end):
    blocks = [block for block in blocks if start <= block[3] < end]
    moment = end - 1
    if measure == "peak":
        steps = [(born, size) for *_, size, born, _ in blocks]
        steps += [(freed, -size) for *_, size, _, freed in blocks if freed < end]
        size = highest = 0
        for at, step in sorted(steps):
            size += step
            if size > highest:
                highest, moment = size, at
    totals = Counter()
    for _, site, size, born, freed in blocks:
        if measure.startswith("alloc") or born <= moment < freed:
            totals[site] += 1 if measure == "allocations" else size
    return totals


@pytest.mark.slow
@pytest.mark.parametrize("measure", MEASURES)
def test_each_measure_in_each_selection(measure):
    path, blocks = random_heap()
    for pid, start, end in (
        (0, 0, 0),
        (200, 0, 0),
        (0, 30_000, 0),
        (0, 0, 20_000),
        (100, 70, 61_000),
    ):
        options = ["--pid", str(pid)] if pid else []
        options += ["--from", f"{start / 1000}ms"] if start else []
        options += ["--to", f"{end / 1000}ms"] if end else []
        own = [block for block in blocks if pid in (0, block[0])]
        assert selves(path, measure, *options) == expected(own, measure, start, end or 10**8)

    truth = expected(blocks, measure, 0, 10**8)
    assert folded(path, "--measure", measure) == {("app", "main", s): n for s, n in truth.items()}
    assert selves(path, measure, "--focus", "^c$") == {"c": truth["c"]}
    listed = stackline_json("info", path)["measures"][measure]
    assert (listed["total"], listed["total_error"]) == (truth.total(), 0)
    assert listed["unit"] == ("count" if measure == "allocations" else "bytes")

    tool = [BUILD / "tests/bin/tool_live_totals", path, "4096", "function", "mixed"]
    lines = subprocess.check_output([*tool, f"measure={measure}"], text=True, timeout=60)
    rows = [line.split() for line in lines.splitlines() if line.startswith("row")]
    assert {row[5]: int(row[3]) for row in rows if row[5] != "main"} == truth


def test_realloc_and_a_partial_munmap_count_once():
    made = Synthetic()
    process, thread = one_process(made)
    small = made.allocation(thread, ["grow"], 3 * MIB, 10)
    made.allocation(thread, ["grow"], 4 * MIB, 20)
    made.heap_change(process, FREE, 20, small)
    mapping = made.allocation(thread, ["map"], 8 * KIB, 30, interval=8 * KIB)
    made.heap_change(process, SHRINK, 40, mapping, 2 * KIB)
    made.heap_change(process, FREE, 50, 999)  # Of a block that was lost.
    made.heap_change(process, 77, 60, mapping)  # From a later release.
    path = made.save("a.sl")
    assert selves(path, "peak") == {"grow": 4 * MIB, "map": 12960}
    assert selves(path, "live") == {"grow": 4 * MIB, "map": 12960 // 4}
    assert report(path, "peak")["time_s"] == 30e-6


def family(command_exits):
    """A shell that execs a server, which runs two children, one after the other."""
    made, end_ns = Synthetic(), 900_000 if command_exits else 0
    _, shell = one_process(made, end_ns=100_000)
    made.allocation(shell, ["shell"], 5 * MIB, 10)
    server, thread = one_process(made, start_ns=100_000, end_ns=end_ns)
    cache = made.allocation(thread, ["cache"], 4 * MIB, 110)
    for pid, start_us, size in (200, 200, 3 * MIB), (201, 400, 2 * MIB):
        _, child = one_process(made, pid, start_ns=start_us * 1000, end_ns=(start_us + 100) * 1000)
        made.allocation(child, ["child"], size, start_us + 1)
    if command_exits:
        made.heap_change(server, SHUTDOWN, 800)
        made.heap_change(server, FREE, 810, cache)
        made.allocation(thread, ["teardown"], MIB, 820)
    made.last_until(1000)
    return made.save("family.sl")


def test_exits_and_execs():
    running = family(command_exits=False)
    assert selves(running, "peak") == {"cache": 4 * MIB, "child": 3 * MIB}
    assert selves(running, "peak", "--pid", "100") == {"shell": 5 * MIB}
    assert selves(running, "live") == {"cache": 4 * MIB}
    assert not report(running, "live")["at_exit"]
    assert selves(running, "live", "--pid", "201") == {"child": 2 * MIB}

    exited = family(command_exits=True)
    assert selves(exited, "live") == {"cache": 4 * MIB, "child": 5 * MIB}
    assert (
        "9.00 MiB ± 0 B still held at exit" in stackline("report", exited, "--measure=live").stdout
    )
    assert selves(exited, "live", "--to", "0.45ms") == {"cache": 4 * MIB, "child": 2 * MIB}


def test_an_agents_intervals_stand_alone_and_merge():
    paths = []
    for number in range(3):
        # Each is a little longer than the distance to the next, as when the wall clock is slewed.
        made = Synthetic(start_unix_ns=10**18 + number * 10**9)
        process, thread = one_process(made, identity=7)
        for earlier in range(number):
            age_us = (number - earlier) * 10**6 - 500
            made.allocation(thread, [f"leak{earlier}"], MIB, 0, age_us=age_us, block=earlier + 1)
        made.allocation(thread, [f"leak{number}"], MIB, 500, block=number + 1)
        spike = made.allocation(thread, ["spike"], (3, 8, 1)[number] * MIB, 600, block=9 + number)
        made.heap_change(process, FREE, 700, spike)
        made.heap_change(process, LOST_FREES, 0 if number else 550, value=1)
        made.last_until(10**6 + 50)
        paths.append(made.save(f"{number}.sl"))

    leaks = {f"leak{number}": MIB for number in range(3)}
    assert selves(paths[2], "live") == selves(paths, "live") == leaks
    assert selves(paths[2], "allocated") == {"leak2": MIB, "spike": MIB}
    assert selves(paths, "allocations") == dict.fromkeys(leaks, 1) | {"spike": 3}
    assert selves(paths, "peak") == {"leak0": MIB, "leak1": MIB, "spike": 8 * MIB}
    assert selves(paths, "live", "--from", "1s") == {"leak1": MIB, "leak2": MIB}
    assert selves(paths[2], "live", "--from", "0") == {"leak2": MIB}
    assert report(paths, "live")["lost_frees"] == report(paths[2], "live")["lost_frees"] == 1


def summary(path):
    tool = BUILD / "tests/bin/tool_summary"
    return subprocess.check_output([tool, path], text=True, stderr=subprocess.STDOUT, timeout=60)


def test_a_lost_free_is_never_a_leak_in_silence():
    made = Synthetic()
    process, thread = one_process(made)
    made.samples(thread, ["main"])
    for at_us, size in (10, MIB), (20, 4 * MIB), (30, 2 * MIB), (50, 64 * MIB):
        made.allocation(thread, ["main", "hold"], size, at_us)
    made.heap_change(process, LOST_FREES, 40, value=2)
    made.heap_change(process, LOST_ALLOCATIONS, 40, value=3)
    one_process(made, 200)
    path = made.save("lost.sl")

    warning = "Lost frees: 2, so up to 6.00 MiB of what is shown as held may have been freed"
    for measure in "live", "peak":
        facts = report(path, measure)
        assert (facts["lost_frees"], facts["maybe_freed"]) == (2, 6 * MIB)
        assert warning in stackline("report", path, "--measure", measure, "--by", "tree").stdout
        assert warning in stackline("diff", path, path, "--measure", measure).stdout
    assert warning in summary(path)
    assert report(path, "live", "--pid", "200")["lost_frees"] == 0
    churn = stackline("report", path, "--measure", "allocated").stdout
    assert "Lost allocations: 3" in churn and "Lost frees" not in churn
    info = stackline_json("info", path)
    assert (info["lost_frees"], info["lost_allocations"]) == (2, 3)

    chunks = [*made.chunks()]
    chunks[-2] = chunks[-2][:-1] + b"\xff"
    path.write_bytes(synthetic.header() + b"".join(chunks))
    assert report(path, "live")["maybe_freed"] == 71 * MIB
    assert "the recording is damaged" in stackline("report", path, "--measure=live").stdout


@pytest.mark.parametrize(
    "by", ["function", "line", "tree", "callers", "module", "thread", "process", "task"]
)
def test_every_report_gives_the_error(by):
    made = Synthetic()
    _, thread = one_process(made)
    task = synthetic.coroutine("serve", "/app/a.py", 3)
    for at_us in range(100):
        made.allocation(thread, [task], 64, at_us, interval=MIB, task=task)
    path = made.save("a.sl")
    for measure in MEASURES:
        facts = report(path, measure, "--by", by)
        each = MIB / 64 if measure == "allocations" else MIB
        for row in facts, facts["rows"][0]:
            assert row["total"] == pytest.approx(100 * each, rel=1e-4)
            assert row["total_error"] == pytest.approx(10 * each, rel=1e-4)
            assert "total_s" not in row
        assert max(row["self_error"] for row in facts["rows"]) == facts["total_error"]
    text = stackline("report", path, "--measure", "live", "--by", by).stdout
    assert text.startswith("100.00 MiB ± 10.00 MiB still held at 0.000 s, from 100 samples\n")
    assert re.search(r"Error.*\n *100.0% +100.00 MiB +±10% ", text)


def test_lists_charge_the_code_that_asked_and_stacks_stay_whole():
    made = Synthetic()
    _, thread = one_process(made)
    interpreter, libc = "/usr/bin/python3", "/lib/libc.so.6"
    script = Frame("evaluate", module=interpreter, flags=PLUMBING), python("load", "/app/a.py", 9)
    stacks = {
        "load (app/a.py:9)": [*script, Frame("PyUnicode_New", module=interpreter)],
        "keep (ext.c:5)": [
            *script,
            Frame("keep", file="ext.c", line=5, module="/app/ext.so"),
            Frame("strdup", module=libc),
        ],
        "compare": [Frame("qsort", module=libc), "compare", "std::string::append", "operator new"],
        "app::parse": ["app::parse", "<T as alloc::string::ToString>::to_string", "__rust_alloc"],
        "<app::Row as core::clone::Clone>::clone": ["<app::Row as core::clone::Clone>::clone"],
        "fill": ["fill", Frame("allocate", file="/usr/include/c++/12/bits/new_allocator.h")],
        "init_types": [Frame("init_types", module=interpreter)],
        "fopen": ["_start", Frame("fopen", module=libc)],
    }
    for at_us, stack in enumerate(stacks.values()):
        made.allocation(thread, stack, (9 - at_us) * MIB, at_us)
    path = made.save("a.sl")
    assert [*selves(path, "live", "--by", "line")] == [*stacks]
    assert selves(path, "live", "--focus", "strdup") == {"keep": 8 * MIB}
    assert {"PyUnicode_New", "operator new"} < {*selves(path, "live", "--frames", "all")}
    assert {"PyUnicode_New", "operator new"} < {*selves(path, "live", "--by", "tree")}
    assert {"PyUnicode_New", "strdup"} < {stack[-1] for stack in folded(path, "--measure=live")}
    assert re.search(r"8.00 MiB +±0.0% +keep \(ext.c:5\), from load \(app/a.py:9\)", summary(path))


def test_a_block_belongs_to_the_zone_that_allocated_it():
    made = WithZones()
    process, thread = one_process(made)
    with made.zone(thread, "request", 10, 50):
        made.block(thread, made.event("parse", subsystem="io"), 20, 30)
    made.block(thread, "clean", 60, 70)
    for at_us, size in (5, 1), (15, 2), (25, 4), (26, 8):
        block = made.allocation(thread, ["main"], size * MIB, at_us)
    made.heap_change(process, FREE, 65, block)
    path = made.save("a.sl")
    for measure, parse in ("live", 4), ("peak", 12), ("allocated", 12):
        rows = report(path, measure, "--by", "zone")["rows"]
        assert [(r["subsystem"], r["name"], r["self"] / MIB, r["total"] / MIB) for r in rows] == [
            ("io", "parse", parse, parse),
            ("app", "request", 2, 2 + parse),
            ("", "[no zone]", 1, 1),
        ]
        assert selves(path, measure, "--zone", "parse") == {"main": parse * MIB}
    text = stackline("report", path, "--measure=live", "--by=zone").stdout
    assert re.search(r"Subsystem +Zone\n +57.1% +4.00 MiB .* io +parse\n", text)


@pytest.mark.parametrize(
    ("anonymous", "expected_text"),
    [
        (
            70,
            "heap explains 50.00 MiB and mapped files 10.00 MiB.\nUnexplained: 20.00",
        ),
        (
            20,
            "but 10.00 MiB of mapped files.\n30.00 MiB of its heap was allocated but not resident",
        ),
    ],
)
def test_the_summary_compares_the_heap_with_the_rss(anonymous, expected_text):
    made = Synthetic()
    for pid, heap, own in (100, 5, 6), (200, 50, anonymous):
        process, thread = one_process(made, pid)
        made.allocation(thread, ["main"], heap * MIB, 10)
        made.rss(process, 20, own * MIB, 10 * MIB, 0, (own + 10) * MIB, flags=1)
    made.last_until(30)
    text = summary(made.save("a.sl"))
    assert "Of the peak RSS of app (pid 200), " in text and expected_text in text


def test_what_is_missing_is_said():
    plain = synthetic.one_thread({"main": 1}).save("plain.sl")
    assert "record --memory" in stackline("report", plain, "--measure=live", status=1).stderr
    assert "lost_frees" not in stackline_json("info", plain)
    assert "total_error" not in stackline_json("report", plain)

    made = Synthetic()
    process, thread = one_process(made)
    made.heap_change(process, FREE, 9, made.allocation(thread, ["main"], 64, 1, interval=MIB))
    path = made.save("freed.sl")
    text = stackline("report", path, "--measure=live").stdout
    assert text.startswith("No sampled block was held. Less than about 3.00 MiB can go unseen")
    stackline("diff", path, path, "--measure=live", "--fail-above=1")
