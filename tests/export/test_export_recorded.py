"""Exports of real recordings."""

import json
import sys
from collections import Counter
from pathlib import Path

import pytest
from support import known_shares, needs, readers
from support.cli import folded, stackline
from support.readers import READERS

pytestmark = pytest.mark.slow

THREADS_AND_A_CHILD = """
import json, os, subprocess, sys, threading, time

def work():
    thread = threading.current_thread()
    with open("threads", "a") as log:
        print(json.dumps([os.getpid(), thread.name, thread.native_id, thread.ident]), file=log)
    end = time.thread_time() + 0.15
    while time.thread_time() < end:
        sum(range(1000))

threads = [threading.Thread(target=work, name=f"{sys.argv[1]}-{n}") for n in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
if sys.argv[1] == "parent":
    subprocess.run([sys.executable, __file__, "child"], check=True)
"""


def test_the_command_line_of_py_spy_keeps_threads_apart_in_perfetto():
    needs.root()
    Path("job.py").write_text(THREADS_AND_A_CHILD)
    line = "record --format chrometrace --nonblocking --output out.json.gz --subprocesses --"
    stackline(*line.split(), sys.executable, "job.py", "parent")

    logged = [json.loads(line) for line in Path("threads").read_text().splitlines()]
    working = {
        (track.pid, track.name)
        for track in readers.read_chrometrace_in_perfetto("out.json.gz")
        if any(frame.startswith("work (") for stack in track.stacks for frame in stack)
    }
    assert len(logged) == 4
    assert working == {
        (pid, f"{name} (tid {tid}, pthread {ident})") for pid, name, tid, ident in logged
    }


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    """0.9 s on the CPU in heavy, a sleep, and 0.1 s in light."""
    needs.root()
    folder = tmp_path_factory.mktemp("split")
    program = known_shares.build(folder / "app", "-g")
    stackline("record", "-r", 1000, "-o", folder / "a.sl", "--", program, "split", 1000)
    return folder / "a.sl"


def milliseconds(stacks):
    times = Counter()
    for stack, amount in stacks:
        times.update(dict.fromkeys({"heavy", "light"} & set(stack), amount))
    return times


@pytest.mark.parametrize("reader", READERS)
def test_every_export_agrees_with_the_clock(reader, split):
    stackline("export", split, "-o", READERS[reader].file)
    tracks = READERS[reader].read(READERS[reader].file)
    times = milliseconds(pair for track in tracks for pair in track.stacks.items())
    assert times == pytest.approx(milliseconds(folded(split).items()), abs=1)
    assert times["heavy"] == pytest.approx(900, abs=90)
    assert times["light"] == pytest.approx(100, abs=30)


@pytest.mark.parametrize("reader", ["perfetto", "firefox", "pprof"])
def test_record_writes_the_export_that_its_output_names(reader, split):
    path = READERS[reader].file
    stackline("record", "-o", path, "--", split.with_name("app"), "split", 100)
    [track] = READERS[reader].read(path)
    assert set(milliseconds(track.stacks.items())) == {"heavy", "light"}
    assert [file.name for file in Path().iterdir()] == [path]
