"""CPUs that go offline and come back, or come online later. Only ever in a QEMU guest."""

import pytest
from support.cli import samples
from support.guest import KERNELS, run_in_guest
from support.record import Recorded, compile_c

CASES = {
    "bpf": "--engine bpf --",
    "idle": "--engine bpf --idle --",
    "perf": "--engine perf --",
    "bpf-system": "--engine bpf -a",
    "perf-cgroup": "--engine perf --cgroup /sys/fs/cgroup/apps",
}

# The job starts with CPU 1 offline. It works there at once when it has come, a while later, and
# after it has been away for a moment, as in a suspend. Each program is started on that CPU.
JOB = """
switch=/sys/devices/system/cpu/cpu1/online
echo $$ > /sys/fs/cgroup/apps/cgroup.procs
echo 1 > $switch; taskset 2 at_once steady 1000
sleep 2; taskset 2 later steady 1000
echo 0 > $switch; echo 1 > $switch; sleep 2; taskset 2 again steady 1000 > $1.again
taskset 2 sleep 0.7
"""

SCRIPT = f"""
mkdir /sys/fs/cgroup/apps
for name in at_once later again; do cp /bin/cpu_time /bin/$name; done
cat > job <<'END'{JOB}END
run() {{
    name=$1; shift
    echo 0 > /sys/devices/system/cpu/cpu1/online
    case "$*" in *--) stackline record -q -r 199 -o $name.sl "$@" sh job $name; return;; esac
    stackline record -q -r 199 -o $name.sl "$@" &
    until [ -e $name.sl ] || ! kill -0 $!; do sleep 0.2; done
    sleep 1; sh job $name; kill -TERM $!; wait $!
}}
""" + "".join(f"run {name} {options}\n" for name, options in CASES.items())

pytestmark = [pytest.mark.slow, pytest.mark.full]


@pytest.fixture(scope="module", params=KERNELS)
def guest(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    program = compile_c("cpu_time.c", output=folder / "cpu_time")
    out = run_in_guest(request.param, SCRIPT, folder, [program], timeout=550)
    assert (out / "perf-cgroup.again").exists(), (out / "log").read_text()
    return out


@pytest.mark.parametrize("program", ["later", "again"])
@pytest.mark.parametrize("case", CASES)
def test_a_cpu_that_has_come_online_is_sampled(guest, case, program):
    """A guest is too slow for the perf engine to keep every sample."""
    made = Recorded(guest / f"{case}.sl")
    assert made.count(program, "main", "steady", options=["--measure", "cpu"]) > 20


@pytest.mark.parametrize("case", ["bpf", "perf"])
def test_the_time_until_it_has_a_clock_is_not_lost(guest, case):
    """Of its second of work. Its start is left out: an emulated CPU may stall in a switch."""
    found = samples(guest / f"{case}.sl")
    assert sum(s.weight for s in found if s.stack[0] == "at_once") > 0.9


def test_waits_that_end_there_are_recorded(guest):
    made = Recorded(guest / "idle.sl")
    [pid] = [p["pid"] for p in made.info["processes"] if p["command"] == "sleep 0.7"]
    found = samples(made.path, "--pid", pid)
    assert sum(s.weight for s in found if "hrtimer_nanosleep_[k]" in s.stack) > 0.69
