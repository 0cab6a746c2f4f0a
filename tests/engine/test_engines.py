"""The choice of an engine, what is said when one is not permitted, and `doctor`."""

import json
import os
import resource
import subprocess
from pathlib import Path
from subprocess import PIPE

import pytest
from support import engines, needs, system
from support.cli import BUILD, STACKLINE, stackline, stackline_json
from support.guest import run_in_guest
from support.python_runs import Run
from support.record import WORKLOADS, Recorded, compile_c, running
from support.scheduling import less_excused, record_watched

PYTHON = "/usr/bin/python3"
BUSY = WORKLOADS / "python_busy.py"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return compile_c("family.c", output=tmp_path_factory.mktemp("family") / "family")


def as_user(*arguments, forbidden=(), user=engines.USER, status=0, **options):
    command = [*engines.confined(BUILD, forbidden, user), STACKLINE, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == status, result.stderr
    return result


def need_perf():
    if engines.setting("perf_event_paranoid") != 2:
        needs.lack("kernel.perf_event_paranoid is not 2")


def locked_memory(kilobytes):
    return lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (kilobytes << 10, kilobytes << 10))


def chosen():
    info = stackline_json("info")
    return info["engine"], info["rate_hz"]


def test_auto_takes_the_best_that_is_permitted(family):
    need_perf()
    result = as_user("record", family, "one", 1, 50)
    assert chosen() == ("perf", 999)
    assert "with the perf engine" in result.stderr
    assert "With sudo, the bpf engine would add the time spent in the kernel" in result.stderr

    assert "with the perf+ptrace engine" in as_user("record", PYTHON, BUSY).stderr
    assert chosen() == ("perf+ptrace", 99)

    result = as_user("record", family, "one", 1, 50, forbidden=engines.NO_PERF)
    assert chosen() == ("ptrace", 99)
    assert "With sudo, the bpf engine would add native and kernel frames" in result.stderr


def test_root_is_told_why_it_did_not_get_the_bpf_engine():
    needs.root()
    copy = "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=50"
    result = as_user("record", *copy, forbidden=["bpf"], user=None)
    assert "but a seccomp filter forbids bpf." in result.stderr
    made = Recorded("stackline.sl")
    assert made.info["engine"] == "perf"
    assert made.count("dd", "read", "do_syscall_64_[k]", "vfs_read_[k]") > made.info["samples"] / 2


@pytest.mark.engines("auto", only=True)
def test_auto_chooses_process_by_process(family):
    Path("parent.py").write_text(
        "import os, subprocess, sys, time\n"
        "def spin():\n"
        "    end = time.process_time() + 0.3\n"
        "    while time.process_time() < end: sum(range(9999))\n"
        "if not os.fork(): spin(); os._exit(0)\n"
        "os.wait()\n"
        "subprocess.run(['grep', 'TracerPid', '/proc/self/status'])\n"
        "os.execv(sys.argv[1], sys.argv[1:])\n"
    )
    made = record_watched(PYTHON, "parent.py", family, "one", 1, 300)
    assert made.stdout.split()[:2] == ["TracerPid:", "0"]
    # Its stops for the tracer are time in the kernel, where this user gets no sample.
    in_kernel = made.info["unattributed"].get("in the kernel", 0) * made.info["rate_hz"]
    assert max(less_excused(made, 255) - in_kernel, 100) < made.count("<module>", "spin") < 345
    assert less_excused(made, 255) < made.count("family", "main", "work") < 345


@pytest.mark.engines("perf", only=True)
def test_the_perf_engine_alone_says_that_it_leaves_python_out():
    run = Run((made := record_watched(PYTHON, BUSY)).path, None)
    assert "Python frames are left out" in made.stderr
    assert not any(sample.python for sample in run.samples)
    native = made.count("_start", "_PyEval_EvalFrameDefault", options=["--frames", "all"])
    assert native > less_excused(made, 30)
    assert "--gil needs" in stackline("record", "--gil", "true", status=2).stderr


def test_python_that_may_not_be_traced_keeps_its_native_frames():
    need_perf()
    result = as_user("record", PYTHON, BUSY, forbidden=["process_vm_readv"])
    assert "Python frames are left out" in result.stderr
    assert "a seccomp filter forbids process_vm_readv" in result.stderr
    assert stackline_json("info")["complete_stacks"] > 0


def test_without_pidfds_the_end_is_still_seen():
    as_user("record", "sh", "-c", "exit 7", forbidden=[*engines.NO_PERF, "pidfd_open"], status=7)


def test_little_locked_memory_means_smaller_buffers(family):
    need_perf()
    needs.root()  # For a user of its own, since all of a user's rings share one allowance.
    result = as_user("record", family, "one", 1, 300, user=65532, preexec_fn=locked_memory(64))
    assert "locked memory is short" in result.stderr
    made = Recorded("stackline.sl")
    assert made.info["engine"] == "perf"
    assert made.count("_start", "main", "work") + made.info["lost_samples"] > 250


def test_another_users_process():
    needs.root()
    with running("sleep", 60) as target:
        result = as_user("record", "-p", target.pid, status=1)
        report = json.loads(as_user("doctor", "-p", target.pid, "--json", status=1).stdout)
    message = f'cannot read process {target.pid}: it belongs to user "root"'
    assert result.stderr.startswith(f"stackline: {message}\n  Run as that user or with sudo.")
    assert {engine["obstacle"] for engine in report["engines"].values()} == {message}
    assert "process" not in report


def test_when_no_engine_is_permitted_the_command_never_starts():
    forbidden = [*engines.NO_PERF, "process_vm_readv"]
    result = as_user("record", "touch", "ran", forbidden=forbidden, status=125)
    assert result.stderr.startswith("stackline: a seccomp filter forbids process_vm_readv\n  Allow")
    assert os.listdir() == []
    assert "No engine works." in as_user("doctor", forbidden=forbidden, status=1).stdout


def obstacles(report):
    return {name: engine["obstacle"] for name, engine in report["engines"].items()}


def test_doctor_agrees_with_record():
    need_perf()
    needs.root()
    assert stackline_json("doctor")["auto"] == "bpf"

    report = json.loads(as_user("doctor", "--json").stdout)
    assert (report["auto"], report["perf_event_paranoid"]) == ("perf+ptrace", 2)
    assert obstacles(report) == {
        "bpf": "the bpf engine needs the BPF and PERFMON capabilities",
        "perf": None,
        "ptrace": None,
    }

    report = json.loads(as_user("doctor", "--json", forbidden=engines.NO_PERF, user=None).stdout)
    assert (report["auto"], report["seccomp"]) == ("ptrace", True)
    assert obstacles(report)["bpf"] == "a seccomp filter forbids bpf"
    assert obstacles(report)["perf"] == "a seccomp filter forbids perf_event_open"


@pytest.mark.engines("ptrace", only=True)
def test_doctor_says_what_is_in_a_process():
    engines.need_attach()
    script = "import time; print(flush=True); time.sleep(60)"
    with running(PYTHON, "-c", script, "\x1b[31m", stdout=PIPE) as target:
        target.stdout.readline()
        process = json.loads(as_user("doctor", "-p", target.pid, "--json").stdout)["process"]
        text = as_user("doctor", "-p", target.pid).stdout
        assert target.poll() is None
    assert (process["pid"], process["threads"]) == (target.pid, 1)
    assert process["runtime"].startswith(f"python {system.PYTHON_VERSION}.")
    assert process["command"] == f"{PYTHON} -c {script} \x1b[31m"
    [program] = [file for file in process["files"] if file["path"] == process["exe"]]
    assert (program["unwind_data"], program["symbols"]) == (True, False)
    assert f"{system.PYTHON}: stripped" in text
    assert "\x1b" not in text
    assert "there is no process 4194303" in stackline("doctor", "-p", 4194303, status=1).stderr


GUEST_SCRIPT = """
user() { su nobody -c "$*"; }
await() { until [ -e "$1" ] || ! kill -0 $recorder; do sleep 0.1; done; }

# It imports nothing that would have to be compiled.
cat > /tmp/job.py <<END
import sys, time
def weigh(item): return sum(range(item))
def arrange(end):
    while time.process_time() < end: sorted(range(300), key=weigh)
arrange(time.process_time() + int([*sys.argv, 1][1]))
END

user stackline doctor --json > paranoid.json
user stackline record -o user.sl -- python3 -S /tmp/job.py
user stackline record -a 2> user-all

su nobody -c 'exec sleep 600' &
until grep -q '^sleep' /proc/$!/cmdline; do sleep 0.1; done
echo 1 > /proc/sys/kernel/yama/ptrace_scope
user stackline doctor --json > yama1.json
user stackline doctor --json -p $! > yama1-attach.json
echo 2 > /proc/sys/kernel/yama/ptrace_scope
user stackline doctor --json > yama2.json
echo 0 > /proc/sys/kernel/yama/ptrace_scope

echo 2 > /proc/sys/kernel/perf_event_paranoid
echo 0 > /proc/sys/kernel/perf_event_mlock_kb
user 'ulimit -l 64; stackline doctor --json' > locked.json

# This kernel passes for one that the bpf engine could lock up.
old() { LD_PRELOAD=/bin/fake_uname FAKE_RELEASE=6.2.0 FAKE_VERSION=x exec stackline record "$@"; }
mkdir /sys/fs/cgroup/apps
enter() { sh -c "echo \\$\\$ > /sys/fs/cgroup/apps/cgroup.procs; exec $*"; }
family deep 5 200000 &
old -a -o system.sl 2> system &
recorder=$!
await system.sl
family threads 1 1000
python3 -S /tmp/job.py
kill -TERM $recorder; wait $recorder

echo +cpuset > /sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/first
echo 0 > /sys/fs/cgroup/first/cpuset.cpus
taskset 2 python3 -S /tmp/job.py 3 &
(
    echo 0 > /sys/fs/cgroup/first/cgroup.procs
    exec stackline record --engine ptrace -o barred.sl -p $!
)

old --cgroup /sys/fs/cgroup/apps -r 99 -o cgroup.sl &
recorder=$!
await cgroup.sl
enter family threads 1 1000
kill -TERM $recorder; wait $recorder
"""


@pytest.fixture(scope="module")
def guest(family, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    fake = compile_c("fake_uname.c", "-shared", "-fPIC", output=folder / "fake_uname")
    out = run_in_guest("6.1", GUEST_SCRIPT, folder, [family, fake])
    assert (out / "cgroup.sl").exists(), (out / "log").read_text()
    return out


def guest_report(guest, name):
    return json.loads((guest / f"{name}.json").read_text())


def test_debian_leaves_an_ordinary_user_ptrace(guest):
    report = guest_report(guest, "paranoid")
    assert report["auto"] == "ptrace"
    assert obstacles(report)["perf"].startswith("kernel.perf_event_paranoid is 3")
    assert report["engines"]["perf"]["remedy"].endswith("kernel.perf_event_paranoid=2")
    assert "kernel.perf_event_paranoid=0" in (guest / "user-all").read_text()

    made = Recorded(guest / "user.sl")
    assert made.info["engine"] == "ptrace"
    assert made.complete_share >= 0.99, made.broken_stacks()
    assert made.count("<module>", "arrange", "weigh") > 30


def test_yama(guest):
    assert obstacles(guest_report(guest, "yama1"))["ptrace"] is None
    assert "only its ancestors" in obstacles(guest_report(guest, "yama1-attach"))["ptrace"]
    assert "ptrace_scope is 2" in obstacles(guest_report(guest, "yama2"))["ptrace"]


def test_no_locked_memory_leaves_ptrace(guest):
    report = guest_report(guest, "locked")
    assert report["auto"] == "ptrace"
    assert obstacles(report)["perf"].startswith("the limit of 64 KB of locked memory")


def test_the_whole_system_on_a_kernel_that_bpf_could_lock_up(guest):
    assert "could lock up the machine" in (guest / "system").read_text()
    made = Recorded(guest / "system.sl")
    assert (made.info["engine"], made.info["rate_hz"]) == ("perf+ptrace", 99)
    assert made.count("family", "_start", "main", *["descend"] * 5) > 50
    assert made.count("family", "thread_main", "work") > 30
    assert made.count(system.PYTHON, "arrange", "weigh") > 30
    assert any(stack[-1].endswith("_[k]") for stack in made.stacks())


def test_one_cgroup_on_the_perf_engine(guest):
    made = Recorded(guest / "cgroup.sl")
    assert made.info["engine"] == "perf"
    assert made.count("thread_main", "work") > 30
    assert made.count("descend") == 0  # It spins outside.


def test_python_on_a_cpu_that_we_may_not_use_keeps_its_native_frames(guest):
    made = Recorded(guest / "barred.sl")
    assert made.count("_start", "_PyEval_EvalFrameDefault", options=["--frames", "all"]) > 10
    assert made.count("arrange") == 0
    assert any("not in stackline's cpuset" in warning for warning in made.info["warnings"])
