"""Reading an agent's folder by time."""

import json
import random
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from support.agents import add_interval, history_name
from support.cli import folded, stackline, stackline_json

START = int(datetime(2024, 7, 1, 3, 12, tzinfo=UTC).timestamp())
BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"


@pytest.fixture(autouse=True)
def in_berlin(monkeypatch):
    monkeypatch.setenv("TZ", BERLIN)


@pytest.fixture
def history():
    """Three intervals from 03:12:00 UTC, and after a gap a fourth at 03:13:00."""
    for offset, function in [(0, "a"), (10, "b"), (20, "c"), (60, "d")]:
        add_interval("history", START + offset, function)


def counts(*options, folder="history"):
    return {stack[-1]: count for stack, count in folded(folder, *options).items()}


def files_read(*options):
    return len(stackline_json("info", "history", *options)["files"])


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2024-07-01 05:12:15", "2024-07-01 05:12:23"),
        ("2024-07-01T03:12:15Z", "03:12:23Z"),
        ("2024-07-01 03:12:14.5 UTC", "5:12:22,5"),
        ("2024-06-30T23:12:15-04:00", "2024-07-01T08:42:23+0530"),
        (f"@{START + 15}", f"@{START + 22}.5"),
        ("15", "23s"),
        ("2024-07-01 05:12:15", "23s"),
    ],
)
def test_spellings_of_one_time(history, start, end):
    assert counts("--from", start, "--to", end) == {"b": 5, "c": 3}
    assert files_read("--from", start, "--to", end) == 2


def test_one_bound_is_enough(history):
    assert counts("--from", "2024-07-01 05:13") == {"d": 10}
    assert counts("--to", "2024-07-01 05:12:10") == {"a": 10}
    assert counts("--from", "2024-07-01") == counts("--to", "now") == counts()


def test_every_span_gives_its_own_samples(history):
    seconds = {START + offset: "abc   d"[offset // 10] for offset in [*range(30), *range(60, 70)]}
    draw = random.Random(8)
    for _ in range(15):
        start = START + draw.randrange(-5, 30)
        end = max(start, START) + draw.randrange(1, 70)
        inside = [name for second, name in seconds.items() if start <= second < end]
        options = "--from", f"@{start}", "--to", f"@{end}"
        assert counts(*options) == {name: inside.count(name) for name in inside}
        assert files_read(*options) == len(set(inside))


@pytest.mark.parametrize(
    "command",
    [["report"], ["info"], ["export", "-f", "pprof", "-o", "out"], ["diff", "history"]],
)
def test_files_outside_the_time_are_not_opened(history, command):
    Path("history", history_name(START + 30, 10)).write_text("This is no recording.")
    for limit in (["--to", "2024-07-01 05:12:30"], ["--from", "2024-07-01 05:12:40"]):
        assert "not a stackline recording" not in stackline(*command, "history", *limit).stderr
    assert "not a stackline recording" in stackline(*command, "history").stderr


def test_times_before_now():
    now = int(time.time())
    for age, function in [(26 * 3600, "yesterday"), (3600, "hour"), (300, "recent")]:
        add_interval("history", now - age, function)
    assert counts("--from", "-10m") == {"recent": 10}
    assert counts("--from", "-2h", "--to", "-30m") == {"hour": 10}
    assert counts("--to", "-1d") == {"yesterday": 10}


@pytest.mark.parametrize("age_h", [1, 12, 22])
def test_a_time_of_day_is_the_last_one_that_has_come(age_h):
    then = int(time.time()) - age_h * 3600
    add_interval("history", then, "meant")
    add_interval("history", then - 86400, "a_day_before")
    clock = [f"{datetime.fromtimestamp(then + step, UTC):%H:%M:%S}Z" for step in (2, 6)]
    assert counts("--from", clock[0], "--to", clock[1]) == {"meant": 4}


def test_a_span_can_pass_midnight():
    midnight = datetime(2024, 1, 1, tzinfo=ZoneInfo("Europe/Berlin"))
    add_interval("history", int(midnight.timestamp()) - 5, "party")
    assert counts("--from", "2023-12-31 23:59:58", "--to", "00:00:01") == {"party": 3}


def test_yesterday(monkeypatch):
    hours = 12 - datetime.now(UTC).hour  # A zone in which midnight is far off.
    monkeypatch.setenv("TZ", f"ZONE{-hours}")
    local = datetime.now(UTC) + timedelta(hours=hours)
    then = local.replace(hour=3, minute=12, second=0, microsecond=0) - timedelta(1, hours=hours)
    add_interval("history", int(then.timestamp()), "night")
    assert counts("--from", "yesterday 03:12:04", "--to", "today") == {"night": 6}


@pytest.mark.parametrize(
    ("start", "end"), [("05:00", "05:05"), ("05:12:35", "05:12:55"), ("06:00", "06:01")]
)
def test_a_time_without_recordings_says_what_there_is(history, start, end):
    options = "--from", f"2024-07-01 {start}", "--to", end
    errors = stackline("report", "history", *options, status=1).stderr
    assert f"nothing was recorded from 2024-07-01 {start}" in errors
    assert "from 2024-07-01 05:12:00 CEST to 2024-07-01 05:13:10 CEST" in errors


@pytest.mark.parametrize(
    "text", ["-10", "25:00", "3:5", "2024-02-30", "2024-13-01", "03:12 CET", "@", "@1m", "", "-"]
)
def test_what_is_no_time_is_refused(history, text):
    assert "--from takes a time" in stackline("report", "history", "--from", text, status=2).stderr


def test_any_recording_can_be_read_by_the_clock(history):
    Path("history", history_name(START + 10, 10)).rename("history/kept.sl")
    options = "--from", "2024-07-01 05:12:15", "--to", "05:12:23"
    assert counts(*options) == counts("--from", "15", "--to", "23") == {"b": 5, "c": 3}
    assert counts(*options, folder="history/kept.sl") == {"b": 5}
    late = stackline("report", "history/kept.sl", "--from", "-1h", status=1)
    assert "nothing was recorded" in late.stderr


def test_two_times_of_one_folder_are_compared(history):
    before = "--before-from", "2024-07-01 05:12:00", "--before-to", "05:12:10"
    options = *before, "--from", "2024-07-01 05:13", "--json"
    one = json.loads(stackline("diff", "history", *options).stdout)
    files = [Path("history", history_name(START + offset, 10)) for offset in (0, 60)]
    assert one["rows"] == stackline_json("diff", *files)["rows"]
    assert {row["name"] for row in one["rows"]} == {"a", "d"}


@pytest.mark.slow
def test_more_files_than_are_mapped():
    count = 5000
    for number in range(count):
        add_interval("history", START + 10 * number, "work")
    assert counts() == {"work": 10 * count}
