"""report --by zone, --zone and --label, on recordings of known content."""

import math
import random
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from support import synthetic_zones as ops
from support.cli import BUILD, folded, samples, stackline, stackline_json
from support.synthetic import PROCESSES, header
from support.synthetic_zones import WithZones, server

KEPT = Path(__file__).parents[1] / "recordings/v1-zones.sl"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return server(records_per_chunk=3).save(tmp_path_factory.mktemp("zones") / "server.sl")


def zones(*arguments, keys=("count", "self_s", "total_s"), unit=1e3):
    """{name: figures}, with times in milliseconds."""

    def figure(row, key):
        return round(row[key] * unit, 3) if key.endswith("_s") and row[key] else row[key]

    rows = stackline_json("report", *arguments, "--by", "zone")["rows"]
    assert len({row["name"] for row in rows}) == len(rows)
    return {row["name"]: tuple(figure(row, key) for key in keys) for row in rows}


def leaves(*arguments):
    return {stack[-1].split()[0]: count for stack, count in folded(*arguments).items()}


def one_thread(**options):
    made = WithZones(**options)
    return made, made.thread(made.process(100, "/usr/bin/app"), 100, "main")


def test_every_kind_of_zone_adds_up(path):
    keys = "subsystem", "count", "open", "self_s", "total_s", "suspended_s", "median_s", "max_s"
    assert zones(path, keys=keys) == {
        "sleep": ("app", 1, 0, 50, 50, 0, 50, 50),
        "job": ("app", 2, 0, 40, 40, 0, 20, 20),
        "request": ("app", 2, 0, 26, 60, 0, 20, 40),
        "render": ("app", 2, 0, 20, 20, 0, 5, 20),
        "parse": ("io", 2, 0, 14, 14, 0, 4, 10),
        "shutdown": ("app", 1, 1, 10, 10, 0, None, None),
        "task": ("app", 1, 0, 8, 8, 5, 8, 8),
        "load": ("marker", 1, 0, 14, 20, 0, 20, 20),
        "step": ("marker", 1, 0, 6, 6, 0, 6, 6),
        "prefetch": ("marker", 1, 0, 10, 10, 0, 10, 10),
    }
    report = stackline_json("report", path, "--by", "zone")
    assert (report["zones"], report["open_zones"]) == (14, 1)
    assert report["marks"] == [{"name": "cache miss", "subsystem": "app", "count": 1}]
    (queue,) = report["counters"]
    assert [queue[key] for key in ("name", "count", "min", "max", "last")] == [
        "queue",
        3,
        -1,
        7.5,
        -1,
    ]
    assert stackline_json("info", path)["zones"] == 14


def test_text_is_sorted_limited_and_names_what_is_open(path):
    text = stackline("report", path, "--by", "zone").stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert lines[:3] == [
        "0.198 s in 14 zones, 1 still open at the end",
        "Count Self Total Suspended Median p99 Max Subsystem Zone",
        "1 50.0 ms 50.0 ms 50.0 ms 50.0 ms 50.0 ms app sleep",
    ]
    assert "1 10.0 ms 10.0 ms app shutdown (1 open)" in lines
    assert "3 -1 7.5 -1 100 app queue" in lines
    assert list(zones(path, "--sort", "total", "-n", "2")) == ["request", "sleep"]
    assert "Some rows are left out" in stackline("report", path, "--by", "zone", "-n", "2").stdout


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--zone parse", {"read": 14}),
        ("--zone io/parse", {"read": 14}),
        ("--zone request", {"read": 14, "route": 10, "draw": 20, "handle": 16}),
        ("--zone shutdown", {"rest": 10}),
        ("--zone task", {"rest": 5}),
        ("--zone prefetch", {"fetch": 10}),
        ("--zone sleep", {}),
        ("--zone request --from 30ms --to 52ms", {"draw": 10, "read": 2}),
        ("--label request=b2", {"read": 4, "handle": 16}),
        ("--label request=a1 --zone parse", {"read": 10}),
        ("--label request=a1 --label user=ann", {}),
        ("--label request=a", {}),
    ],
)
def test_samples_are_chosen_by_zone_and_label(path, options, expected):
    assert leaves(path, *options.split()) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--zone render", {"render": (2, 20, 20)}),
        ("--zone load", {"load": (1, 14, 20), "step": (1, 6, 6), "prefetch": (1, 10, 10)}),
        ("--label user=ann", {"request": (1, 16, 20), "parse": (1, 4, 4)}),
        ("--pid 200", {"sleep": (1, 50, 50)}),
        ("--thread worker --from 70ms", {"task": (1, 3, 3)}),
        (
            "--thread main --from 5ms --to 22ms",
            {"request": (1, 10, 17), "parse": (1, 5, 5), "render": (1, 2, 2)},
        ),
        ("--thread main --from 41ms --to 44ms", {"job": (1, 3, 3)}),
    ],
)
def test_zones_are_chosen_too(path, options, expected):
    assert zones(path, *options.split()) == expected


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--zone pars", 1, 'has no zone "pars"'),
        ("--zone app/parse", 1, "--by zone"),
        ("--label request", 2, "must be like KEY=VALUE"),
        ("--label a=b " * 9, 2, "at most 8 times"),
    ],
)
def test_bad_choices_are_explained(path, options, status, message):
    assert message in stackline("report", path, *options.split(), status=status).stderr


def test_samples_name_their_innermost_zone_and_their_labels(path):
    found = Counter(getattr(sample, "zone", None) for sample in samples(path, "--thread", "worker"))
    assert found == {"load": 9, "step": 6, "prefetch": 10, None: 5}
    text = stackline("export", path, "-f", "samples", "--from", "50ms", "--to", "51ms").stdout
    assert ' zone="parse" label="request=b2" label="user=ann" ' in text


def test_a_wait_belongs_to_the_zone_that_it_lies_in():
    made, thread = one_thread(idle=True)
    made.block(thread, "first", 0, 10_400)
    made.block(thread, "second", 10_400, 30_000)
    made.wait(thread, ["a"], 10_000)
    made.wait(thread, ["b"], 20_000)  # A poller sees it begin a little early.
    assert leaves(made.save("a.sl"), "--zone", "second") == {"b": 20_000}


def test_unbalanced_and_missing_records_invent_nothing():
    made, thread = one_thread()
    made.lost_zones = 5
    for at_ms, op, name in [
        (1, ops.END, 0),
        (2, ops.RESUME, "attached"),
        (4, ops.END, 0),
        (5, ops.BEGIN, "cut"),
        (7, ops.GAP, 0),
        (20, ops.END, 0),
        (21, 99, "future"),
        (22, ops.SPAN_END, 0),
        (23, ops.BEGIN, "dropped"),
        (24, ops.SUSPEND, 0),
        (25, ops.SPAN_BEGIN, "endless"),
        (30, ops.TEXT, 0),
    ]:
        made.add(thread, at_ms * 1000, op, name)
    assert zones(made.save("a.sl"), keys=("count", "open", "total_s", "max_s")) == {
        "attached": (0, 0, 2, None),
        "cut": (1, 0, 2, None),
        "dropped": (1, 1, 1, None),
        "endless": (1, 1, 5, None),
    }
    assert stackline_json("info", "a.sl")["lost_zones"] == 5
    assert "Lost zones: 5" in stackline("report", "a.sl", "--by", "zone").stdout


def test_a_damaged_chunk_pairs_no_begin_with_another_zones_end():
    made, thread = one_thread(records_per_chunk=2)
    made.add(thread, 0, ops.MARK, "start")
    for number, name in enumerate("abc"):
        made.block(thread, name, 1000 + number * 2000, 2000 + number * 2000)
    chunks = list(made.chunks())
    chunks[-4] = chunks[-4][:-1] + bytes([chunks[-4][-1] ^ 1])  # The end of a, the begin of b.
    Path("a.sl").write_bytes(header() + b"".join(chunks))
    assert zones("a.sl", keys=("total_s", "max_s")) == {"a": (0, None), "c": (1, 1)}


def test_merged_recordings_keep_their_zones_apart(path):
    later = server(start_unix_ns=1_700_000_001 * 10**9).save("later.sl")
    assert zones(later, path)["request"] == (4, 52, 120)
    assert zones(later, path, "--from", "1s") == zones(path)
    assert leaves(later, path, "--zone", "step") == {"fetch": 12}


def test_a_zone_that_runs_through_an_agents_files_counts_once():
    for number in range(2):
        made, thread = one_thread(start_unix_ns=10**18 + number * 10**7)
        made.rows[PROCESSES][0] += (0, 7)  # The identity by which the files are joined.
        made.add(thread, 0, ops.RESUME if number else ops.BEGIN, "long")
        made.block(thread, "short", 1000, 2000)
        if number:
            made.add(thread, 4000, ops.END)
        made.samples(thread, ["main"], 10)
        made.save(f"{number}.sl")
    assert zones("1.sl", "0.sl") == {"long": (1, 12, 14), "short": (2, 2, 2)}
    assert leaves("1.sl", "0.sl", "--zone", "long") == {"main": 14}


def test_nesting_beyond_the_limit_leaves_the_rest_right():
    made, thread = one_thread()
    with made.zone(thread, "outer", 0, 9000):
        for op in (ops.BEGIN, ops.END):
            for _ in range(5000):
                made.add(thread, 1000 + op * 1000, op, "deep")
    assert zones(made.save("a.sl")) == {"outer": (1, 8, 9), "deep": (4095, 1, 1)}


@pytest.mark.slow
def test_the_writer_needs_under_four_bytes_a_zone_and_loses_no_time():
    command = [BUILD / "tests/bin/tool_zones", "a.sl", "2000000"]
    true_ns = int(subprocess.check_output(command, timeout=120).split()[0])
    assert Path("a.sl").stat().st_size < 4 * 2_000_000
    found = zones("a.sl", unit=1e9)
    assert found.pop("frame")[0] == 2000
    assert sum(count for count, _, _ in found.values()) == 1_998_000
    assert sum(total for _, _, total in found.values()) == pytest.approx(true_ns, rel=1e-5)


def test_the_kept_recording_keeps_opening():
    """It is of a program that made these zones with libstackline, and was then killed."""
    assert zones(KEPT, keys=("count", "open")) == {
        "serve": (1, 1),
        "request": (6, 0),
        "parse": (6, 0),
        "token": (600, 0),
        "render": (6, 0),
        "upload": (6, 0),
        "fiber": (1, 0),
    }
    report = stackline_json("report", KEPT, "--by", "zone")
    assert [(row["name"], row["count"]) for row in report["marks"]] == [("cache miss", 3)]
    assert [(row["name"], row["last"]) for row in report["counters"]] == [("queue", 2.5)]
    assert zones(KEPT, "--label", "request=r4", keys=("count",))["token"] == (100,)
    stacks = folded(KEPT, "--zone", "render")
    assert stacks and all("render" in stack for stack in stacks)


def test_names_stay_text():
    made, thread = one_thread()
    made.block(thread, b"\x1b[2J\xff\n", 0, 1000)
    assert "\\x1b[2J\\xff\\x0a" in stackline("report", made.save("a.sl"), "--by", "zone").stdout


@pytest.mark.parametrize(("seed", "calls"), [(1, 300), (2, 300), (3, 15_000)])
def test_random_nesting_agrees_with_a_model(seed, calls):
    chance = random.Random(seed)
    made = WithZones(records_per_chunk=1000)
    process = made.process(1, "/app")
    lengths, own, total = defaultdict(list), Counter(), Counter()

    def run(thread, now, outer):
        name, start, inner = chance.choice("abc"), now, 0
        made.add(thread, now / 1000, ops.BEGIN, name)
        while len(outer) < 6 and chance.random() < 0.45:
            now += chance.choice([0, 7])
            end = run(thread, now, [*outer, name])
            inner, now = inner + end - now, end
        now += int(2 ** chance.uniform(-1, 22))
        made.add(thread, now / 1000, ops.END)
        lengths[name].append(now - start)
        own[name] += now - start - inner
        total[name] += 0 if name in outer else now - start
        return now

    for tid in (1, 2, 3):
        thread, now = made.thread(process, tid, "t"), 0
        while sum(map(len, lengths.values())) < calls * tid / 3:
            now = run(thread, now, [])
    keys = "count", "self_s", "total_s", "max_s", "median_s", "p99_s"
    found = zones(made.save("a.sl"), keys=keys, unit=1e9)
    for name, each in lengths.items():
        ranks = [sorted(each)[math.ceil(len(each) * part / 100) - 1] for part in (50, 99)]
        assert found[name][:4] == (len(each), own[name], total[name], max(each))
        assert found[name][4:] == pytest.approx(ranks, rel=0.004 if len(each) > 4096 else 0)
