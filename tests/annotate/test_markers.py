"""Marker files, as samply reads them."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import needs
from support.cli import stackline_json
from support.record import WORKLOADS, Recorded, compile_c, record, recording, running, wait_for
from support.scheduling import less_excused, record_watched, stop

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_c("markers.c", output=tmp_path_factory.mktemp("markers") / "markers")


def zones(recorded, *options):
    rows = stackline_json("report", recorded.path, "--by", "zone", *options)["rows"]
    return {row["name"]: (row["count"], round(row["total_s"] * 1e6)) for row in rows}


def counts(*arguments):
    return {name: count for name, (count, _) in zones(*arguments).items()}


def warnings(recorded):
    return [text for text in recorded.info["warnings"] if "marker" in text]


@pytest.mark.engines("perf", "ptrace")
@pytest.mark.parametrize("how", ["mapped", "unlinked", "closed"])
def test_markers_are_on_their_threads_and_agree_with_samples(program, how):
    recorded = record_watched(program, how)
    assert counts(recorded, "--thread", "markers") == {"main load": 4, "main solve": 4}
    assert counts(recorded, "--thread", "other") == {"other load": 4, "other solve": 4}
    assert (recorded.info["zones"], warnings(recorded)) == (16, [])
    assert "in 16 zones" in recorded.stderr
    inside = wrapped = 0
    for name in counts(recorded):
        inside += sum(recorded.stacks("--zone", name).values())
        wrapped += recorded.count(name.split()[1], options=["--zone", name])
    assert inside > less_excused(recorded, 20)
    assert wrapped >= 0.99 * inside


@pytest.mark.engines("ptrace", "pause", only=True)
def test_a_late_tracer_puts_no_stack_into_an_earlier_marker(program):
    def is_late_until_sampled():
        for _ in range(10):
            stop(recorder)
            time.sleep(0.015)
            recorder.send_signal(signal.SIGCONT)
            time.sleep(0.02)  # What it has missed is lost, so it must be there at times.
        return Recorded("test.sl").count("load") > 50

    with recording("--", program, "closed", "on", stdin=subprocess.PIPE) as recorder:
        wait_for(is_late_until_sampled)
        recorder.communicate(timeout=100)
    recorded = Recorded("test.sl")
    for thread in ("main", "other"):
        for name, other in (("load", "solve"), ("solve", "load")):
            assert recorded.count(other, options=["--zone", f"{thread} {name}"]) == 0
    assert recorded.count("load", options=["--zone", "main load"]) > 0


def test_the_names_hold_ids_of_the_programs_own_namespace(program):
    recorded = record(needs.tool("unshare"), "--pid", "--fork", program, "unmapped")
    assert counts(recorded, "--thread", "other") == {"other load": 4, "other solve": 4}
    assert recorded.info["zones"] == 16


CLEAN = "@100 @900 X first one\n@200 @300 X é\n@1000 @1500 X first one\n"
FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank": "\n \n" + CLEAN.replace("\n", "\n\t\r\n\n"),
    "bom": "\ufeff" + CLEAN,
    "spaces": CLEAN.replace("@", "  @").replace(" X", "\t X").replace("\n", " \t\n"),
    "unended": CLEAN[:-1],
    "cut-in-time": CLEAN + "@1600 12",
    "cut-before-name": CLEAN + "@1600 @1700 ",
    "preallocated": CLEAN + "\0" * 300_000,
    "long": "\n" * 262_130 + CLEAN,
}
BAD_LINES = {
    "words": "its start is not",
    "@5 6.5 x": "its end is not",
    "-5 @6 x": "its start is not",
    "@5 99999999999999999999 x": "its end is not",
    "@5 @6": "it has no name",
    "@6 @5 x": "it ends before it starts",
    f"{time.time_ns()} {time.time_ns()} x": "not CLOCK_MONOTONIC",
    "@5 @6 " + "x" * 600_000: "longer than 64 KB",
}


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    """One recording of many files. In each, X is replaced by the file's name."""
    folder = tmp_path_factory.mktemp("texts")
    first, rest = CLEAN.split("\n", 1)
    files = FORMS | {
        "bad": "\r\n".join([first, "", *BAD_LINES, rest]),
        "garbage": "x\n" * 500 + CLEAN,
        "seconds": "1 2 X\n",
    }
    for name, text in files.items():
        (folder / name).write_bytes(text.replace("X", name).encode())
    command = sys.executable, WORKLOADS / "marker_texts.py", *files
    return record(*command, output=folder / "a.sl", cwd=folder)


@pytest.mark.parametrize("form", [*FORMS, "bad", "garbage"])
def test_untidy_files_read_as_clean_ones_do(texts, form):
    found = {name: row for name, row in zones(texts).items() if name.split()[0] == form}
    assert found == {f"{form} first one": (2, 1300), f"{form} é": (1, 100)}
    assert (form not in FORMS) == any(f"/{form}.d/" in text for text in warnings(texts))


def test_bad_lines_are_reported_with_their_numbers(texts):
    bad = [text for text in warnings(texts) if "/bad.d/" in text]
    for number, (text, reason) in enumerate(zip(bad, BAD_LINES.values(), strict=True), start=3):
        assert f": line {number} was left out: " in text
        assert reason in text
    assert any("490 more bad lines" in text for text in warnings(texts))
    assert any("/seconds.d/" in text and "nanoseconds" in text for text in warnings(texts))


WAITER = """
import os, sys, time
file = open(f"marker-{os.getpid()}.txt", "w", buffering=1)
print(time.monotonic_ns() - 9, time.monotonic_ns(), "before", file=file)
print(flush=True)
input()
print(time.monotonic_ns() - 9, time.monotonic_ns(), "after", file=file)
"""


@pytest.mark.engines("perf", "ptrace")
def test_attaching_finds_an_open_file():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running("/usr/bin/python3", "-c", WAITER, **pipes) as target:
        target.stdout.readline()
        (path,) = Path().glob("marker-*.txt")
        with recording("-p", path.stem.split("-")[1]) as recorder:
            wait_for(lambda: Path("test.sl").stat().st_size)
            target.communicate("\n", timeout=60)
            assert recorder.wait(timeout=60) == 0
    assert counts(Recorded("test.sl")) == {"after": 1}


@pytest.mark.parametrize("kind", ["link", "fifo", "foreign"])
def test_a_planted_file_is_not_taken_for_the_programs(kind):
    needs.root()
    Path("secret").write_text("")
    plant = {
        "link": "ln -s secret marker-$$.txt",
        "fifo": "mkfifo marker-$$.txt",
        "foreign": "mv secret marker-$$.txt; chown 65534 marker-$$.txt",
    }[kind]
    line = f"{sys.executable} -c 'import time; print(*[time.monotonic_ns()] * 2, 1)' > secret"
    recorded = record("sh", "-c", f"{line}; {plant}; sleep 0.3", options=["--engine", "ptrace"])
    assert any(name.startswith("marker-") for name in os.listdir())
    assert recorded.info["zones"] == 0
