"""The time of a suspended task keeps the task's zones and labels."""

import gzip
import itertools
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support.asyncio_runs import python_for, rounds_of, samples_text
from support.cli import BUILD, stackline, stackline_json
from support.record import WORKLOADS, function_of
from support.replay import LIFETIME_S, sampled

pytestmark = pytest.mark.slow

SCOPES = WORKLOADS / "asyncio/scopes.py"
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
ZONES = ["request", "a", "b", "parent", "child", "maker", "group", "body", "decorated"]
REQUESTS = ["a", "b", "family", "own", "behind"]
WAITERS = {
    *("in_request_a_for_a", "in_request_for_a", "in_request_b_for_b"),
    *("in_parent_for_family", "in_parent_child_for_own", "in_parent", "for_behind", "outside"),
    *("in_group", "in_group_body", "in_decorated"),
}


def run(way, *arguments, until, output):
    version, _, mode = way.partition(" ")
    line = "--idle", "--", python_for(version, mode), SCOPES, mode, *arguments
    return sampled(*line, until=lambda made: until(made.path), output=output, env=ENVIRONMENT).path


@pytest.fixture(scope="module", params=["debian", "3.13 eager", "3.14 uvloop", "3.15"])
def scopes(request, tmp_path_factory):
    output = tmp_path_factory.mktemp("scopes") / "test.sl"
    return run(request.param, until=lambda path: len(parked_times(path)) >= 10, output=output)


def waited(path, *options):
    """{(waiter, the time of a look): seconds of suspension}."""
    text = samples_text(path, "task", *options)
    seconds = Counter()
    for sample in text.split("\n\n"):
        name = re.search(r"^\t((?:in|for)_\w+|outside) \(.*scopes.py", sample, re.MULTILINE)
        if name and "suspended_tasks=" in sample:
            time, weight = re.search(r"time=(\S+).* weight=(\S+)", sample).groups()
            seconds[name[1], float(time)] += float(weight)
    return seconds


def names_in(seconds):
    return {name for name, _ in seconds}


def parked_times(path):
    """Of the looks at which every task was in its place, and its parent too."""
    everything = waited(path)
    times = sorted({time for _, time in everything})
    return [time for time in times if all((name, time) in everything for name in WAITERS)][1:-1]


def zones_in(name):
    return name.partition("for_")[0].split("_")[1:]


def assert_selects(path, selections):
    """`selections` has options, and for each the test for the waiters that they are to select."""
    everything, times = waited(path), parked_times(path)
    for options, belongs in selections:
        selected = waited(path, *options)
        assert all(map(belongs, names_in(selected))), options
        for key in itertools.product(filter(belongs, WAITERS), times):
            assert selected[key] == pytest.approx(everything[key], abs=1e-4), (options, key)


def test_a_zone_has_all_that_waits_in_it_and_nothing_else(scopes):
    assert names_in(waited(scopes)) == WAITERS
    zones = [(["--zone", zone], lambda name, zone=zone: zone in zones_in(name)) for zone in ZONES]
    assert_selects(scopes, [*zones, (["--zone", "loop"], bool)])


def test_a_label_has_all_that_waits_under_it_and_nothing_else(scopes):
    labels = [
        (["--label", f"request={value}"], lambda name, value=value: name.endswith(f"for_{value}"))
        for value in REQUESTS
    ]
    both = ["--zone", "b", "--label", "request=b"], "in_request_b_for_b".__eq__
    assert_selects(scopes, [*labels, both])


def totals(path, *options):
    rows = stackline_json("report", path, "--by", "task", *options)["rows"]
    return {function_of(row["name"]): row["total_s"] for row in rows}


def test_the_time_is_what_the_program_measured(scopes):
    """Forty tasks wait in the zone b, whose own clock knows for how long."""
    times = parked_times(scopes)
    least_s, most_s = times[-1] - times[0], stackline_json("info", scopes)["duration_s"]
    rows = stackline_json("report", scopes, "--by", "zone", "--all")["rows"]
    suspended = {row["name"]: row["suspended_s"] for row in rows}
    assert least_s < suspended["b"] / 40 < most_s
    assert least_s < totals(scopes, "--label", "request=b")["in_request_b_for_b"] / 40 < most_s
    # The wait of a decorated generator, but not that of its reader between two items.
    seconds = totals(scopes, "--zone", "stream")
    assert seconds["reader"] > least_s
    assert "outside" not in seconds


def test_exports_carry_them(scopes):
    text = samples_text(scopes, "task")
    heads = [one for one in text.split("\n\n") if "suspended_" in one and "\tin_request_a_" in one]
    assert heads and all((' zone="a" label="request=a" ' in head) for head in heads)
    for name in ("pprof", "otlp"):
        stackline("export", scopes, "-f", name, "--measure", "task", "-o", name)
        content = Path(name).read_bytes()
        assert b"behind" in (gzip.decompress(content) if name == "pprof" else content)


@pytest.mark.parametrize("way", ["debian", "3.14"])
def test_no_label_goes_to_another_wait_however_fast_they_change(way, tmp_path):
    selections = [
        (options, f"in_{name}_for_{name}")
        for name in "ab"
        for options in (["--zone", name], ["--label", f"request={name}"])
    ]

    def has_found_most(path):
        everything = waited(path)
        return len({time for _, time in everything}) >= 40 and all(
            waited(path, *options).total() > 0.9 * sum(s for k, s in everything.items() if own in k)
            for options, own in selections
        )

    path = run(way, "churn", until=has_found_most, output=tmp_path / "test.sl")
    for options, own in selections:
        assert names_in(waited(path, *options)) == {own}


def test_a_recorder_that_comes_later_finds_the_labels_of_waiting_tasks():
    code = (
        "import asyncio, stackline\n"
        "async def main():\n"
        "    with stackline.labels(request='early'):\n"
        "        asyncio.get_running_loop().call_soon(lambda: print(flush=True))\n"
        f"        await asyncio.sleep({LIFETIME_S})\n"
        "asyncio.run(main())"
    )
    command = [python_for("debian", ""), "-c", code]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE) as program:
        try:
            program.stdout.readline()
            line = "--idle", "-p", program.pid
            sampled(*line, until=lambda made: rounds_of(made.path)[1:], output="late.sl")
        finally:
            program.kill()
    assert totals("late.sl", "--label", "request=early").keys() == {"main"}
    first, *_, last = (found[0].time for found in rounds_of("late.sl"))
    assert totals("late.sl", "--label", "request=early")["main"] > last - first - 0.001
    stackline("export", "late.sl", "--measure", "task", "-o", "late.html")
