"""What is left of a real recording after SIGKILL, a full disk, a cut or damage."""

import subprocess
import time
from pathlib import Path

import pytest
from support import needs
from support.cli import STACKLINE, folded, samples, stackline, stackline_json
from support.flushes import Watch, reach, whole_chunks
from support.record import recording, running, wait_for

pytestmark = pytest.mark.slow

# It works in a new function for each line that it reads.
TARGET = """
import sys, time
for line in sys.stdin:
    name = line.strip()
    exec(f"def {name}():\\n end = time.process_time() + 0.05\\n"
         f" while time.process_time() < end: sum(range(999))\\n{name}()")
    print(flush=True)
"""
STEPS = ["first", "second", "third"]


def samples_in(path, function):
    return sum(folded(path, "--focus", f"^{function}").values())


def stacks(data):
    Path("a.sl").write_bytes(data)
    return [sample.stack for sample in samples("a.sl", "--frames=all", "--root=none")]


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """Each step's samples must reach the file while the target is silent and the recorder runs."""
    path = tmp_path_factory.mktemp("killed") / "test.sl"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running("/usr/bin/python3", "-c", TARGET, **pipes) as target:
        print("start", file=target.stdin, flush=True)
        target.stdout.readline()
        with recording("-p", target.pid, output=path) as recorder:
            for step in STEPS:
                print(step, file=target.stdin, flush=True)
                target.stdout.readline()
                await_reach(path, time.monotonic())
                assert samples_in(path, step)
            recorder.kill()
    return path


def await_reach(path, time_s):
    wait_for(lambda: (reach(path.read_bytes()) or 0) > time_s)


def test_a_killed_recorder_has_written_names(killed):
    assert all(samples_in(killed, step) for step in STEPS)
    assert "was not finished" in stackline("info", killed).stderr
    info = stackline_json("info", killed)
    assert info["lost_symbols"] <= 0.02 * info["samples"]


@pytest.mark.engines("perf", "ptrace")
def test_the_file_is_never_a_second_behind():
    script = "import time\nfor _ in range(40): sum(range(10**6)); time.sleep(1.2)"
    with (
        running("/usr/bin/python3", "-c", script) as target,
        recording("-p", target.pid) as recorder,
    ):
        watch = Watch(recorder, lambda: [Path("test.sl").read_bytes()]).until(2)
    assert watch.worst_s < 1


def test_a_cut_costs_only_what_follows_it(killed):
    data = killed.read_bytes()
    whole, before = stacks(data), 0
    for one in whole_chunks(data):
        assert stacks(data[: (one.start + one.end) // 2]) == whole[:before]
        before += one.sample_count()
    assert before == len(whole)


def test_a_damaged_chunk_costs_only_itself_and_changes_no_name(killed):
    chunks = list(whole_chunks(killed.read_bytes()))
    data = killed.read_bytes()[: chunks[-1].end]
    whole, before = stacks(data), 0
    for one in chunks:
        found = stacks(data[: one.end - 1] + bytes([data[one.end - 1] ^ 1]) + data[one.end :])
        assert "has 1 damaged chunk" in stackline("info", "a.sl").stderr
        expected = whole[:before] + whole[before + one.sample_count() :]
        assert found[:before] == expected[:before]
        for left, right in zip(found, expected, strict=True):
            inner = [name for name in reversed(left) if name != "[stack error]"]
            for name, true_name in zip(inner, reversed(right), strict="[stack error]" not in left):
                assert name == "[lost symbol]" or name.split(" (")[0] == true_name.split(" (")[0]
        before += one.sample_count()


def test_a_full_disk_leaves_what_was_written_with_its_names():
    needs.root()
    Path("disk").mkdir()
    Path("job.py").write_text(
        "import os, time\n"
        "def work():\n"
        "    end = time.process_time() + 0.02\n"
        "    while time.process_time() < end: pass\n"
        "def size():\n"
        "    return os.path.getsize('disk/test.sl')\n"
        "deadline = time.time() + 100\n"
        "def work_until(condition):\n"
        "    while not condition() and time.time() < deadline:\n"
        "        exec(compile('work()', os.urandom(200).hex(), 'exec'))\n"
        "for flush in range(2):\n"
        "    seen = size()\n"
        "    work_until(lambda: size() > seen)\n"
        "os.system('cat /dev/zero > disk/filler')\n"
        "work_until(lambda: size() % 4096 == 0)\n"
        "print('ran on')\n"
    )
    script = """mount -t tmpfs -o size=1m none disk || exit
        "$0" record -o disk/test.sl -- /usr/bin/python3 job.py
        echo "status $?"; cp disk/test.sl ."""
    line = "unshare", "--mount", "sh", "-c", script, STACKLINE
    result = subprocess.run(line, capture_output=True, text=True, timeout=200)
    assert result.stdout == "ran on\nstatus 125\n"
    assert "cannot write disk/test.sl: No space left on device" in result.stderr

    info = stackline_json("info", "test.sl")
    written = sum(one.sample_count() for one in whole_chunks(Path("test.sl").read_bytes()))
    assert info["samples"] == written
    assert samples_in("test.sl", "work") > 0
    assert "damaged" not in str(info["warnings"])
