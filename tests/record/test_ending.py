"""How `record` starts and ends: statuses, signals, and what it says when it cannot."""

import gzip
import os
import pty
import random
import re
import resource
import signal
import stat
import subprocess
import termios
import time
from pathlib import Path
from subprocess import PIPE

import pytest
from support import engines
from support.cli import STACKLINE, stackline, stackline_json
from support.record import Recorded, compile_c, record, recording, running, wait_for
from support.scheduling import state_of


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return compile_c("family.c", output=tmp_path_factory.mktemp("family") / "family")


@pytest.fixture(autouse=True)
def with_rights(engine):
    engines.need_rights()


def has_samples(path="test.sl"):
    return stackline_json("info", path)["samples"] > 0


@pytest.mark.parametrize("times", [1, pytest.param(30, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -SEGV $$", 139)])
@pytest.mark.engines("perf", "ptrace", "auto", "seccomp", times=[30])
def test_the_status_is_passed_on(script, status, times):
    for _ in range(times):
        stackline("record", "-q", "--", "sh", "-c", f"ulimit -c 0; {script}", status=status)


@pytest.mark.engines("perf", "ptrace")
def test_the_command_keeps_its_input_output_and_surroundings():
    script = "cat; nice; ulimit -n; ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status"
    plain = subprocess.run(["sh", "-c", script], input="in\n", capture_output=True, text=True)
    recorded = stackline("record", "-q", "sh", "-c", script, input="in\n")
    assert (recorded.stdout, recorded.stderr) == (plain.stdout, "")


def test_the_summary(family):
    made = record(family, "one", 1, 200)
    assert "bpf engine" in made.stderr
    assert "work" in made.stderr
    assert "stackline view test.sl" in made.stderr
    assert stat.S_IMODE(made.path.stat().st_mode) == 0o600


def test_an_earlier_recording_is_kept():
    record("true")
    earlier = Path("test.sl").read_bytes()
    record("false", status=1)
    assert Path("test.sl.old").read_bytes() == earlier
    assert sorted(os.listdir()) == ["test.sl", "test.sl.old"]


def test_under_sudo_the_file_is_the_users():
    record("true", env=os.environ | {"SUDO_UID": "1234", "SUDO_GID": "1235"})
    assert (os.stat("test.sl").st_uid, os.stat("test.sl").st_gid) == (1234, 1235)


def test_the_command_runs_as_another_user():
    made = record("sh", "-c", "id -un; echo $USER", options=["--user", "nobody"])
    assert made.stdout == "nobody\nnobody\n"
    assert made.info["processes"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--", "no-such-command"], 127, "cannot run no-such-command: command not found"),
        (["--", "/etc/passwd"], 126, "cannot run /etc/passwd: Permission denied"),
        (["-p", "4194303"], 1, "there is no process 4194303"),
        (["-o", "no/such.sl", "touch", "ran"], 125, "cannot write no/such.sl: No such file"),
        (["-o", "no/such.svg", "touch", "ran"], 125, "cannot write no/such.svg: No such file"),
        (["-o", ".", "touch", "ran"], 125, "cannot write .: Is a directory"),
        (["-o", "/dev/full", "touch", "ran"], 125, "cannot write /dev/full: No space left"),
        (["--user", "no-such-user", "touch", "ran"], 125, 'there is no user "no-such-user"'),
    ],
)
@pytest.mark.engines("perf", "ptrace")
def test_a_failed_start_gets_one_line_and_changes_nothing(arguments, status, message):
    Path("stackline.sl").write_text("earlier")
    Path("stackline.sl").chmod(0o666)  # For a recorder that runs as another user.
    result = stackline("record", *arguments, status=status)
    assert result.stderr.startswith(f"stackline: {message}")
    assert result.stderr.count("\n") == 1
    assert os.listdir() == ["stackline.sl"]
    assert Path("stackline.sl").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "say what to record"),
        (["-p", "1", "touch", "ran"], "record only one target"),
        (["-p", "abc"], "--pid takes a whole number"),
        (["-r", "0", "touch", "ran"], "--rate takes a whole number"),
        (["-d", "soon", "touch", "ran"], "--duration takes a time"),
        (["-f", "gif", "touch", "ran"], 'unknown format "gif"'),
        (["--bogus", "touch", "ran"], "unknown option --bogus"),
    ],
)
def test_wrong_usage(arguments, message):
    assert message in stackline("record", *arguments, status=2).stderr
    assert os.listdir() == []


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.slow
@pytest.mark.engines("perf", "ptrace")
def test_a_signal_is_passed_on_and_leaves_a_valid_file(family, name):
    number = signal.Signals[name]

    def restore_default():
        signal.signal(number, signal.SIG_DFL)

    with recording(family, "one", 1, 60000, preexec_fn=restore_default) as recorder:
        wait_for(has_samples)
        recorder.send_signal(number)
        assert recorder.wait(60) == 128 + number
    assert stackline("info", "test.sl").stderr == ""
    assert Recorded("test.sl").count("main", "work") > 0


@pytest.mark.slow
@pytest.mark.engines("perf", "ptrace")
def test_ctrl_c_on_a_terminal_reaches_the_command_once():
    script = """
import signal, time
seen = []
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
open("ready", "w").close()
end = time.time() + 60
while not seen and time.time() < end: pass
time.sleep(0.3)
print("interrupts:", len(seen))
"""
    ours, theirs = pty.openpty()
    modes = termios.tcgetattr(theirs)
    command = "setsid", "--ctty", STACKLINE, "record", "/usr/bin/python3", "-c", script
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    with running(*command, **ends, env=os.environ | {"TERM": "xterm"}) as recorder:
        shown = b""
        while shown.count(b" samples, ") < 3:  # The progress line.
            shown += os.read(ours, 4096)
        wait_for(Path("ready").exists)
        os.write(ours, b"\x03")
        while b"Next:" not in shown:
            shown += os.read(ours, 4096)
        assert recorder.wait(60) == 0
    assert b"interrupts: 1" in shown
    assert termios.tcgetattr(theirs) == modes
    assert stackline("info").stderr == ""
    os.close(ours)
    os.close(theirs)


@pytest.mark.slow
@pytest.mark.engines("perf", "ptrace")
def test_an_attached_process_is_left_alone(family):
    with running(family, "one", 1, 60000) as target:
        stackline("record", "-p", target.pid, "-d", "300ms", "-o", "test.sl")
        assert Recorded("test.sl").info["duration_s"] >= 0.3
        with recording("-p", target.pid) as recorder:
            wait_for(has_samples)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
        assert target.poll() is None


@pytest.mark.slow
@pytest.mark.engines("perf", "ptrace")
def test_the_duration_ends_a_sleeping_command():
    made = record("sleep", 99, options=["-d", 1], timeout=60)
    assert made.info["duration_s"] >= 1
    assert made.info["samples"] < 20


@pytest.mark.slow
@pytest.mark.engines("perf", "ptrace")
def test_a_killed_recorder_leaves_a_file_that_opens_and_a_target_that_runs(family):
    chance = random.Random(1)
    with running(family, "one", 1, 100000) as target:
        for _ in range(15):
            with recording("-p", target.pid) as recorder:
                time.sleep(chance.random() ** 3)
                recorder.kill()
            assert "not finished" in stackline("info", "test.sl").stderr
            assert state_of(target.pid) in "RD"

        with recording("-p", target.pid) as recorder:
            wait_for(has_samples)
            recorder.kill()
    assert Recorded("test.sl").count("main", "work") > 0


@pytest.mark.slow
@pytest.mark.engines("perf", "ptrace")
def test_when_the_disk_fills_the_command_runs_on(family):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))

    with recording(family, "threads", 2, 2000, stdout=PIPE, preexec_fn=limit_files) as recorder:
        output, errors = recorder.communicate(timeout=100)
    assert recorder.returncode == 125
    assert "cannot write test.sl: File too large" in errors
    assert float(output) >= 4
    assert "not finished" in stackline("info", "test.sl").stderr


def test_an_export_is_written_directly(family):
    stackline("record", "-o", "out.folded", "--root", "none", family, "one", 1, 100)
    assert any(line.startswith("_start;") for line in Path("out.folded").read_text().split("\n"))
    assert os.listdir() == ["out.folded"]


@pytest.mark.parametrize("name", ["notes.svg", "notes.svg.gz", "notes.sl.gz"])
def test_what_had_the_name_is_kept_and_the_ending_says_what_is_written(name):
    Path(name).write_text("notes")
    stackline("record", "-o", name, "true")
    assert sorted(os.listdir()) == [name, f"{name}.old"]
    assert Path(f"{name}.old").read_text() == "notes"
    data = Path(name).read_bytes()
    data = gzip.decompress(data) if name.endswith(".gz") else data
    assert b"<svg" in data if "svg" in name else data.startswith(b"\x89STACKLN")


def test_a_recording_can_go_to_a_pipe(family):
    result = stackline("record", "-o", "-", family, "one", 1, 100, text=False)
    Path("piped.sl").write_bytes(result.stdout)
    assert Recorded("piped.sl").count("main", "work") > 50


def test_a_link_to_standard_output_is_not_replaced():
    Path("link").symlink_to("/proc/self/fd/1")
    with Path("test.sl").open("w") as file:
        subprocess.run([STACKLINE, "record", "-qo", "link", "true"], stdout=file, timeout=60)
    assert sorted(os.listdir()) == ["link", "test.sl"]
    assert stackline("info", "test.sl").stderr == ""


def test_the_commands_output_stays_out_of_a_piped_recording():
    result = stackline("record", "-q", "-o", "-", "echo", "hello", text=False)
    assert result.stderr == b"hello\n"
    Path("piped.sl").write_bytes(result.stdout)
    assert stackline("info", "piped.sl").stderr == ""


@pytest.mark.parametrize("name", ["test.sl", "test.folded"])
def test_a_signal_ends_the_wait_for_a_fifos_reader(name):
    os.mkfifo(name)
    with running(STACKLINE, "record", "-o", name, "touch", "ran") as recorder:
        call = Path(f"/proc/{recorder.pid}/syscall")
        openat_to_write = r"257 \S+ \S+ 0x80101 "
        wait_for(lambda: re.match(openat_to_write, call.read_text()))
        recorder.terminate()
        assert recorder.wait(60) == -signal.SIGTERM
    assert os.listdir() == [name]


@pytest.mark.parametrize(
    ("command", "fate"), [("rm stackline.sl", "removed"), ('"$0" record true', "renamed")]
)
def test_a_recording_that_loses_its_name_is_reported(command, fate):
    script = f"timeout 60 sh -c 'until [ -e stackline.sl ]; do sleep 0.01; done'; {command}"
    result = stackline("record", "-q", "sh", "-c", script, STACKLINE, status=125)
    assert result.stderr.endswith(f"stackline.sl was {fate} during the recording\n")


def test_an_empty_recording_with_gil_names_that_option(family):
    assert "Record without --gil" in record(family, "one", 1, 20, options=["--gil"]).stderr
