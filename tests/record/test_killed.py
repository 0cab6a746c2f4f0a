"""A kill costs at most a second, whatever the recorder was in the middle of."""

import contextlib
import ctypes.util
import gzip
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest
from support import needs, synthetic
from support.agents import agent
from support.backends import received, server
from support.cli import STACKLINE, folded, samples, stackline, stackline_json
from support.flushes import Watch, reach, whole_chunks
from support.listing import descriptor_links, read_each
from support.record import Recorded, compile_c, recording, running, wait_for
from support.replay import sampled
from support.scheduling import await_state

pytestmark = pytest.mark.slow

PROVISIONAL = 16


@pytest.fixture(scope="module")
def waits(tmp_path_factory):
    return compile_c("waits.c", "-g", output=tmp_path_factory.mktemp("waits") / "waits")


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return compile_c("family.c", output=tmp_path_factory.mktemp("family") / "family")


def files(pattern):
    return lambda: list(read_each(".", Path.read_bytes, pattern).values())


def kill_after(seconds, recorder, pattern):
    watch = Watch(recorder, files(pattern)).until(seconds)
    recorder.kill()
    recorder.wait()
    assert watch.worst_s < 1


def rows_of(kind, path):
    return sum(c.numbers()[1] for c in whole_chunks(Path(path).read_bytes()) if c.kind == kind)


def assert_lifetimes_are_covered(path, count):
    rows = stackline_json("report", path, "--by", "thread")["rows"]
    assert len(rows) == count
    for row in rows:
        assert row["lifetime_s"] > 1
        assert row["total_s"] == pytest.approx(row["lifetime_s"], abs=0.25)


@contextlib.contextmanager
def idle_threads(waits, count):
    with running(waits, "idle", count, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        await_state(target.pid, "S")
        yield target


@pytest.mark.engines("perf", "ptrace")
def test_waits_that_have_not_ended_are_kept_and_written_only_once(waits):
    with idle_threads(waits, 50) as target, recording("--idle", "-p", target.pid) as recorder:
        kill_after(2, recorder, "test.sl")
    assert_lifetimes_are_covered("test.sl", 51)
    long = [s for s in samples("test.sl", "--thread", "reader") if s.weight > 1]
    assert len(long) == 50
    assert {(s.state, s.status, "reader" in s.stack) for s in long} == {
        ("blocked on I/O", "complete", True)
    }
    assert rows_of(PROVISIONAL, "test.sl") + rows_of(synthetic.SAMPLES, "test.sl") < 3 * 51


def test_a_wait_that_ends_is_one_wait_with_its_waker_whether_or_not_the_file_was_finished():
    script = "import os\nr, w = os.pipe()\nif os.fork(): os.read(r, 1)\n"
    script += "else: os.read(0, 1); os.write(w, b'x')"

    def long_reads(made):
        found = samples(made.path)
        reads = [s for s in found if s.state == "blocked on I/O" and s.weight > 0.5]
        return [s for s in reads if s.pid == made.info["processes"][0]["pid"]]

    made = sampled("--idle", "--", "/usr/bin/python3", "-Sc", script, until=long_reads)
    assert rows_of(PROVISIONAL, made.path) >= 1
    [read] = long_reads(made)
    assert isinstance(read.waker, int)

    data = made.path.read_bytes()
    last = [chunk for chunk in whole_chunks(data) if chunk.kind == synthetic.PROGRESS][-1]
    unfinished = synthetic.rows_chunk(synthetic.PROGRESS, 0, [(last.last_cell(0), 0, 0, 0)])
    Path("unfinished.sl").write_bytes(data + unfinished)
    assert samples("unfinished.sl") == samples(made.path)


def test_which_provisional_samples_count():
    made = synthetic.Synthetic(idle=True)
    made.finished = False
    process = made.process(1, "/bin/app")
    waits, ends, wakes = (
        made.thread(process, tid, "app", end_ns=end_ns)
        for tid, end_ns in [(1, 0), (2, 30 * 10**6), (3, 0)]
    )
    made.samples(waits, ["ticks"], at_us=10_000)
    made.samples(wakes, ["final"], at_us=20_000)
    made.clocks_us[0] = 90_000
    rows = [
        (10_000, wakes, "superseded", synthetic.SLEEPING),
        (0, waits, "open", synthetic.SLEEPING),
        (0, ends, "cut", synthetic.ON_IO),
        (10_000, wakes, "superseded", synthetic.ON_CPU),
        (10_000, wakes, "replaced", synthetic.SLEEPING),
        (10_000, wakes, "late", synthetic.ON_CPU),
    ]
    cells = [
        (2 * step_us, thread, made.stack([name]), *[0] * 7, state)
        for step_us, thread, name, state in rows
    ]
    path = made.save("a.sl")
    path.write_bytes(path.read_bytes() + synthetic.rows_chunk(PROVISIONAL, 0, cells))
    found = {stack[-1]: us for stack, us in folded(path).items()}
    assert found == {"ticks": 1000, "final": 1000, "open": 80_000, "cut": 20_000, "late": 1000}


@contextlib.contextmanager
def slow_debug_data():
    """A server that never answers holds up the first look-up, until it closes or 5 s pass."""
    if not ctypes.util.find_library("debuginfod"):
        needs.lack("libdebuginfod is not installed")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        yield (
            mute,
            os.environ
            | {
                "DEBUGINFOD_URLS": f"http://127.0.0.1:{mute.getsockname()[1]}",
                "DEBUGINFOD_CACHE_PATH": str(Path("cache").resolve()),
            },
        )


def test_samples_do_not_wait_for_debug_data(family):
    with (
        slow_debug_data() as (mute, env),
        running(family, "one", 1, 30000) as target,
        recording("-p", target.pid, env=env) as recorder,
    ):
        watch = Watch(recorder, files("test.sl")).until(1.5)
        Path("early.sl").write_bytes(Path("test.sl").read_bytes())
        mute.close()
        wait_for(lambda: rows_of(synthetic.SAMPLES, "test.sl"))
        watch.until(watch.reach - watch.start + 1)
    assert watch.worst_s < 1
    early = Recorded("early.sl")
    assert early.info["samples"] >= rows_of(PROVISIONAL, "early.sl") > 20
    assert early.count("_start", "main", "work") > 0.9 * early.info["samples"]
    times = [sample.time for sample in samples("test.sl")]
    assert times == sorted(times)
    assert len(times) == rows_of(synthetic.SAMPLES, "test.sl")


def test_nor_do_the_agents_whose_interval_is_overdue(family):
    with slow_debug_data() as (_, env), running(family, "one", 1, 30000) as target:
        options = "--dir", "history", "--interval", "1s", "-r", "199", "-p", target.pid
        with agent(*options, env=env) as made:
            kill_after(1.5, made.process, "history/*")
    assert Recorded("history").count("main", "work") > 5


@pytest.mark.engines("perf")
def test_the_agents_history_has_the_interval_that_was_under_way(waits):
    with idle_threads(waits, 3) as target:
        options = "--dir", "history", "--idle", "-p", target.pid
        with agent(*options, "--interval", "1200ms") as made:
            wait_for(lambda: list(Path("history").glob("*.sl")) and files("history/*.partial")())
            assert "not finished" not in stackline("info", "history").stderr
        before = os.listdir("history")
        with agent("--dir", "second", *options[2:], "--interval", "1h") as made:
            kill_after(1.5, made.process, "second/*")
    assert not any(name.startswith(".") for name in before)
    assert_lifetimes_are_covered("history", 4)
    assert_lifetimes_are_covered("second", 4)
    assert folded("second", "--from", "-10m") == folded("second")


@pytest.mark.parametrize("folder", ["history", None])
def test_the_next_agent_keeps_and_sends_it(family, folder):
    with server() as mock, running(family, "one", 1, 30000) as target:
        options = "--otlp", mock.url, "--interval", "1h", *(["--dir", folder] if folder else [])
        pattern = f"{folder or 'state/stackline/*'}/*.partial"
        with agent(*options, "-r", "199", "-p", target.pid) as made:
            kill_after(0.5, made.process, pattern)
        [left] = Path().glob(pattern)
        count = stackline_json("info", left)["samples"]
        assert count > 0 and not mock.attempts
        for _ in range(2):
            stackline("agent", *options, "-r", "1", "--", "true")
    sent = [sample for sample in received("otlp", mock) if "work" in sample.stack]
    assert 0.9 * count <= sum(sample.value for sample in sent) <= count
    assert not list(Path().glob(pattern))
    assert not folder or Recorded(folder).count("work") == sum(sample.value for sample in sent)


def test_an_interval_that_was_flushed_often_is_stored_as_if_written_at_once(family):
    needs.root()
    log = stackline("agent", "--dir", "history", "-r", 499, "-d", 2, family, "deep", 9, 9000).stderr
    [path] = Path("history").iterdir()
    kinds = [chunk.kind for chunk in whole_chunks(path.read_bytes())]
    assert kinds == [*sorted(set(kinds) - {synthetic.PROGRESS}), synthetic.PROGRESS]
    made = Recorded(path)
    assert made.info["samples"] == int(re.search(r"stopped after (\d+)", log)[1])
    assert made.count("main", *["descend"] * 9) > 0.8 * made.info["samples"]
    times = [sample.time for sample in samples(path)]
    assert times == sorted(times) and 1.5 < times[-1] <= made.info["duration_s"]
    read_s = max(p["last_rss"]["time_s"] for p in made.info["processes"] if p["last_rss"])
    assert 1.5 < read_s <= made.info["duration_s"]


def test_an_export_that_was_never_written_leaves_its_recording(family):
    needs.root()
    Path("x.svg").write_text("earlier")
    Path("x.svg.sl").write_text("of an earlier kill")
    with (
        running(family, "one", 1, 30000) as target,
        running(STACKLINE, "record", "-o", "x.svg", "-p", target.pid) as recorder,
    ):
        wait_for(Path("x.svg.2.sl").exists)
        kill_after(0.5, recorder, "x.svg.2.sl")
    assert sorted(os.listdir()) == ["x.svg", "x.svg.2.sl", "x.svg.sl"]
    assert Path("x.svg").read_text() == "earlier"
    assert Path("x.svg.sl").read_text() == "of an earlier kill"
    assert Recorded("x.svg.2.sl").count("main", "work") > 0


def test_a_killed_import_leaves_nothing():
    with running(STACKLINE, "import", "-", stdin=subprocess.PIPE) as importer:
        wait_for(lambda: any(str(Path.cwd()) in link for link in descriptor_links(importer.pid)))
    assert not os.listdir()


@pytest.mark.parametrize("command", [["record"], ["top", "--plain"]])
def test_a_gzipped_recording_is_whole_after_each_flush(family, command):
    needs.root()
    path = Path("x.sl.gz")
    with (
        running(family, "one", 1, 30000) as target,
        running(STACKLINE, *command, "-o", path, "-p", target.pid) as recorder,
    ):

        def unpacked():
            with contextlib.suppress(EOFError):  # In the middle of a write.
                return [gzip.decompress(path.read_bytes())]
            return []

        wait_for(path.exists)
        watch = Watch(recorder, unpacked).until(0.5)
    assert watch.worst_s < 1
    Path("x.sl").write_bytes(gzip.decompress(path.read_bytes()))
    assert reach(Path("x.sl").read_bytes()) >= watch.reach
    assert Recorded("x.sl").count("main", "work") > 0
    assert folded(path) == folded("x.sl")
