"""Under --memory, programs behave as they do alone, whatever becomes of the recorder."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import needs, system
from support.cli import BUILD, stackline, stackline_json
from support.heaps import EXACT, MIB, broken_heap_stacks, bytes_under, heap_stacks
from support.record import Recorded, compile_c, record, recording, wait_for
from support.scheduling import DEVIATIONS, collector_held, stop

pytestmark = pytest.mark.slow


def alone(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.engines("auto")
def test_allocations_in_awkward_places():
    Path("plugins").mkdir()
    compile_c("heap/plugin.cc", "-shared", "-fPIC", output="plugins/libfound.so", compiler="g++")
    runpath = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins"
    command = compile_c("heap/awkward.c", runpath, "-lm"), "libfound.so"
    made = record(*command, options=["--memory-interval", "16K"])
    assert made.stdout == alone(*command).stdout
    assert "the plugin: found" in made.stdout and "seccomp: status 0" in made.stdout

    places = "constructor destructor exit_handler signal_handler alternate_stack exiting_thread"
    places += " cancelled_thread fork_handler sandbox"
    expected = {f"in_{place}": MIB for place in places.split()}
    assert bytes_under(made, "allocated", expected) == expected
    assert broken_heap_stacks(made) == []
    assert "could not share memory" in made.stderr and "seccomp filter" in made.stderr
    assert made.info["lost_frees"] >= 1, "the sandbox freed its block unseen"


def test_programs_that_cannot_take_the_library():
    builds = {
        "static": ["-static"],
        "own_malloc": ["-DOWN_MALLOC"],
        "asan": ["-fsanitize=address"],
        "lsan": ["-fsanitize=leak"],
        "set_uid": [],
    }
    for name, flags in builds.items():
        compile_c("heap/greets.c", *flags, output=name)
    os.chown("set_uid", 65534, 65534)
    Path("set_uid").chmod(0o4755)
    loader = Path("/lib/ld-linux.so.2")
    loader.exists() or needs.lack("there is no 32-bit loader")
    compile_c("heap/greets_32.S", "-m32", "-nostdlib", "-pie", "-Wl,-z,notext", output="narrow")
    Path("script").write_text("#!./narrow\n")
    Path("script").chmod(0o755)
    # A root that lacks the library.
    shutil.copy(compile_c("heap/greets.c"), Path("jail").mkdir() or "jail")
    for file in "/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6":
        Path(f"jail{file}").parent.mkdir(parents=True)
        shutil.copy(file, f"jail{file}")

    lines = [f"./{name}" for name in [*builds, "narrow", "script"]]
    lines += ["env PATH=. narrow", "chroot jail /greets", "STACKLINE_MEMORY= ./greets"]
    lines += [f"{needs.tool('busybox')} env ./asan"]  # An exec that the library does not see.
    made = record("sh", "-ec", "\n".join(lines), options=["-q", *EXACT])
    assert (made.stdout, made.stderr) == ("hello\n" * len(lines), "")
    assert bytes_under(made, "allocated", ["unsampled"])["unsampled"] <= MIB  # Only the last.

    # The shell of system() comes through no exec of the program's.
    jailed = "import os; os.chroot('jail'); os.system('')"
    Path("jail/bin").mkdir()
    shutil.copy("greets", "jail/bin/sh")
    made = record("/usr/bin/python3", "-c", jailed, options=["-q", "--memory"])
    assert (made.stdout, made.stderr) == ("hello\n", "")

    for command in ["./narrow"], ["./asan", "overflow"]:
        truth = alone(*command)
        made = record(*command, options=["-q", "--memory"], status=truth.returncode)
        assert made.stdout == truth.stdout
        assert made.stderr.splitlines()[:1] == truth.stderr.splitlines()[:1]
    assert "heap-buffer-overflow" in made.stderr and "stackline-heap" not in made.stderr


def test_a_runtime_with_its_own_heap_passes_the_library_on():
    script = "Buffer.alloc(9e7); child_process.execFileSync(process.argv[1])"
    made = record(needs.node(), "-e", script, compile_c("heap/greets.c"), options=EXACT)
    sizes = heap_stacks(made, "allocated")
    assert [(stack[-1], size) for stack, size in sizes.items() if size > 1 << 17] == [
        ("unsampled", MIB)
    ]


def test_the_library_asks_nothing_of_the_c_librarys_version():
    text = alone(needs.tool("readelf"), "-dV", BUILD / "libstackline-heap.so").stdout
    assert "NEEDED" not in text and "GLIBC_" not in text


def test_cpythons_own_tests_pass():
    """Those that take little time. docs/memory.md has the command for all."""
    if not Path(f"/usr/lib/{system.PYTHON}/test/test_subprocess.py").exists():
        needs.lack("python3-full is not installed")
    chosen = {
        "test_subprocess": "*.test_empty_env *.test_env *.test_preexec* *.test_pass_fds *.test_cwd",
        "test_posix": "*Spawn*.test_specify_environment *Spawn*.test_setsigmask *.test_fexecve",
        "test_threading": "*.test_various_ops* *.test_dummy_thread_after_fork *.test_finalize_*",
        "test_ctypes": "*.test_callbacks.* *.test_errno.* *.test_loading.*",
        "test_tracemalloc": "*.test_get_traced_memory *.test_fork",
    }
    patterns = [
        word for names in chosen.values() for name in names.split() for word in ("-m", name)
    ]
    command = "/usr/bin/python3", "-m", "test", *patterns, *chosen
    made = record(*command, options=["--memory-interval", "64K"])
    assert f"All {len(chosen)} tests OK" in made.stdout


@contextlib.contextmanager
def obedient(*options):
    """Gives the recorder, and a function that has its target do something."""
    command = *options, "--", compile_c("heap/obedient.c")
    with recording(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:

        def order(verb, count=0, size=0):
            """Returns the target's pid, and how often it slept."""
            print(verb, count, size, file=recorder.stdin, flush=True)
            return tuple(map(int, recorder.stdout.readline().split()))

        yield recorder, order


def finish(recorder):
    assert recorder.communicate(timeout=60)[0] == "ended well\n"
    return Recorded("test.sl")


def held_by(name):
    return bytes_under(Recorded("test.sl"), "live", [name])[name]


@pytest.mark.engines("auto")
def test_a_stopped_recorder_costs_no_wait_and_makes_no_leak():
    size, count = 4096, 20_000
    with obedient("--memory-interval", 64) as (recorder, order):
        order("hold", count, size)
        order("leak", 10, size)
        wait_for(lambda: held_by("leak") == 10 * size)
        stop(recorder)
        # It looks once whether the recorder runs. A page fault may sleep too.
        assert order("free")[1] < 100
        assert order("churn", count, size)[1] < 100
        recorder.send_signal(signal.SIGCONT)
        wait_for(lambda: Recorded("test.sl").info["lost_allocations"])
        order("leak", 5, size)
        made = finish(recorder)

    ring = 16384 - 8
    assert made.info["lost_frees"] == count - ring
    assert made.info["lost_allocations"] == count
    assert bytes_under(made, "live", ["hold", "leak"]) == {"hold": 0, "leak": 15 * size}
    assert "frees" in stackline("report", made.path, "--measure", "live").stdout


def test_a_recorder_that_hangs_is_given_up_and_taken_back():
    with obedient(*EXACT) as (recorder, order):
        order("churn", 1, MIB)
        with collector_held(recorder):
            order("hold", 10_000, MIB // 4)
        wait_for(lambda: Recorded("test.sl").info["lost_allocations"])
        order("leak", 3, MIB)
        made = finish(recorder)
    assert held_by("leak") == 3 * MIB
    lost = made.info["lost_allocations"] * MIB // 4
    assert lost + sum(heap_stacks(made, "live").values()) == pytest.approx(2503 * MIB, abs=MIB // 8)


def test_the_target_outlives_the_recorder():
    with obedient(*EXACT) as (recorder, order):
        order("hold", 100, MIB)
        recorder.kill()
        recorder.wait()
        assert order("churn", 20_000, MIB // 4)[1] < 100
        assert order("free")[1] < 100
        assert recorder.communicate(timeout=60)[0] == "ended well\n"


@pytest.mark.engines("seccomp")
def test_a_killed_target_leaves_its_whole_profile():
    with obedient(*EXACT) as (recorder, order):
        order("hold", 7, MIB)
        order("free")
        os.kill(order("leak", 30, MIB)[0], signal.SIGKILL)
        assert recorder.wait(timeout=60) == 128 + signal.SIGKILL
    made = Recorded("test.sl")
    assert bytes_under(made, "allocated", ["hold", "leak"]) == {"hold": 7 * MIB, "leak": 30 * MIB}
    assert bytes_under(made, "live", ["hold", "leak"]) == {"hold": 0, "leak": 30 * MIB}


def test_a_storm_is_thinned_without_bias_and_hides_no_leak():
    size, count = 4 * MIB, 3_000_000
    with obedient("--memory") as (recorder, order):
        order("churn", count, size)
        order("leak", 1, 64 * MIB)
        made = finish(recorder)
    report = stackline_json("report", made.path, "--measure", "allocated")
    assert report["samples"] < count / 10 and report["lost_allocations"] == 0
    assert abs(report["total"] - size * count) < DEVIATIONS * report["total_error"]
    assert report["total_error"] < size * count / 3
    assert held_by("leak") == 64 * MIB
