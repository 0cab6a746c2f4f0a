"""The time of a suspended task keeps the task's zones and labels."""

import gzip
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support.asyncio_runs import python_for
from support.cli import BUILD, stackline, stackline_json
from support.record import WORKLOADS, function_of, record

pytestmark = pytest.mark.slow

SCOPES = WORKLOADS / "asyncio/scopes.py"
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
ZONES = ["request", "a", "b", "parent", "child", "maker", "group", "body", "decorated"]
REQUESTS = ["a", "b", "family", "own", "behind"]
WAITERS = {
    *("in_request_a_for_a", "in_request_for_a", "in_request_b_for_b", "in_request_for_b"),
    *("in_parent_for_family", "in_parent_child_for_own", "in_parent", "for_behind", "outside"),
    *("in_group", "in_group_body", "in_decorated"),
}


def run(way, *arguments, output):
    version, _, mode = way.partition(" ")
    command = python_for(version, mode), SCOPES, mode, *arguments
    return record(*command, options=["--idle"], output=output, env=ENVIRONMENT).path


@pytest.fixture(scope="module", params=["debian", "3.13 eager", "3.14 uvloop", "3.15"])
def scopes(request, tmp_path_factory):
    return run(request.param, output=tmp_path_factory.mktemp("scopes") / "test.sl")


def waited(path, *options):
    """{(waiter, the time of a look): seconds of suspension}."""
    text = stackline("export", path, "-f", "samples", "--measure", "task", *options).stdout
    seconds = Counter()
    for sample in text.split("\n\n"):
        name = re.search(r"^\t((?:in|for)_\w+|outside) \(.*scopes.py", sample, re.MULTILINE)
        if name and "suspended_tasks=" in sample:
            time, weight = re.search(r"time=(\S+).* weight=(\S+)", sample).groups()
            seconds[name[1], float(time)] += float(weight)
    return seconds


def names_in(seconds):
    return {name for name, _ in seconds}


def zones_in(name):
    return name.partition("for_")[0].split("_")[1:]


def assert_selects(path, options, belongs):
    everything, selected = waited(path), waited(path, *options)
    assert all(map(belongs, names_in(selected))), options
    for name in filter(belongs, names_in(everything)):
        # At its first and last look a task may have no parent yet, or no longer.
        for key in sorted(key for key in everything if key[0] == name)[1:-1]:
            assert selected[key] == pytest.approx(everything[key], abs=1e-4), (options, key)


def test_a_zone_has_all_that_waits_in_it_and_nothing_else(scopes):
    assert names_in(waited(scopes)) == WAITERS
    for zone in ZONES:
        assert_selects(scopes, ["--zone", zone], lambda name, zone=zone: zone in zones_in(name))
    assert_selects(scopes, ["--zone", "loop"], bool)


def test_a_label_has_all_that_waits_under_it_and_nothing_else(scopes):
    for value in REQUESTS:
        options = ["--label", f"request={value}"]
        assert_selects(scopes, options, lambda name, value=value: name.endswith(f"for_{value}"))
    both = ["--zone", "b", "--label", "request=b"]
    assert_selects(scopes, both, "in_request_b_for_b".__eq__)


def test_the_time_is_what_the_program_measured(scopes):
    """The zones' own clock knows how long they were suspended."""
    rows = stackline_json("report", scopes, "--by", "zone", "--all")["rows"]
    suspended = {row["name"]: row["suspended_s"] for row in rows}
    report = stackline_json("report", scopes, "--by", "task", "--label", "request=b")
    seconds = {function_of(row["name"]): row["total_s"] for row in report["rows"]}
    assert seconds["in_request_b_for_b"] == pytest.approx(suspended["b"], rel=0.3)
    assert suspended["b"] >= 40 * 0.4
    # The wait of a decorated generator, but not that of its reader between two items.
    report = stackline_json("report", scopes, "--by", "task", "--zone", "stream")
    seconds = {function_of(row["name"]): row["total_s"] for row in report["rows"]}
    assert seconds["reader"] > 0.3 and seconds.get("outside", 0) < 0.1


def test_exports_carry_them(scopes):
    text = stackline("export", scopes, "-f", "samples", "--measure", "task").stdout
    heads = [one for one in text.split("\n\n") if "suspended_" in one and "\tin_request_a_" in one]
    assert heads and all((' zone="a" label="request=a" ' in head) for head in heads)
    for name in ("pprof", "otlp"):
        stackline("export", scopes, "-f", name, "--measure", "task", "-o", name)
        content = Path(name).read_bytes()
        assert b"behind" in (gzip.decompress(content) if name == "pprof" else content)


@pytest.mark.parametrize("way", ["debian", "3.14"])
def test_no_label_goes_to_another_wait_however_fast_they_change(way, tmp_path):
    path = run(way, "churn", output=tmp_path / "test.sl")
    everything = waited(path)
    for name in "ab":
        own = f"in_{name}_for_{name}"
        for options in (["--zone", name], ["--label", f"request={name}"]):
            selected = waited(path, *options)
            assert names_in(selected) == {own}
            assert selected.total() > 0.9 * sum(everything[k] for k in everything if k[0] == own)


def test_a_recorder_that_comes_later_finds_the_labels_of_waiting_tasks():
    code = (
        "import asyncio, stackline\n"
        "async def main():\n"
        "    with stackline.labels(request='early'):\n"
        "        asyncio.get_running_loop().call_soon(lambda: print(flush=True))\n"
        "        await asyncio.sleep(60)\n"
        "asyncio.run(main())"
    )
    command = [python_for("debian", ""), "-c", code]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE) as program:
        try:
            program.stdout.readline()
            stackline("record", "--idle", "-d", "1", "-p", program.pid, "-o", "late.sl")
        finally:
            program.kill()
    rows = stackline_json("report", "late.sl", "--by", "task", "--label", "request=early")["rows"]
    assert [function_of(row["name"]) for row in rows] == ["main"] and rows[0]["self_s"] > 0.5
    stackline("export", "late.sl", "--measure", "task", "-o", "late.html")
