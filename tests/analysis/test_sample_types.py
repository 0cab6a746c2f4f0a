"""Samples that are not time, in every report, on recordings of known content."""

from pathlib import Path

import pytest
from support import synthetic
from support.cli import folded, samples, stackline, stackline_json
from support.synthetic import BYTES, COUNT, Frame, Synthetic, python
from support.synthetic_zones import WithZones


def mixed(path="a.sl", time=True, grow=30, unit=BYTES, **session):
    """CPU time in `work`; 340 page faults, 300 of them in `grow`; 3 MiB allocated in `keep`."""
    made = Synthetic(time=time, **session)
    thread = made.thread(made.process(100, "/usr/bin/app"), 100, "main")
    other = made.thread(made.process(200, "/usr/bin/tool"), 200, "helper")
    faults, heap = made.sample_type("page-faults", COUNT, 10), made.sample_type("allocated", unit)
    if time:
        made.samples(thread, ["main", "work"], count=7)
    made.events(thread, faults, ["main", Frame("grow", file="a.c", line=5)], 10, count=grow)
    made.events(other, faults, ["main"], 10, count=4)
    made.events(thread, heap, ["main", "keep"], 1 << 20, count=3)
    return made.save(path)


def weights(*arguments):
    rows = stackline_json("report", *arguments)["rows"]
    return [(row["name"], row["self"], row["total"]) for row in rows]


def test_time_is_the_default_and_holds_no_events():
    report = stackline_json("report", mixed())
    assert (report["measure"], report["unit"], report["samples"]) == ("cpu", "seconds", 7)
    assert report["total"] == report["total_s"] == 0.007
    assert weights("a.sl") == [("work", 0.007, 0.007), ("main", 0, 0.007)]
    assert all((r["self"], r["total"]) == (r["self_s"], r["total_s"]) for r in report["rows"])
    assert "for --measure: page-faults, allocated\n" in stackline("report", "a.sl").stdout


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("function", [("grow", 300, 300), ("main", 40, 340)]),
        ("line", [("grow (a.c:5)", 300, 300), ("main", 40, 340)]),
        ("tree", [("main", 40, 340), ("grow", 300, 300)]),
        ("callers", [("grow", 300, 300), ("main", 0, 300), ("main", 40, 40)]),
        ("module", [("app", 340, 340)]),
        ("thread", [("main", 300, 300), ("helper", 40, 40)]),
        ("process", [("app", 300, 300), ("tool", 40, 40)]),
    ],
)
def test_counts_are_never_seconds(by, expected):
    arguments = mixed(), "--measure", "page-faults", "--by", by, "--root", "none"
    assert weights(*arguments) == expected
    report = stackline_json("report", *arguments)
    assert (report["unit"], report["total"], report["samples"]) == ("count", 340, 34)
    assert not {"self_s", "total_s"} & {*report, *report["rows"][0]}
    text = stackline("report", *arguments).stdout
    assert text.startswith("340 page-faults in 34 samples\n")
    text = text.replace("  0.000 s", "") if by == "process" else text  # When each one started.
    assert " s " not in text and "Time" not in text and "--idle" not in text


def test_bytes():
    arguments = mixed(), "--measure", "allocated"
    assert stackline_json("report", *arguments)["unit"] == "bytes"
    assert weights(*arguments)[0] == ("keep", 3 << 20, 3 << 20)
    assert stackline("report", *arguments).stdout.startswith("3.00 MiB allocated in 3 samples\n")


def test_an_event_is_a_point_in_time_whatever_its_weight():
    arguments = mixed(), "--measure", "allocated", "--from", "0.0001", "--to", "0.0002"
    assert weights(*arguments)[0] == ("keep", 1 << 20, 1 << 20)


def test_without_time_the_first_type_is_the_default():
    assert weights(mixed(time=False)) == [("grow", 300, 300), ("main", 40, 340)]
    info = stackline_json("info", "a.sl")
    assert (info["measure"], info["rate_hz"], info["cpu_s"]) == ("page-faults", 0, 0)
    assert (info["samples"], info["warnings"]) == (34, [])
    text = stackline("info", "a.sl").stdout
    assert "34, for 340 page-faults" in text and "Hz" not in text


def test_info_lists_the_measures():
    assert stackline_json("info", mixed())["measures"] == {
        "cpu": {"unit": "seconds"},
        "page-faults": {"unit": "count", "samples": 34, "total": 340, "period": 10},
        "allocated": {"unit": "bytes", "samples": 3, "total": 3 << 20, "period": 0},
    }
    assert "allocated: 3.00 MiB in 3 samples" in stackline("info", "a.sl").stdout


@pytest.mark.parametrize(
    ("time", "measure", "names"),
    [
        (True, "cycles", "cpu, page-faults, allocated"),
        (True, "wall", "cpu, page-faults, allocated"),
        (False, "cpu", "page-faults, allocated"),
        (False, "task", "page-faults, allocated"),
    ],
)
def test_a_measure_that_is_lacking_names_the_others(time, measure, names):
    error = stackline("report", mixed(time=time), "--measure", measure, status=1).stderr
    assert f'no measure "{measure}"; --measure takes {names}\n' in error


@pytest.mark.parametrize("by", ["wait", "gil"])
def test_reports_of_waits_refuse_events(by):
    arguments = mixed(idle=True), "--by", by, "--measure", "page-faults"
    assert "leaves out the waits" in stackline("report", *arguments, status=1).stderr


def test_zones_select_events():
    made = WithZones()
    thread = made.thread(made.process(100, "/usr/bin/app"), 100, "main")
    made.block(thread, "load", 250, 550)
    made.events(thread, made.sample_type("calls"), ["query"], count=10)
    arguments = made.save("a.sl"), "--measure", "calls"
    assert weights(*arguments, "--zone", "load") == [("query", 3, 3)]
    assert weights(*arguments, "--by", "zone") == [("[no zone]", 7, 7), ("load", 3, 3)]


def test_merged_files_join_types_by_name():
    made = Synthetic(time=False, start_unix_ns=1_700_000_001 * 10**9)
    thread = made.thread(made.process(300, "/usr/bin/app"), 300, "main")
    made.events(thread, made.sample_type("allocated", BYTES), ["main", "keep"], 5)
    made.events(thread, made.sample_type("page-faults", COUNT, 7), ["main"], 7)
    paths = mixed(idle=True), made.save("b.sl")
    info = stackline_json("info", *paths)
    assert (info["measure"], info["samples"]) == ("wall", 7)
    totals = {name: (m.get("total"), m.get("period")) for name, m in info["measures"].items()}
    assert (totals["page-faults"], totals["allocated"]) == ((347, 0), ((3 << 20) + 5, 0))


def test_unlike_units_are_neither_added_nor_compared():
    paths = mixed(), mixed("b.sl", unit=COUNT, start_unix_ns=10**18)
    for command in "report", "diff":
        error = stackline(command, *paths, "--measure", "allocated", status=1).stderr
        assert "unlike units" in error and "bytes" in error and "count" in error


def test_diff_compares_counts():
    arguments = "diff", mixed(), mixed("b.sl", grow=300), "--measure", "page-faults"
    diff = stackline_json(*arguments)
    grow = diff["rows"][0]
    assert (diff["unit"], grow["name"], grow["self"]["verdict"]) == ("count", "grow", "slower")
    assert [grow["self"][key] for key in ("before", "after", "change")] == [300, 3000, 2700]
    assert not [key for key in (*diff, *grow["self"]) if key.endswith("_s")]
    result = stackline(*arguments, "--fail-above", "5", status=1)
    assert "the total grew by 2700," in result.stderr
    assert "grow grew most, by 2700." in result.stderr
    assert "More: self" in result.stdout and " s " not in result.stdout


def test_diff_finds_a_measure_that_both_have_or_refuses():
    assert stackline_json("diff", mixed(), mixed("b.sl", time=False))["measure"] == "page-faults"
    only_time = synthetic.one_thread({"main": 5}).save("c.sl")
    error = stackline("diff", only_time, "b.sl", status=1).stderr
    assert "cannot compare cpu with page-faults" in error


def test_a_name_stays_text():
    made = Synthetic(time=False)
    thread = made.thread(made.process(100, "/usr/bin/app"), 100, "main")
    for name in "a\x1b[2J", "b\x1b[2J":
        made.events(thread, made.sample_type(name), ["main"])
    made.save("a.sl")
    for command in "report a.sl", "info a.sl", "diff a.sl a.sl", "report a.sl --measure x":
        result = stackline(*command.split(), status=None)
        assert "\x1b" not in result.stdout + result.stderr
        assert r"a\x1b[2J" in result.stdout + result.stderr


def with_chunks(path, is_kept):
    """A copy that has only the chunks of some kinds."""
    data, kept = path.read_bytes(), synthetic.header()
    at = len(kept)
    while at < len(data):
        end = at + 20 + int.from_bytes(data[at + 12 : at + 16], "little")
        kept += data[at:end] if is_kept(data[at + 8]) else b""
        at = end
    Path("b.sl").write_bytes(kept)
    return "b.sl"


def test_a_reader_without_types_sees_only_time():
    """Which it does by skipping the kinds of chunk that it does not know."""
    path = with_chunks(mixed(), lambda kind: kind < synthetic.SAMPLE_TYPES)
    assert folded(path) == {("app", "main", "work"): 7}


def test_types_whose_names_are_lost_stay_apart():
    path = with_chunks(mixed(time=False, unit=COUNT), lambda kind: kind != synthetic.STRINGS)
    totals = {name: m["total"] for name, m in stackline_json("info", path)["measures"].items()}
    assert totals == {"unknown-1": 340, "unknown-2": 3 << 20}


def test_a_hidden_leaf_takes_its_address_along():
    made = Synthetic()
    thread = made.thread(made.process(100, "/usr/bin/app"), 100, "main")
    addresses = [0x1040, 0x1010, 0, 0x1040]
    for address in addresses:
        made.samples(thread, [python("f", "/a.py", 1), "crc"], address=address)
    found = [getattr(sample, "address", None) for sample in samples(made.save("a.sl"))]
    assert [int(str(text or 0), 0) for text in found] == addresses
    assert not any(getattr(s, "address", 0) for s in samples("a.sl", "--frames", "managed"))
