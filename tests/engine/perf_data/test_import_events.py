"""`stackline import` of events that are not time, against perf's own reading of its file."""

import re
from collections import Counter, defaultdict

import pytest
from support import known_shares, perf
from support.cli import samples, stackline, stackline_json

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return known_shares.build(tmp_path_factory.mktemp("fp") / "app", "-fno-omit-frame-pointer")


def periods_by_perf():
    """{event: {tid: [period]}}"""
    found = defaultdict(lambda: defaultdict(list))
    text = perf.run_script("perf.data", "-F", "tid,period,event")
    for tid, period, event in re.findall(r"^ *(\d+) +(\d+) +(\S+):", text, re.M):
        found[event][int(tid)].append(int(period))
    return found


def check_measure(measure, by_thread):
    report = stackline_json("report", "--measure", measure, "--by", "thread")
    ours = Counter()
    for row in report["rows"]:
        ours[row["tid"]] += row["total"]
    assert report["unit"] == "count"
    assert ours == {tid: sum(periods) for tid, periods in by_thread.items()}
    assert report["samples"] == sum(map(len, by_thread.values())) > 0


@pytest.mark.parametrize("pipe", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("how", [("-c", 1), ("-c", 7), ("-F", 2000)], ids=str)
def test_page_faults_are_counted_as_perf_counts_them(app, how, pipe):
    perf.record(*how, "-g", app, "family", 30, events=["page-faults"], pipe=pipe)
    summary = stackline("import").stderr
    check_measure("page-faults", periods_by_perf()["page-faults"])

    [(name, measure)] = stackline_json("info")["measures"].items()
    assert (name, measure["period"]) == ("page-faults", how[1] if how[0] == "-c" else 0)
    for text in summary, stackline("report").stdout:
        assert f"{measure['total']} page-faults in {measure['samples']} samples" in text
        assert not re.search(r"\d s\b|--idle", text)


def test_each_fault_has_its_function_and_instruction(app):
    perf.record("-c", 1, app, "family", 30, events=["page-faults:u"])
    stackline("import")
    text = perf.run_script("perf.data", "-F", "ip,sym,symoff,dso")
    theirs = Counter(re.findall(rf"(\w+)\+0x(\w+) \({re.escape(str(app))}\)", text))
    symbols = perf.symbol_addresses(app)
    expected = {symbols[name] + int(offset, 16): n for (name, offset), n in theirs.items()}
    own = [s for s in samples("stackline.sl") if s.frames[-1].module == str(app)]
    assert expected and Counter(int(str(s.address), 0) for s in own) == expected


def test_several_events_beside_time(app):
    events = "page-faults/period=3/", "cpu-clock/freq=997/", "minor-faults/freq=500/"
    perf.record("-g", app, "family", 30, events=events)
    summary = stackline("import").stderr
    theirs = periods_by_perf()
    check_measure("page-faults", theirs[events[0]])
    check_measure("minor-faults", theirs[events[2]])

    info, ticks = stackline_json("info"), sum(map(len, theirs[events[1]].values()))
    assert [*info["measures"]] == ["cpu", "page-faults", "minor-faults"]
    assert (info["samples"], info["cpu_s"]) == (ticks, pytest.approx(ticks / 997, rel=1e-3))
    count = sum(len(periods) for event in theirs.values() for periods in event.values())
    assert f"Imported {count} samples" in summary and " minor-faults in " in summary


def test_events_of_one_name_stay_apart(app):
    perf.record("-c", 1, app, "family", 30, events=["page-faults:u", "page-faults"])
    stackline("import")
    for event, by_thread in periods_by_perf().items():
        check_measure(event, by_thread)
    assert len(stackline_json("info")["measures"]) == 2


def test_the_members_of_a_group_get_what_they_gained(app):
    group = "{page-faults,minor-faults,task-clock}:S"
    perf.record("-c", 5, "--no-inherit", app, "family", 30, events=[group])
    stackline("import")
    theirs = periods_by_perf()
    check_measure("page-faults", theirs["page-faults"])
    check_measure("minor-faults", theirs["minor-faults"])
    clock = stackline_json("info")["measures"]["task-clock"]
    clock_ns = sum(map(sum, theirs["task-clock"].values()))
    assert (clock["unit"], round(clock["total"] * 1e9)) == ("seconds", clock_ns)
