"""Files of the first release, against what that release's own build reported of them.

Its program runs two asyncio tasks beside a thread. `idle.sl.gz` is a whole run with --idle,
`killed.sl` one whose recorder got SIGKILL, and `agent` the folder of an agent that could not reach
its collector. `reported.json.gz` maps each command line to the JSON that it gave. Imports
have been collapsed since, so a report of frames either has them all, or starts after the imports.
"""

import gzip
import json
import os
import shutil

import pytest
from support.agents import agent, resting
from support.backends import received, server
from support.cli import ROOT, stackline_json
from support.record import record
from support.zone_runs import counts, texts, zone_program, zone_report

FOLDER = ROOT / "tests/recordings/released"
REPORTED = json.loads(gzip.decompress((FOLDER / "reported.json.gz").read_bytes()))


def with_keys_of(old, new):
    """`new` without the keys that have been added since `old`."""
    if isinstance(old, dict):
        return {key: with_keys_of(value, new[key]) for key, value in old.items()}
    if isinstance(old, list):
        return [with_keys_of(*pair) for pair in zip(old, new, strict=True)]
    return new


def in_one_order(command, report):
    """Idle waits have moved to the end since."""
    if "--by wait" not in command:
        return report
    return report | {"rows": sorted(report["rows"], key=lambda row: (row["name"], row["total_s"]))}


@pytest.mark.parametrize("command", REPORTED)
def test_every_key_keeps_its_value(command, monkeypatch):
    monkeypatch.chdir(FOLDER)
    old, new = (
        in_one_order(command, report)
        for report in (REPORTED[command], stackline_json(*command.split()))
    )
    assert with_keys_of(old, new) == old


@pytest.mark.slow
def test_an_agent_keeps_the_history_and_sends_the_spool():
    shutil.copytree(FOLDER / "agent", "history")
    with server() as mock, resting() as target:
        options = "--dir", "history", "--otlp", mock.url, "--flush-timeout", "100"
        with agent(*options, "-p", target.pid) as made:
            assert made.stop() == 0
    kept = stackline_json("info", "history")
    assert sum(sample.value for sample in received("otlp", mock)) == kept["samples"]
    assert kept["samples"] >= REPORTED["info agent"]["samples"] > 0
    assert set(os.listdir("history")) > set(os.listdir(FOLDER / "agent"))
    assert not os.listdir("history/spool")


@pytest.mark.slow
def test_a_program_that_was_built_against_its_library(tmp_path):
    zone_program("released_abi", tmp_path, "-DWITH_HEADERS", "-D_GNU_SOURCE")
    path = record(zone_program("released_abi", tmp_path)).path
    zones, marks, counters = zone_report(path)
    assert counts(zones) == {("old", "zone"): 1, ("old", "span"): 1, ("old", "in task"): 1}
    assert counts(marks) == {("old", "mark"): 1}
    assert counters["old", "counter"]["last"] == 2.5
    assert "some\\nnumber 5" in texts(path)["zone"]
