"""The RSS and the memory measures, in each format's real reader."""

import json
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from support import otlp, readers
from support.backends import read_pprof
from support.cli import folded, stackline, stackline_json
from support.synthetic import LOST_FREES
from support.synthetic_memory import BYTES_BY_SITE, MIB, SMALL, leaky

pytestmark = pytest.mark.slow

# (milliseconds, MiB) of the program.
COUNTERS = {
    "RSS": [(100, 14), (300, 44), (499.999, 90), (500, 24), (1000, 0)],
    "RSS anonymous": [(100, 10), (300, 40), (500, 20), (1000, 0)],
    "RSS file": [(100, 4), (1000, 0)],
    "Swap": [(300, 2), (1000, 0)],
}


@pytest.fixture
def path():
    return leaky().save("a.sl")


def export(path, name, *options):
    stackline("export", path, "-o", name, *options)
    return name


def by_leaf(pairs):
    found = Counter()
    for stack, amount in pairs:
        found[stack[-1]] += amount
    return +found


def of_tracks(tracks):
    return by_leaf(pair for track in tracks for pair in track.stacks.items())


def heap_values(path, held):
    """What pprof's four types must hold."""
    objects = by_leaf(folded(path, "--measure", "allocations").items())
    assert objects["small"] in (64, 65)
    assert objects == {"churn": 10, "early": 1, "small": objects["small"], "spike": 1, "late": 1}
    return {
        "alloc_objects/count": objects,
        "alloc_space/bytes": BYTES_BY_SITE["allocated"],
        "inuse_objects/count": {site: objects[site] for site in BYTES_BY_SITE[held]},
        "inuse_space/bytes": BYTES_BY_SITE[held],
    }


def test_info_for_a_part_of_the_time(path):
    def peaks(*options):
        processes = stackline_json("info", path, *options)["processes"]
        return {p["pid"]: (p["peak_rss_bytes"] / MIB, p["oom_killed"]) for p in processes}

    assert peaks() == {100: (90, True), 200: (60, False), 300: (1, False)}
    assert peaks("--to", "400ms")[100] == (44, False)
    assert peaks("--from", "600ms") == {100: (24, True), 200: (60, False), 300: (1, False)}
    # The spike may have been before 400 ms.
    assert peaks("--from", "400ms")[100] == (44, True)


def test_folded_and_flamegraph(path):
    for measure, wanted in BYTES_BY_SITE.items():
        assert by_leaf(folded(path, "--measure", measure).items()) == wanted
    picture = Path(export(path, "a.svg", "--measure", "live")).read_text()
    assert "12.00 MiB ± " in picture and "late (1 sample, 66.64%, 8.00 MiB live" in picture


@pytest.mark.parametrize("measure", ["allocations", "peak", "live"])
def test_pprof_and_otlp_have_the_four_usual_types(path, measure):
    wanted = heap_values(path, "peak" if measure == "peak" else "live")
    types, _, found = read_pprof(Path(export(path, "a.pprof", "--measure", measure)).read_bytes())
    assert types == [*wanted]
    for column, name in enumerate(types):
        assert by_leaf((each.stack, each.values[column]) for each in found) == wanted[name]
    top = readers.go_pprof("a.pprof", "-top")
    assert f"Type: {'alloc_objects' if measure == 'allocations' else 'inuse_space'}" in top

    data = Path(export(path, "a.otlp", "--measure", measure)).read_bytes()
    found = otlp.samples(otlp.decode(data))
    assert {each.period_type for each in found} == {"space/bytes"}
    assert {
        name: by_leaf((each.stack, each.value) for each in found if each.type == name)
        for name in {each.type for each in found}
    } == wanted


def test_an_export_tells_of_lost_frees_and_of_the_oom_killer():
    made = leaky()
    made.heap_change(1, LOST_FREES, 800_000, value=1)
    comments = readers.go_pprof(
        export(made.save("a.sl"), "a.pprof", "--measure", "live"), "-comments"
    )
    assert "Lost frees: 1, so up to 8.00 MiB" in comments
    assert "the OOM killer ended app (pid 100)" in comments


def test_speedscope(path):
    name = export(path, "a.speedscope.json", "--measure", "peak")
    assert of_tracks(readers.read_speedscope(name, "bytes")) == BYTES_BY_SITE["peak"]


def test_firefox(path):
    with readers.firefox_session(export(path, "a.firefox.json", "--measure", "live")) as ask:
        threads = ask("thread", "list")["threads"]
        nodes = [pair for thread in threads for pair in readers.firefox_nodes(ask, thread)]
        counters = ask("counter", "list")["counters"]
    assert by_leaf((at, node["selfSamples"]) for at, node in nodes if at) == BYTES_BY_SITE["live"]
    assert {(each["pid"], each["name"]) for each in counters} == {
        *(("100", name) for name in [*COUNTERS, "Heap"]),
        *(("200", name) for name in ("RSS", "RSS anonymous")),
    }
    written = json.loads(Path("a.firefox.json").read_text())["counters"][0]["samples"]
    levels = [sum(written["count"][: i + 1]) / MIB for i in range(written["length"])]
    assert list(zip(written["time"], levels, strict=True))[1:] == COUNTERS["RSS"]


COUNTERS_SQL = (
    "select pid, t.name, ts, value from counter join process_counter_track t on t.id = track_id"
    " join process using (upid) order by ts"
)


def check_counters(rows, suffix=""):
    found = defaultdict(list)
    for pid, name, time_ns, value in rows:
        found[pid, name.removesuffix(suffix)].append((time_ns / 1e6, value / MIB))
    assert {name: found[100, name] for name in COUNTERS} == COUNTERS
    small = SMALL / MIB
    later = [(200, 4), (250, 4 + small), (400, 34 + small), (450, 4 + small), (700, 12 + small)]
    assert found[100, "Heap"][20:] == [*later, (1000, 0)]
    assert found[200, "RSS"] == [(1, 60), (1000, 60)]
    assert {pid for pid, _ in found} == {100, 200}


def test_chrome_trace(path):
    counters, kills = readers.perfetto_sql(
        export(path, "a.trace.json"), COUNTERS_SQL, "select name, ts from slice where dur = 0"
    )
    check_counters(counters, " bytes")
    assert kills == [["Ended by the OOM killer", 10**9]]
    assert of_tracks(readers.read_chrometrace_in_devtools("a.trace.json"))["work"] == 50


def test_perfetto_has_counters_and_a_heap_dump(path):
    dump = (
        "select f.name, sum(max(count, 0)), sum(max(size, 0)), sum(count), sum(size)"
        " from heap_profile_allocation join process using (upid)"
        " join stack_profile_callsite c on c.id = callsite_id"
        " join stack_profile_frame f on f.id = frame_id where pid = 100 group by 1"
    )
    counters, kills, sites = readers.perfetto_sql(
        export(path, "a.pftrace", "--measure", "live"),
        COUNTERS_SQL,
        "select name, ts from slice",
        dump,
    )
    check_counters(counters)
    assert kills == [["Ended by the OOM killer", 10**9]]
    for column, wanted in enumerate(heap_values(path, "live").values(), 1):
        assert {site[0]: site[column] for site in sites if site[column]} == wanted
