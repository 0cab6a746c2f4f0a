"""Zones, marks, counters and labels, as the readers of each format see them."""

import random
import re
from collections import Counter

import pytest
from support import readers
from support import synthetic_zones as ops
from support.cli import stackline
from support.synthetic_zones import WithZones, server

pytestmark = pytest.mark.slow

# Thread, name, start and length in milliseconds, depth, text, state.
NESTED = [
    ("helper", "sleep", 10, 50, 0, None, None),
    ("main", "parse", 0, 10, 1, None, None),
    ("main", "parse", 50, 4, 1, None, None),
    ("main", "render", 20, 20, 1, None, None),
    ("main", "render", 25, 5, 2, None, None),
    ("main", "request", 0, 40, 0, "GET /a", None),
    ("main", "request", 50, 20, 0, "GET /b", None),
    ("main", "shutdown", 90, 10, 0, None, "open"),
    ("main", "task", 70, 5, 0, None, "suspended"),
    ("worker", "load", 0, 20, 0, None, None),
    ("worker", "step", 2, 6, 1, None, None),
    ("worker", "task", 80, 3, 0, None, None),
]
MARK = ("main", "cache miss", 15, 0, 1, "key 7", None)
SPANS = [("job", 40, 20, "job 1"), ("job", 45, 20, None), ("prefetch", 15, 10, None)]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return server().save(tmp_path_factory.mktemp("zones") / "server.sl")


@pytest.mark.parametrize(("file", "prefix"), [("a.pftrace", "debug"), ("a.trace.json", "args")])
def test_perfetto_sees_every_kind(path, file, prefix):
    stackline("export", path, "-o", file)
    text, state = (f"extract_arg(s.arg_set_id, '{prefix}.{key}')" for key in ("text", "state"))
    ours = "s.category in ('app', 'io', 'marker')"
    nested, spans, counters = readers.perfetto_sql(
        file,
        f"select h.name, s.name, ts / 1e6, dur / 1e6, depth, {text}, {state} from slice s"
        f" join thread_track t on t.id = track_id join thread h using (utid) where {ours}"
        " order by 1, 2, 3",
        f"select s.name, ts / 1e6, dur / 1e6, {text} from slice s"
        " join process_track t on t.id = track_id join process using (upid) where pid = 100"
        " order by 1, 2",
        "select t.name, ts / 1e6, value from counter join process_counter_track t"
        " on t.id = track_id join process using (upid) where pid = 100 order by ts",
    )
    found = Counter((thread.split()[0], *rest) for thread, *rest in nested)
    assert found == Counter([*NESTED, MARK])
    assert [tuple(span) for span in spans] == SPANS
    assert [(name.split()[0], *rest) for name, *rest in counters] == [
        ("queue", 0, 3),
        ("queue", 30, 7.5),
        ("queue", 65, -1),
    ]


@pytest.fixture(scope="module")
def touching(tmp_path_factory):
    """Zones that begin and end together, at times that floating point cannot hold."""
    chance, made, expected = random.Random(1), WithZones(), Counter()
    thread = made.thread(made.process(100, "/app"), 100, "main")
    now = 86_400_000_010
    for _ in range(400):
        first, second = (now + 10 * n for n in sorted(chance.sample(range(1, 500), 2)))
        for at, op, name in [
            (now, ops.BEGIN, "a"),
            (now, ops.BEGIN, "b"),
            (now, ops.BEGIN, "c"),
            (first, ops.END, 0),
            (first, ops.BEGIN, "d"),
            *[(second, ops.END, 0)] * 3,
        ]:
            made.add(thread, at / 1000, op, name)
        expected.update({("a", "b", "c"): first - now, ("a", "b", "d"): second - first})
        now = second
    return made.save(tmp_path_factory.mktemp("touching") / "a.sl"), expected


@pytest.mark.parametrize("reader", ["chrometrace-perfetto", "chrometrace-devtools", "perfetto"])
def test_zones_that_touch_nest_rightly(touching, reader):
    path, expected = touching
    file = readers.READERS[reader].file
    stackline("export", path, "-o", file)
    read = (
        readers.read_chrometrace_in_perfetto
        if reader == "perfetto"
        else readers.READERS[reader].read
    )
    (track,) = [track for track in read(file) if track.stacks]
    found = {stack: ms * 1e6 for stack, ms in track.stacks.items() if ms > 0.001}
    assert found == pytest.approx(dict(expected), abs=400)


def test_firefox_has_markers_and_counters(path):
    stackline("export", path, "-o", "a.firefox.json")
    found = Counter()
    with readers.firefox_session("a.firefox.json") as ask:
        for thread in ask("thread", "list")["threads"]:
            for kind in ask("thread", "markers", thread=thread["threadHandle"])["byType"]:
                each = (kind.get("durationStats") or {"avg": 0})["avg"]
                found[thread["name"], kind["markerName"]] = kind["count"], kind["count"] * each
        (counter,) = ask("counter", "list")["counters"]
    spans = [("worker" if name == "prefetch" else "main", name, *times) for name, *times in SPANS]
    expected = {}
    for thread, name, _, length, *_ in [*NESTED, MARK, *spans]:
        count, total = expected.get((thread, name), (0, 0))
        expected[thread, name] = count + 1, total + length
    assert found == expected
    assert (counter["name"], counter["pid"]) == ("queue", "100")
    # The graph is drawn from the least value up.
    assert [level - 1 for level in dict.fromkeys(counter["graph"])] == [3, 7.5, -1]


def test_pprof_has_the_zone_and_the_labels(path):
    stackline("export", path, "-o", "a.pprof")
    tags = {}
    for block in readers.go_pprof("a.pprof", "-tags", "-unit=ms").split("\n\n"):
        if block.strip():
            values = re.findall(r"([\d.]+)ms \(.*?\): (.*)", block)
            tags[block.split(":")[0].strip()] = {value: float(ms) for ms, value in values}
    assert tags["request"] == {"a1": 40, "b2": 20}
    assert tags["user"] == {"ann": 20}
    on_main = {"parse": 14, "request": 26, "render": 20, "task": 5, "shutdown": 10}
    assert tags["zone"] == on_main | {"load": 9, "step": 6, "prefetch": 10}
