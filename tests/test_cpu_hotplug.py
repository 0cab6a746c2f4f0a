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

# The job starts with CPU 1 offline. It works there at once when it has come, and again after it has
# been away for a moment, as in a suspend. Each program is started on that CPU.
JOB = """
switch=/sys/devices/system/cpu/cpu1/online
echo $$ > /sys/fs/cgroup/apps/cgroup.procs
echo 1 > $switch; taskset 2 first steady 1500 > $1.first
echo 0 > $switch; echo 1 > $switch; sleep 1; taskset 2 second steady 1000 > $1.second
taskset 2 sleep 0.5
"""

SCRIPT = f"""
mkdir /sys/fs/cgroup/apps
cp /bin/cpu_time /bin/first; cp /bin/cpu_time /bin/second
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

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=KERNELS)
def guest(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    program = compile_c("cpu_time.c", output=folder / "cpu_time")
    out = run_in_guest(request.param, SCRIPT, folder, [program], timeout=550)
    assert (out / "perf-cgroup.second").exists(), (out / "log").read_text()
    return out


def seconds_of(made, program, *names):
    found = samples(made.path, "--measure", "cpu")
    return sum(s.weight for s in found if s.stack[0] == program and set(names) <= set(s.stack))


@pytest.mark.parametrize("case", CASES)
def test_a_cpu_that_comes_back_is_sampled_again(guest, case):
    assert seconds_of(Recorded(guest / f"{case}.sl"), "second", "main", "steady") > 0.8


@pytest.mark.parametrize("case", CASES)
def test_a_cpu_that_comes_late_is_sampled(guest, case):
    made = Recorded(guest / f"{case}.sl")
    assert seconds_of(made, "first", "main", "steady") > 0.7
    truth_s = float((guest / f"{case}.first").read_text())
    assert 0.85 * truth_s < seconds_of(made, "first") < 1.15 * truth_s


def test_waits_that_end_there_are_recorded(guest):
    stacks = Recorded(guest / "idle.sl").stacks()
    assert sum(us for stack, us in stacks.items() if "hrtimer_nanosleep_[k]" in stack) > 1.4e6
