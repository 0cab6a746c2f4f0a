"""Python is found however it was built, named, started or embedded."""

import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import engines, needs, pythons, system
from support.python_runs import Run, sample_python
from support.record import WORKLOADS, compile_c, record, running
from support.replay import LIFETIME_S, sampled
from support.scheduling import stolen_seconds

pytestmark = pytest.mark.slow

BUSY = WORKLOADS / "python_busy.py"
PYTHON = pythons.python("debian")


@pytest.fixture(autouse=True)
def _busy_until_ended(monkeypatch):
    monkeypatch.setenv("BUSY_SECONDS", str(LIFETIME_S))


def has_spun(run):
    return run.count("Busy.spin") >= 30


def record_busy(*command):
    return sample_python(*command, until=has_spun)


def check_busy(run, runtime=f"python {system.PYTHON_VERSION}."):
    samples = run.under("Busy.spin")
    assert {tuple(s.python_names[:2]) for s in samples} == {("<module>", "Busy.spin")}
    assert {s.status for s in samples} == {"complete"}
    runtimes = [p["runtime"] for p in run.info["processes"] if p["pid"] == samples[0].pid]
    assert any((text or "").startswith(runtime) for text in runtimes)
    return samples


@pytest.mark.parametrize("version", ["3.6", "3.9", "3.13", "3.14t"])
@pytest.mark.engines("ptrace", version=["3.9"])
def test_a_stripped_copy_under_another_name(version, monkeypatch):
    subprocess.run([needs.tool("strip"), "-o", "app", pythons.python(version)], check=True)
    monkeypatch.setenv("PYTHONHOME", str(pythons.prefix(version)))
    check_busy(record_busy("./app", BUSY), f"python {version.removesuffix('t')}.")


@pytest.mark.parametrize("command", ['"$0" "$1"; true', 'exec "$0" "$1"'])
@pytest.mark.engines("auto", "seccomp", "pause")
def test_under_a_shell(command):
    run = record_busy("sh", "-c", command, PYTHON, BUSY)
    check_busy(run)
    assert "warning" not in run.stderr


def test_a_program_that_executes_itself_shows_its_last_runtime():
    compile_c("python_host.c")
    check_busy(record_busy("./python_host", BUSY, system.LIBPYTHON, "again"))


def test_under_uv():
    uv = needs.pip("uv", "uv==0.13.15") / "bin/uv"
    flags = ["--offline", "--no-project", "--no-cache", "--no-config", "--python", PYTHON]
    check_busy(record_busy(uv, "run", *flags, BUSY))


@pytest.mark.engines("ptrace", "auto")
def test_through_the_dynamic_loader():
    run = record_busy("/lib64/ld-linux-x86-64.so.2", PYTHON, BUSY)
    samples = check_busy(run)
    assert {s.names[0] for s in samples} <= {"python3", system.PYTHON}
    assert "ld-linux" in run.info["processes"][-1]["exe"]


@pytest.mark.engines("ptrace", "auto")
def test_in_a_program_that_links_libpython():
    compile_c("python_host.c", "-DLINKED", "-fno-pie", "-no-pie", f"-l{system.PYTHON}")
    assert all(
        s.has_in_order("main", "<module>") for s in check_busy(record_busy("./python_host", BUSY))
    )


@pytest.mark.parametrize("version", ["3.8", "3.12"])
@pytest.mark.engines("ptrace", "auto", version=["3.12"])
def test_in_a_program_that_loads_libpython_later(version, monkeypatch):
    compile_c("python_host.c")
    monkeypatch.setenv("PYTHONHOME", str(pythons.prefix(version)))
    library = pythons.prefix(version) / f"lib/libpython{version}.so.1.0"
    check_busy(record_busy("./python_host", BUSY, library), f"python {version}.")


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14"])
@pytest.mark.parametrize("kind", ["main", "sub"])
@pytest.mark.engines("auto", version=["3.13"], kind=["main"])
def test_each_new_interpreter_has_its_own_names(version, kind, monkeypatch):
    compile_c("python_restarts.c")
    monkeypatch.setenv("PYTHONHOME", str(pythons.prefix(version)))
    library = pythons.prefix(version) / f"lib/libpython{version}.so.1.0"

    def rounds(run):
        names = (name for sample in run.samples for name in sample.python_names)
        return [int(name.removeprefix("round_")) for name in names if name.startswith("round_")]

    run = sample_python(
        "./python_restarts", library, "900", kind, until=lambda run: len(rounds(run)) > 500
    )
    assert rounds(run) == sorted(rounds(run))
    assert max(Counter(rounds(run)).values()) < 3 * 30


def test_its_walker_is_left_out_only_for_a_command_that_cannot_run_it():
    compile_c("hand_over.c", "-DLIBRARY", "-shared", "-fPIC", output="libhand_over.so")
    program = compile_c("hand_over.c", "-L.", "-lhand_over", "-Wl,-rpath,$ORIGIN")

    def verified_instructions(command):
        log = record(command, env=os.environ | {"STACKLINE_BPF_LOG": "1"}).stderr
        return max(map(int, re.findall(r"processed (\d+) insns", log)))

    for command in program, "env":
        assert verified_instructions("true") < 0.75 * verified_instructions(command)
    check_busy(record_busy(program, PYTHON, BUSY))


def test_in_uwsgi():
    # The script runs as the application is loaded, during which uWSGI ignores SIGTERM.
    mortal = "import signal; signal.signal(signal.SIGTERM, signal.SIG_DFL)\n"
    Path("app.py").write_text(mortal + BUSY.read_text())
    options = ["--plugin", "python3", "--socket", "uwsgi.socket", "--need-app"]
    check_busy(record_busy(needs.tool("uwsgi"), *options, "--wsgi-file", "app.py"))


@pytest.mark.engines("ptrace")
def test_in_a_pyinstaller_bundle():
    tools = needs.pip("pyinstaller", "pyinstaller==6.22.3")

    def make(folder):
        places = ["--distpath", folder, "--workpath", "work", "--specpath", "work"]
        needs.install([tools / "bin/pyinstaller", "--onefile", *places, BUSY])

    bundle = needs.cached("pyinstaller-bundle", BUSY.read_text(), make) / "python_busy"
    check_busy(record_busy(bundle))


@pytest.mark.parametrize("replacement", [None, "3.13"])
@pytest.mark.parametrize("embedded", [False, True])
@pytest.mark.engines("ptrace", "auto", embedded=[False], replacement=["3.13"])
def test_attaching_when_the_file_is_gone(embedded, replacement):
    """Only root can open a library that has been deleted."""
    engines.need_rights()
    Path("ready.py").write_text(f"print(flush=True)\n{BUSY.read_text()}")
    if embedded:
        compile_c("python_host.c")
        shutil.copy(f"/usr/lib/x86_64-linux-gnu/{system.LIBPYTHON}", "file")
        command = ["./python_host", "ready.py", "./file"]
    else:
        shutil.copy(PYTHON, "file")
        command = ["./file", "ready.py"]
    environment = os.environ | {"PYTHONHOME": "/usr"}
    with running(*command, stdout=subprocess.PIPE, env=environment) as target:
        target.stdout.readline()
        os.unlink("file")
        if replacement:
            shutil.copy(pythons.python(replacement), "file")
        run = sampled("-p", target.pid, read=Run, until=has_spun)
    check_busy(run)


@pytest.mark.engines("ptrace", "auto")
def test_blocked_threads_add_no_cpu_time():
    Path("blocked.py").write_text(
        "import select, threading, time\n"
        "lock = threading.Lock()\n"
        "lock.acquire()\n"
        "for _ in range(100): threading.Thread(target=lock.acquire, daemon=True).start()\n"
        "def spin():\n"
        f"    while time.process_time() < {LIFETIME_S} and not select.select([0], [], [], 0)[0]:\n"
        "        sum(range(99999))\n"
        "spin()\n"
        "print(time.process_time())\n"
    )

    def has_sampled_most(run):
        return run.info["samples"] / 999 > 0.75 * max(run.info["cpu_s"], 1)

    stolen_before_s = stolen_seconds()
    run = sample_python(PYTHON, "blocked.py", until=has_sampled_most, terminate=False)
    cpu_s = float(run.stdout)
    assert 0.9 * cpu_s < run.info["cpu_s"] < 1.1 * cpu_s + stolen_seconds() - stolen_before_s
