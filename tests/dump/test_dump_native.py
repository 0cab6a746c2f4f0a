"""dump on native programs: stacks, locks, and what it must not do to a process."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support import dumps, engines, gdb, needs
from support.cli import BUILD, STACKLINE, stackline
from support.dumps import NOBODY, by_name, dump, names, native_scene, settle, thread_status
from support.listing import thread_files

SYS_VFORK = 58


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",), ("-static",)])
def test_native_frames_agree_with_gdb(flags):
    with native_scene("stacks", *flags) as process:
        settle(process)
        unpaused = by_name(dump(process, "--frames", "all"))
        threads = dump(process, "--frames", "all", "--pause")
        truth = gdb.backtraces(process)

    # Only a stop shows the register that the size of that one frame is in.
    cut = unpaused.pop("alloca")
    assert "--pause" in cut["stack_problem"]
    assert names(cut)[-2:] == ["poll_with_alloca", "[stack error]"]
    for name, thread in unpaused.items():
        assert thread == by_name(threads)[name]

    assert len(threads) == len(truth) == 4
    for thread in threads:
        assert thread["stack_problem"] is None
        frames = [frame for frame in thread["frames"] if frame["kind"] == "native"]
        expected = truth[thread["os_thread_id"]]
        assert len(frames) == len(expected), (frames, expected)
        for frame, (name, line, _) in zip(frames, expected, strict=True):
            # The C library has several names for most functions, and none for a signal's return.
            if frame["short_filename"] == "scenes.c":
                assert (frame["line"], frame["name"]) == (line, name)
            elif name != "__restore_rt":
                assert frame["line"] == line


def test_kernel_frames_and_source_lines():
    needs.root()
    with native_scene("stacks") as process:
        settle(process)
        thread = by_name(dump(process))["sort"]
        stack = Path(f"/proc/{thread['os_thread_id']}/stack").read_text()
    assert names(thread, "kernel") == re.findall(r"\] ([^+]*)", stack) != []
    assert next(f["source"] for f in thread["frames"] if f["name"] == "sleep_deep") == "sleep(300);"


RING = ["normal", "recursive", "errorcheck", "adaptive", "robust", "inherit"]
RING_WAITS = {name: ("mutex", RING[(i + 1) % 6]) for i, name in enumerate(RING)}
WAITS = {
    "itself": ("mutex", "itself"),
    "timed": ("mutex", "untimed"),
    "untimed": ("mutex", "timed"),
    "orphan": ("mutex", None),
    "reader": ("rwlock", "scenes"),
    "writer": ("rwlock", "scenes"),
    "joiner": ("join", "itself"),
}


def stripped_c_library():
    """The environment for a copy whose symbols cannot be found, as on most machines."""
    library = Path("/usr/lib/x86_64-linux-gnu/libc.so.6")
    sections = ["-R", ".note.gnu.build-id", "-R", ".gnu_debuglink"]
    subprocess.run(["objcopy", *sections, library, library.name], check=True)
    return {"LD_LIBRARY_PATH": str(Path.cwd())}


@pytest.mark.parametrize("library", ["shared", "stripped", "static"])
@pytest.mark.parametrize(
    ("scene", "waits", "cycle"), [("ring", RING_WAITS, RING), ("waits", WAITS, ["itself"])]
)
def test_locks_name_their_owners(scene, waits, cycle, library):
    program = dumps.native_program(*["-static"] * (library == "static"))
    environment = stripped_c_library() if library == "stripped" else {}
    with dumps.running(program, scene, env=environment) as process:
        settle(process)
        threads = dump(process)
        text = stackline("dump", "-p", process.pid).stdout
    assert dumps.waits(threads) == waits
    assert dumps.deadlocks(threads) == {frozenset(cycle)}
    report = text.split("Found a deadlock:\n")[1]
    assert re.findall(r'^    thread \d+ "(.*?)" waits', report, re.MULTILINE) == cycle


def test_a_wait_with_a_timeout_is_known_after_job_control_has_restarted_it():
    with native_scene("waits") as process:
        settle(process)
        process.send_signal(signal.SIGSTOP)
        dumps.wait_for_states(process, "T")
        process.send_signal(signal.SIGCONT)
        settle(process)
        assert dumps.waits(dump(process)) == WAITS


@pytest.mark.slow
def test_contention_is_no_deadlock():
    def shows_an_owner():
        threads = dump(process)
        assert not any(t["deadlock"] or t["stack_problem"] for t in threads)
        return any((t["waits_for"] or {}).get("owner") for t in threads)

    with native_scene("contention") as process:
        for _ in range(30):
            shows_an_owner()
        dumps.eventually(shows_an_owner)


def wait_for_delicate_scene(process):
    def asleep():
        return sum(status["State"][0] == "S" for status in thread_status(process.pid).values())

    dumps.eventually(lambda: asleep() == 4)


def test_sleeping_threads_are_not_woken():
    with native_scene("ring") as process:
        before = thread_status(settle(process))
        dump(process)
        assert thread_status(process.pid) == before


@pytest.mark.slow
def test_signals_and_blocked_calls_outlast_a_pause():
    with native_scene("delicate") as process:
        wait_for_delicate_scene(process)
        for _ in range(40):
            threads = by_name(dumps.dump_without_perf(process, "--pause"))
            assert "signal_itself" in names(threads["signals"])
            assert threads["epoll"]["stack_problem"] is None
        assert "needs more registers" in threads["write"]["stack_problem"]
        process.stdin.close()
        assert process.wait(60) == 0


@pytest.mark.slow
def test_a_killed_dump_leaves_nothing_stopped():
    with native_scene("contention") as process:
        for step in range(60):
            prefix = engines.confined(BUILD, engines.NO_PERF, user=None)
            command = [*prefix, STACKLINE, "dump", "--pause", "-p", str(process.pid)]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as dumper:
                time.sleep(step * 0.0003)
                dumper.kill()
            statuses = thread_status(process.pid).values()
            assert {status["TracerPid"] for status in statuses} == {"0"}
            assert not any(status["State"][0] in "Tt" for status in statuses)


def test_a_stopped_process_stays_stopped():
    with native_scene("contention", "-fno-omit-frame-pointer") as process:
        process.send_signal(signal.SIGSTOP)
        dumps.wait_for_states(process, "T")
        threads = dump(process)
        dumps.wait_for_states(process, "T")
        process.send_signal(signal.SIGCONT)
        dumps.wait_for_states(process, "RS")
    assert [(t["state"], t["stack_problem"]) for t in threads] == [("stopped", None)] * 5


@pytest.mark.slow
def test_a_traced_process():
    with dumps.python_scene("debian", "busy") as process:
        tids = sorted(thread_status(process.pid))
        script = f"for tid in {tids}:\n  assert not ctypes.CDLL(None).ptrace(0x4206, tid, 0, 0)\n"
        seize = f"import ctypes\n{script}print(0, flush=True); input()"
        with dumps.running("/usr/bin/python3", "-c", seize) as tracer:
            threads = dump(process)
            found = dumps.eventually(
                lambda: [
                    t for t in dumps.dump_without_perf(process, "--pause") if t["stack_problem"]
                ]
            )
            tracers = {status["TracerPid"] for status in thread_status(process.pid).values()}
    assert not any(thread["stack_problem"] for thread in threads)
    assert "traced" in found[0]["stack_problem"]
    assert tracers == {str(tracer.pid)}


def is_in_vfork(process):
    """A thread that waits for a page of its program is in the same state."""
    calls = thread_files(process.pid, "syscall").values()
    return any(call.startswith(f"{SYS_VFORK} ") for call in calls)


def test_uninterruptible_sleep():
    with native_scene("uninterruptible") as process:
        dumps.eventually(lambda: is_in_vfork(process))
        thread = by_name(dump(process))["vfork"]
    assert thread["state"] == "in uninterruptible sleep"
    assert "await_vfork" in names(thread)


def test_a_process_whose_main_thread_has_ended():
    with native_scene("main_exits") as process:
        dumps.eventually(lambda: thread_status(process.pid)[process.pid]["State"][0] == "Z")
        settle(process)
        (thread,) = dump(process)
    assert "outlive" in names(thread)


@pytest.fixture
def public():
    """A folder that any user can reach, with the programs in it."""
    needs.root()
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for program in (STACKLINE, dumps.native_program(), dumps.SCENES):
            shutil.copy(program, folder)
        yield Path(folder)


def dump_as_nobody(public, process):
    command = [public / "stackline", "dump", "-p", str(process.pid)]
    return subprocess.run(command, capture_output=True, text=True, timeout=100, **NOBODY)


def test_an_ordinary_user(public):
    with dumps.running(public / "scenes", "contention", **NOBODY) as process:
        result = dump_as_nobody(public, process)
    assert (result.returncode, result.stderr) == (0, "")
    assert len(re.findall(r"^    contend ", result.stdout, re.MULTILINE)) == 4
    assert "_[k]" not in result.stdout


@pytest.mark.parametrize(
    ("scene", "user", "obstacle"), [("ring", {}, 'user "root"'), ("undumpable", NOBODY, "dumpable")]
)
def test_a_refusal_names_the_obstacle(public, scene, user, obstacle):
    with dumps.running(public / "scenes", scene, **user) as process:
        result = dump_as_nobody(public, process)
    assert (result.returncode, result.stdout) == (1, "")
    assert obstacle in result.stderr
    assert "sudo" in result.stderr


@pytest.mark.parametrize("kind", ["text", "private", "hidden", "fifo", "binary", "newer"])
def test_source_comes_only_from_text_that_the_process_could_read(public, kind):
    file = public / "folder/file.py"
    file.parent.mkdir(0o700 if kind == "hidden" else 0o755)
    if kind == "fifo":
        os.mkfifo(file)
    else:
        file.write_text("the line\n" + "\0" * (kind == "binary"))
        file.chmod(0o600 if kind == "private" else 0o644)
    if kind == "newer":
        os.utime(file, (time.time() + 1000,) * 2)
    command = ["/usr/bin/python3", public / "scenes.py", "named", "f", file, "1"]
    with dumps.running(*command, cwd=public, **NOBODY) as process:
        settle(process)
        (thread,) = dump(process)
    source = next(frame["source"] for frame in thread["frames"] if frame["name"] == "f")
    assert source == ("the line" if kind == "text" else None)


@pytest.mark.slow
def test_a_process_in_its_own_pid_namespace():
    needs.root()
    unshare = [needs.tool("unshare"), "--pid", "--kill-child", "--mount-proc"]
    with dumps.running(*unshare, dumps.native_program(), "ring") as process:
        threads = dumps.eventually(lambda: dumps.deadlocks(all := dump(process, "-s")) and all)
    assert dumps.waits(threads) == RING_WAITS


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "give either a process"),
        ("-p 1 -c core", 2, "give either a process"),
        ("1234", 2, "give a process with -p"),
        ("-p x", 2, "--pid"),
        ("-c core -s", 2, "a core holds only one"),
        ("-p 2147483647 --sysroot /", 2, "--sysroot is for cores"),
        ("-p 2147483647 --frames some", 2, "--frames"),
        ("-p 2147483647", 1, "there is no process 2147483647"),
    ],
)
def test_mistakes(arguments, status, message):
    assert message in stackline("dump", *arguments.split(), status=status).stderr


def test_a_zombie():
    with subprocess.Popen(["true"]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert "has ended" in stackline("dump", "-p", process.pid, status=1).stderr
