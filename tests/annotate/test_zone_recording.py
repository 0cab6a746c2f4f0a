"""Programs that use libstackline, under the recorder."""

import contextlib
import os
import signal
import subprocess

import pytest
from support import needs
from support.cli import ROOT, stackline_json
from support.record import Recorded, record, recording, running, wait_for
from support.replay import sampled
from support.scheduling import stop
from support.zone_runs import (
    assert_selects,
    counts,
    samples_in,
    texts,
    zone_program,
    zone_report,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return zone_program("scenes", tmp_path_factory.mktemp("zones"))


@pytest.fixture(scope="module")
def mishaps(tmp_path_factory):
    return zone_program("mishaps", tmp_path_factory.mktemp("zones"))


def is_work(name):
    return name.startswith("work_")


def totals(recorded):
    """{name: (zones, those that are open)}"""
    rows = zone_report(recorded.path)[0]
    return {name: (row["count"], row["open"]) for (_, name), row in rows.items()}


@pytest.mark.engines("perf", "ptrace", "seccomp")
@pytest.mark.parametrize("clock", ["", "monotonic"])
def test_every_kind_is_recorded(scenes, clock):
    recorded = record(scenes, "kinds", env=os.environ | {"STACKLINE_CLOCK": clock})
    zones, marks, counters = zone_report(recorded.path)
    assert counts(zones) == {
        ("app", "whole"): 1,
        ("app", "twice"): 2,
        ("app", "recursive"): 5,
        ("net", "request"): 1,
    }
    assert not any(row["open"] for row in zones.values())
    assert 0.05 <= zones["app", "recursive"]["total_s"] <= float(recorded.stdout) * 1.001
    assert zones["app", "whole"]["function"] == "kinds"
    assert zones["app", "whole"]["file"].endswith("scenes.c")
    assert counts(marks) == {("app", "ready"): 1}
    assert {name: row["last"] for (_, name), row in counters.items()} == {"queue": 9, "level": -2.5}
    found = texts(recorded.path)
    assert "file 42" in found["whole"]
    assert "GET /" in found["request"]


@pytest.mark.engines("perf", "ptrace")
@pytest.mark.parametrize("clock", ["", "monotonic"])
def test_zones_and_samples_agree_in_time(scenes, clock):
    path = record(scenes, "turns", env=os.environ | {"STACKLINE_CLOCK": clock}).path
    for options, function in (
        (["--zone", "first"], "work_in_first"),
        (["--zone", "second"], "work_in_second"),
        (["--label", "request=7"], "work_in_second"),
    ):
        assert_selects(path, is_work, options, function.__eq__)
        inside = samples_in(path, {function, "take_turns"}.__contains__, *options)
        assert inside[function] >= 0.99 * inside["take_turns"]


def test_the_recorder_and_counts_work_together(scenes):
    settings = {"STACKLINE_BACKENDS": "counts", "STACKLINE_COUNTS_FORMAT": "csv"}
    recorded = record(scenes, "kinds", env=os.environ | settings)
    assert "\napp,recursive,5," in recorded.stderr
    assert totals(recorded)["recursive"] == (5, 0)


def test_a_program_can_refuse_the_recorder(scenes):
    recorded = record(scenes, "kinds", env=os.environ | {"STACKLINE_BACKENDS": "-recorder"})
    assert recorded.info["zones"] == 0


def test_a_fiber_carries_its_zone_to_another_thread(scenes):
    recorded = record(scenes, "fibers")
    row = zone_report(recorded.path)[0]["app", "fiber"]
    assert (row["count"], row["open"]) == (1, 0)
    assert row["suspended_s"] >= 0.1
    assert_selects(recorded.path, is_work, ["--zone", "fiber"], "work_outside".__ne__)


def test_many_events_keep_their_names(scenes):
    recorded = record(scenes, "many_events", 100_000)
    report = stackline_json("report", recorded.path, "--by", "zone", "--limit", "0")
    assert {row["name"] for row in report["rows"]} == {f"function {n}" for n in range(100_000)}


@pytest.mark.engines("perf", "ptrace")
def test_a_killed_program_keeps_its_zones(mishaps):
    recorded = record(mishaps, "killed", status=128 + signal.SIGKILL)
    assert totals(recorded) == {"step": (12345, 0), "outer": (1, 1), "inner": (1, 1)}


@pytest.mark.engines("perf", "ptrace")
def test_forked_children_are_recorded(mishaps):
    recorded = record(mishaps, "forks")
    assert totals(recorded)["step"] == (20 * 100 + 5, 0)


def test_an_event_outlives_the_code_that_made_it(mishaps, tmp_path):
    plugin = zone_program("mishaps", tmp_path, "-DPLUGIN", "-shared", "-fPIC")
    assert totals(record(mishaps, "unloads", plugin)) == {"unloaded": (3, 0)}


@pytest.mark.engines("perf")
def test_threads_come_and_go(mishaps):
    recorded = record(mishaps, "threads", 3000)
    assert totals(recorded) == {"left open": (3000, 0), "step": (6000, 0)}
    assert int(recorded.stdout) < 1000


def test_unbalanced_ends_close_no_other_zone(mishaps):
    recorded = record(mishaps, "unbalanced")
    assert totals(recorded) == {"outer": (1, 0), "inner": (1, 0), "step": (1, 0)}
    rows = zone_report(recorded.path)[0]
    assert rows["app", "outer"]["total_s"] <= recorded.info["duration_s"] - 0.3


def test_what_nests_too_deep_is_counted(mishaps):
    info = record(mishaps, "too_deep", 1100).info
    assert (info["zones"], info["lost_zones"]) == (1024, 76)


@pytest.mark.parametrize("seed", range(3))
def test_garbage_in_the_shared_memory_is_reported(mishaps, seed):
    recorded = sampled("--", mishaps, "scribbles", seed, until=lambda r: r.info["zones"] >= 50_000)
    assert "it overwrote the memory" in recorded.stderr
    rows = stackline_json("report", recorded.path, "--by", "zone")["rows"]
    assert sum(row["count"] for row in rows if row["name"] == "step") >= 50_000


@contextlib.contextmanager
def obedient(scenes, **settings):
    """The program, with `make(count)`, which returns its shared memory in KB afterwards."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(scenes, "obey", env=os.environ | settings, **pipes) as program:

        def make(count):
            print(count, file=program.stdin, flush=True)
            return int(program.stdout.readline())

        program.make = make
        program.idle_kb = make(1)
        yield program


@contextlib.contextmanager
def attached(program, **options):
    """A recorder that has taken the program's pool, and one zone so far."""
    with recording("-p", program.pid, **options) as recorder:
        wait_for(lambda: program.make(1) > program.idle_kb)
        yield recorder


def finish(recorder, path="test.sl"):
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(60) == 0
    return Recorded(path).info


@pytest.mark.engines("perf", "ptrace")
def test_recorders_attach_one_after_another(scenes):
    with obedient(scenes) as program:
        for number in (5000, 70_000):
            program.make(1000)
            program.idle_kb = program.make(1)
            with attached(program) as recorder:
                program.make(number)
                info = finish(recorder)
            assert (info["zones"], info["lost_zones"]) == (1 + number, 0)


def test_a_full_pool_drops_whole_zones_and_counts_them(scenes):
    with obedient(scenes, STACKLINE_BUFFER_MB="1") as program, attached(program) as recorder:
        stop(recorder)
        assert program.make(1_000_000) <= 1024 + 64
        recorder.send_signal(signal.SIGCONT)
        info = finish(recorder)
    assert info["zones"] + info["lost_zones"] == 1_000_001
    assert 60_000 < info["zones"] < 140_000
    assert stackline_json("report", "test.sl", "--by", "zone")["open_zones"] == 0


def test_a_program_outlives_its_recorder_and_serves_the_next(scenes):
    with obedient(scenes, STACKLINE_BUFFER_MB="4") as program:
        with attached(program) as recorder:
            recorder.kill()
            recorder.wait()
        assert program.make(100_000) > 1000
        wait_for(lambda: program.make(1_000_000) < 200)
        program.idle_kb = program.make(1)
        with attached(program) as recorder:
            program.make(1000)
            assert finish(recorder)["zones"] == 1001


def test_the_library_is_clean_under_thread_sanitizer(tmp_path):
    optional = ("backend_tracy.c", "backend_itt.c")
    sources = [path for path in (ROOT / "lib/stackline").glob("*.c") if path.name not in optional]
    flags = ["-O1", "-g", "-fsanitize=thread", "-D_GNU_SOURCE=", '-DSTACKLINE_VERSION=""']
    program = zone_program("mishaps", tmp_path, *flags, link=sources, compiler="clang")
    # Its memory layout does not allow for the randomisation of newer kernels.
    recorded = record(needs.tool("setarch"), "--addr-no-randomize", program, "storm")
    assert "ThreadSanitizer" not in recorded.stderr
    assert totals(recorded)["step"] == (2 * 4 * 1500 * 10, 0)
