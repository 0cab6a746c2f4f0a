"""Waits in the exports, as their own readers see them, and in the viewer."""

from collections import Counter

import pytest
from support import browser, readers
from support.cli import folded, stackline, stackline_json
from support.synthetic import one_thread
from support.viewer import view
from support.waiting import service

WAITS = {
    ("MainThread", "runnable", 300, 100, None),
    ("MainThread", "blocked on a lock", 400, 600, "worker"),
    ("worker", "awaiting the GIL", 0, 400, "MainThread"),
    ("worker", "blocked on I/O", 700, 300, None),
    ("timer", "sleeping", 0, 200, None),
    ("timer", "awaiting the GIL", 200, 400, "worker"),
    ("timer", "sleeping", 600, 400, None),
}


@pytest.fixture
def path():
    return service().save("service.sl")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "measure"),
    [
        ("chrometrace-devtools", "off-cpu"),
        ("perfetto", "wall"),
        ("firefox", "wall"),
        ("pprof", "gil-wait"),
        ("speedscope", "wall"),
    ],
)
def test_readers_find_the_time_of_the_measure(path, name, measure):
    reader = readers.READERS[name]
    stackline("export", path, "-f", reader.format, "-o", reader.file, "--measure", measure)
    found, expected = Counter(), Counter()
    for track in reader.read(reader.file):
        for stack, milliseconds in track.stacks.items():
            found[stack[1].split(" ")[0]] += milliseconds
    for stack, microseconds in folded(path, "--measure", measure).items():
        expected[stack[1].split(" ")[0]] += microseconds / 1000
    assert found == pytest.approx(expected)
    if name == "pprof":
        assert "Type: gil-wait-time" in readers.go_pprof(reader.file, "-top")


@pytest.mark.slow
def test_perfetto_has_states_and_a_gil_track_whatever_the_measure(path):
    stackline("export", path, "-o", "a.pftrace", "--measure", "off-cpu")
    columns = "s.name, ts / 1000000, dur / 1000000"
    states, holds = readers.perfetto_sql(
        "a.pftrace",
        f"select thread.name, {columns}, extract_arg(s.arg_set_id, 'debug.ended_by') from slice s"
        " join thread_track t on t.id = track_id join thread using (utid)",
        f"select t.name, {columns}, extract_arg(s.arg_set_id, 'debug.function') from slice s"
        " join process_track t on t.id = track_id order by ts",
    )
    running = {("MainThread", "running", 0, 300, None), ("worker", "running", 400, 300, None)}
    assert set(map(tuple, states)) == WAITS | running
    assert holds == [["GIL", "MainThread", 0, 400, "crunch"], ["GIL", "worker", 400, 200, "parse"]]


@pytest.mark.slow
def test_firefox_has_markers_for_waits_and_holds(path):
    stackline("export", path, "-o", "a.firefox.json")
    found = Counter()
    with readers.firefox_session("a.firefox.json") as ask:
        for thread in ask("thread", "list")["threads"]:
            for kind in ask("thread", "markers", thread=thread["threadHandle"])["byType"]:
                time = kind["count"] * kind["durationStats"]["avg"]
                found[thread["name"], kind["markerName"]] += time
    expected = Counter({("GIL", "MainThread"): 400, ("GIL", "worker"): 200})
    for thread, state, _, length, _ in WAITS:
        expected[thread, state] += length
    assert found == expected


def test_diff_compares_like_with_like(path):
    assert stackline("diff", path, path).stdout.startswith("Wall time: 3.000 s before")
    plain = one_thread({"main": 600}).save("plain.sl")
    assert "compares CPU time" in stackline("diff", plain, path).stderr
    result = stackline_json("diff", plain, path)
    assert (result["measure"], result["total"]["change_s"]) == ("cpu", 0)


@pytest.fixture(scope="module")
def chromium():
    with browser.launch() as launched:
        yield launched


@pytest.mark.slow
def test_the_viewer_switches_between_measures(chromium, path):
    with view(chromium, path, "--measure", "gil-wait") as viewer:
        assert viewer.text("#measures [aria-pressed=true]") == "GIL wait"
        totals = []
        for _ in range(4):
            totals.append(viewer.text("#selected"))
            viewer.press("m")
        assert totals == ["800 ms", "3.00 s", "600 ms · 600 samples", "2.40 s"]
        assert sorted(viewer.ranking("busiest")) == [("parse", "400 ms"), ("tick", "400 ms")]
        viewer.click("#measures :text-is('Wall')")
        assert "GIL wait 26.7%" in viewer.text("#legend")

        # No wait starts in this range: each counts with its part.
        viewer.drag(0.8, 0.9)
        assert float(viewer.text("#selected").removesuffix(" ms")) == pytest.approx(300, abs=6)


@pytest.mark.slow
def test_the_timeline_shows_states_and_holders(chromium, path):
    gil, main, worker, timer = range(1, 5)
    with view(chromium, path) as viewer:

        def colour(part, track):
            return viewer.colour(*viewer.on_timeline(part, track))

        def tooltip(part, track):
            viewer.page.mouse.move(*viewer.on_timeline(part, track))
            viewer.settle()
            return viewer.text("#tooltip")

        states = [
            (0.1, main),
            (0.35, main),
            (0.8, main),
            (0.1, worker),
            (0.8, worker),
            (0.1, timer),
        ]
        assert len({colour(*point) for point in states}) == len(states)
        assert colour(0.1, worker) == colour(0.5, timer)
        assert colour(0.1, gil) == colour(0.35, gil) != colour(0.5, gil)
        assert colour(0.8, gil) is None

        assert "Held by worker in parse" in tooltip(0.5, gil)
        assert "Lock600 ms, ended by worker" in tooltip(0.8, main)
