"""Debian's kernels, the whole system and cgroups, in a QEMU guest."""

import json
import os
import re
import shutil

import pytest
from support import matrix, needs, nodes, runtimes, system
from support.cli import ROOT, samples, stackline
from support.events import CALLS, by_caller, lacking, printed
from support.go import go_labels
from support.guest import KERNELS, run_in_guest
from support.record import WORKLOADS, Recorded, compile_c

VERIFIER_LIMIT = 1_000_000
CONTAINER_ID = "0123456789abcdef" * 4


def capabilities(*files):
    """Those that these files of the systemd unit grant, as setpriv spells them."""
    text = "".join((ROOT / "packaging/systemd" / file).read_text() for file in files)
    names = " ".join(re.findall(r"^AmbientCapabilities=(.*)", text, re.MULTILINE)).split()
    return ",".join("+" + name.removeprefix("CAP_").lower() for name in names)


UNIT = "stackline-agent.service"

# The recorder stays outside the cgroup that runs out. Each target stands still until it has been
# seen, since the perf engine must have looked at its cgroup.
OOM_SCRIPT = """
echo +memory > /sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/tight /sys/fs/cgroup/roomy
echo 24M > /sys/fs/cgroup/tight/memory.max
printf '#!/bin/sh\\necho $$ > /sys/fs/cgroup/$1/cgroup.procs; shift; exec resident $*' > /bin/within
chmod +x /bin/within
seen() {
    for round in $(seq 100); do
        stackline info $1 2> /dev/null | grep -qE ' ([89]|1[0-9])\\.[0-9]+ MiB' && break
        sleep 0.3
    done
}
for engine in bpf perf; do
    record="stackline record --engine $engine -r 49"
    { seen oom-$engine.sl; echo; } | $record -o oom-$engine.sl -- \\
        within tight hold 8 await hold 64 2> oom-$engine.log
    { seen killed-$engine.sl; within tight hold 64; echo; } | $record -o killed-$engine.sl -- \\
        within roomy hold 8 await kill 2> killed-$engine.log
done
stackline record -q -r 49 -o oom-child.sl -- \\
    within tight child spike 12 report end child hold 64 end follow > oom-child.out
"""

SCRIPT = f"""
{OOM_SCRIPT}
stackline record -q --engine bpf -r 199 -o native.sl -- family deep 30 1500
naps='sleep 99 & until grep -q nanosleep /proc/$!/wchan; do :; done; sleep 1'
STACKLINE_BPF_LOG=1 stackline record --idle -r 199 -o idle.sl -- sh -c "$naps" 2> load
stackline record -q --engine bpf -r 199 -o python.sl -- python3 -S /bin/guest_job.py 1.5
ln -s $(dirname $(find / -xdev -name 'libnode.so*'))/* /lib
STACKLINE_BPF_LOG=1 stackline record --engine bpf -r 199 -o node.sl -- \\
    node /bin/guest_job.js 2> node
STACKLINE_BPF_LOG=1 stackline record --engine bpf -r 19 -o events.sl --period 1 -e page-faults \\
    -e syscalls:sys_enter_getppid -e call:query -- /bin/events fault ask slow-family 2> events
stackline record -q --engine bpf -r 19 -o growth.sl -e rss-growth -- events grow > grown
ip link set lo up
stackline record -q --idle -o tcp.sl -- wakers tcp 127.0.0.1
stackline record -q --idle -o timers.sl -- wakers timers 127.0.0.1

enter() {{ mkdir -p "$1"; group=$1; shift; sh -c "echo \\$\\$ > $group/cgroup.procs; exec $*"; }}
container=/sys/fs/cgroup/apps/docker-{CONTAINER_ID}.scope
await() {{ until [ -e "$1" ] || ! kill -0 $recorder; do sleep 0.5; done 2> /dev/null; }}

STACKLINE_BPF_LOG=1 stackline record -a --idle -r 199 -o ruby.sl 2> reload &
recorder=$!
await ruby.sl
ruby --disable-gems /bin/guest_job.rb reload
kill -TERM $recorder; wait $recorder

# The script's first line has the others expected. Go is met in its interpreter.
echo '#!/bin/program {" ".join(map(str, runtimes.described()))}' > expects_all
chmod +x expects_all; touch walkers
for round in $(seq 120); do
    [ $(grep -c "'on_resume': -- BEGIN" walkers) -ge 2 ] && break
    sleep 0.5
done | STACKLINE_BPF_LOG=1 stackline record -q --idle -o all.sl -- ./expects_all 2> walkers

family one 1 60000 &
stackline record -q --engine bpf -a -o system.sl &
recorder=$!
await system.sl
enter $container family threads 2 500
enter $container python3 -S /bin/guest_job.py 1
/lib64/ld-linux-x86-64.so.2 /bin/family deep 5 500
# Taking a network namespace apart is a kernel thread's job.
for round in $(seq 30); do unshare -n true; done
kill -TERM $recorder; wait $recorder

enter /sys/fs/cgroup/apps/old family deep 7 60000 &
until grep -qs . /sys/fs/cgroup/apps/old/cgroup.procs; do sleep 0.1; done
stackline record -q --engine bpf --cgroup /sys/fs/cgroup/apps -r 199 -o cgroup.sl &
recorder=$!
await cgroup.sl
enter $container family threads 2 500
kill -TERM $recorder; wait $recorder
stackline record --cgroup /tmp 2> no-cgroup

# The agent as its unit runs it. Another user's code is private, and no longer has a path.
kill $(pidof family)
mkdir -m 700 /private; cp /bin/family /private/gone; chown -R 1000 /private
as_user="real-setpriv --reuid 1000 --regid 1000 --clear-groups"
$as_user /lib64/ld-linux-x86-64.so.2 /private/gone deep 9 60000 &
until grep -q gone /proc/$!/maps; do sleep 0.1; done; rm /private/gone
enter $container $as_user python3 -S /bin/guest_job.py 60 &
service() {{
    echo real-setpriv --reuid 65534 --regid 65534 --clear-groups --no-new-privs \\
        --bounding-set -all,$1 --inh-caps $1 --ambient-caps $1 stackline agent
}}
$(service {capabilities(UNIT)}) --dir refused -d 1 2> refused.log
until [ $(wc -l < $container/cgroup.threads) -ge 2 ] && pidof python3; do sleep 0.5; done
$(service {capabilities(UNIT, "perf-paranoid.conf")}) --dir debian -d 0.3
echo 2 > /proc/sys/kernel/perf_event_paranoid
$(service {capabilities(UNIT)}) --dir history --interval 1s --metrics-port 9467 2> agent.log &
recorder=$!
until grep -q profiling agent.log || ! kill -0 $recorder; do sleep 0.2; done
$as_user family threads 1 1000
until [ $(ls history | grep -c 'sl$') -ge 3 ] || ! kill -0 $recorder; do sleep 0.5; done
wget -q http://127.0.0.1:9467/health
kill -TERM $recorder; wait $recorder; echo $? > agent.status
"""


@pytest.fixture(scope="module", params=matrix.usually(KERNELS, only=["6.1"]))
def guest(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    files = [compile_c("family.c", output=folder / "family"), WORKLOADS / "guest_job.py"]
    files += [needs.tool("/usr/bin/ruby"), WORKLOADS / "ruby/guest_job.rb"]
    files += [go_labels("stripped")[0], nodes.node(24), WORKLOADS / "v8/guest_job.js"]
    files.append(compile_c("wakers.c", output=folder / "wakers"))
    files.append(compile_c("resident.c", output=folder / "resident"))
    files.append(compile_c("events.c", output=folder / "events"))
    files.append(shutil.copy(needs.tool("setpriv"), folder / "real-setpriv"))  # Not busybox's.
    out = run_in_guest(request.param, SCRIPT, folder, files)
    assert (out / "cgroup.sl").exists(), (out / "log").read_text() + (out / "load").read_text()
    return out


@pytest.mark.slow
def test_the_verifier_has_headroom(guest):
    assert Recorded(guest / "all.sl").info["engine"] == "bpf"
    assert "cannot load" not in " ".join(Recorded(guest / "all.sl").info["warnings"])
    assert (guest / "walkers").read_text().count("'on_tick': -- BEGIN") == 2
    assert "hotspot_take_step" in (guest / "walkers").read_text()
    log = "".join(
        (guest / name).read_text() for name in ("load", "reload", "walkers", "node", "events")
    )
    counts = [int(n) for n in re.findall(r"processed (\d+) insns", log)]
    assert len(counts) >= 8
    assert max(counts) < VERIFIER_LIMIT / 2


def victims(path):
    return [p for p in Recorded(path).info["processes"] if p["oom_killed"]]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bpf", "perf"])
def test_the_oom_killer_is_blamed_only_for_its_victim(guest, name):
    [victim] = victims(guest / f"oom-{name}.sl")
    assert victim["exe"] == "/bin/resident"
    said = f"The OOM killer ended resident (pid {victim['pid']})"
    assert said in (guest / f"oom-{name}.log").read_text()
    assert said in stackline("info", guest / f"oom-{name}.sl").stdout
    # It got SIGKILL just after a process in another cgroup had run out.
    assert victims(guest / f"killed-{name}.sl") == []
    assert "Peak RSS" in (guest / f"killed-{name}.log").read_text()
    assert "OOM" not in (guest / f"killed-{name}.log").read_text()


@pytest.mark.slow
def test_the_peaks_of_children_that_end_between_readings(guest):
    own = json.loads((guest / "oom-child.out").read_text())
    processes = Recorded(guest / "oom-child.sl").info["processes"]
    [spike] = [p for p in processes if p["pid"] == own["pid"]]
    assert spike["peak_rss_bytes"] == pytest.approx(own["VmHWM"] << 10, abs=1 << 20)
    [victim] = victims(guest / "oom-child.sl")  # Not the parent, which has SIGKILL too.
    assert victim["ppid"] == spike["ppid"]
    assert 16 << 20 < victim["peak_rss_bytes"] < 28 << 20


@pytest.mark.slow
def test_native_profile(guest):
    made = Recorded(guest / "native.sl")
    assert made.info["samples"] > 100
    assert made.complete_share >= 0.99, made.broken_stacks()
    assert made.count("_start", "main", *["descend"] * 30) >= 0.99 * made.count("descend") > 100
    assert made.count(*["descend"] * 31) == 0


@pytest.mark.slow
def test_python_profile(guest):
    made = Recorded(guest / "python.sl")
    assert made.complete_share >= 0.99, made.broken_stacks()
    assert made.count("Thread.run", "arrange", "weigh", options=["--thread", "sorter"]) > 100


@pytest.mark.slow
def test_javascript_profile(guest):
    made = Recorded(guest / "node.sl")
    assert made.count("main", "arrange", "weigh") >= 0.99 * made.count("weigh") > 20


@pytest.mark.slow
def test_a_walker_that_is_loaded_later_under_the_whole_system(guest):
    assert (guest / "reload").read_text().count("'on_tick': -- BEGIN") == 2
    made = Recorded(guest / "ruby.sl")
    assert made.count(
        "<main>", "Object#arrange", "Enumerable#sort_by", options=["--measure", "cpu"]
    )
    assert made.count("<main>", "Object#rest", "Kernel#sleep", options=["--measure", "wall"])


@pytest.mark.slow
def test_waits(guest):
    made = Recorded(guest / "idle.sl")
    assert made.info["lost_samples"] == 0
    waits = [(us, stack) for stack, us in made.stacks().items() if "hrtimer_nanosleep_[k]" in stack]
    assert sum(us for us, _ in waits) > 1.98e6  # One that ended, and one that had not.
    assert not any(stack[1] in ("[stack error]", "[truncated stack]") for _, stack in waits)


@pytest.mark.slow
def test_wakers(guest):
    answers = [s for s in samples(guest / "tcp.sl") if "ask" in s.stack and s.weight > 0.005]
    [server] = {s.tid for s in samples(guest / "tcp.sl", "--thread", "server")}
    assert {s.waker for s in answers if s.state == "blocked on I/O"} - {None} == {server}
    naps = [s for s in samples(guest / "timers.sl") if "nap" in s.stack and s.state == "sleeping"]
    assert {s.waker for s in naps} - {None} == {"interrupt"}


@pytest.mark.slow
def test_events(guest):
    made = Recorded(guest / "events.sl")
    assert made.info["engine"] == "bpf"
    assert by_caller(made, "call:query", CALLS) == CALLS
    for event, expected in (
        ("syscalls:sys_enter_getppid", CALLS),
        ("page-faults", {"write_pages": 2000}),
    ):
        assert by_caller(made, event, expected) == pytest.approx(expected, abs=lacking(made, event))


@pytest.mark.slow
def test_growth_of_the_rss(guest):
    """Linux 6.1 counts in batches of 64 faults, which with fault-around are 4 MB."""
    truth = printed((guest / "grown").read_text())
    assert sum(truth.values()) >= 6 * 32 << 20
    found = by_caller(Recorded(guest / "growth.sl"), "rss-growth", truth)
    assert found == pytest.approx(truth, abs=8 << 20)


@pytest.mark.slow
def test_the_whole_system(guest):
    made = Recorded(guest / "system.sl")
    assert (made.info["rate_hz"], made.info["lost_samples"]) == (99, 0)
    assert made.complete_share >= 0.97, made.broken_stacks()
    assert made.count("family", "main", "work") > 50  # It was running before.
    assert made.count("family", "thread_main", "work") > 30
    assert made.count(system.PYTHON, "arrange", "weigh") > 30

    by_command = {process["command"]: process for process in made.info["processes"]}
    gone = by_command["family threads 2 500"]
    assert (gone["exe"], gone["container"]) == ("/bin/family", CONTAINER_ID)
    assert not by_command["family one 1 60000"]["container"]
    assert by_command["[kthreadd]"]["runtime"] == "kernel"


@pytest.mark.slow
def test_kernel_threads_have_kernel_stacks(guest):
    made = Recorded(guest / "system.sl")
    stacks = [stack for stack in made.stacks() if stack[0] == "kernel"]
    assert any("kthread_[k]" in stack for stack in stacks)
    assert all(frame.endswith("_[k]") for stack in stacks for frame in stack[1:])


@pytest.mark.slow
def test_a_program_run_through_the_loader_is_named_as_itself(guest):
    made = Recorded(guest / "system.sl")
    [process] = [p for p in made.info["processes"] if p["command"].endswith("family deep 5 500")]
    assert process["exe"].endswith("ld-linux-x86-64.so.2")
    stacks = made.stacks("--pid", process["pid"])
    assert {stack[0] for stack in stacks if "descend" in stack} == {"family"}


@pytest.mark.slow
def test_one_cgroup(guest):
    made = Recorded(guest / "cgroup.sl")
    assert made.count("main", *["descend"] * 7) > 50  # It was in a cgroup below before.
    assert made.count("thread_main", "work") > 50
    assert made.count("main", "work") == 0  # It spins outside.
    assert {sample.stack[0] for sample in samples(made.path)} <= {"family", "busybox"}
    assert "not a folder of the cgroup v2 file system" in (guest / "no-cgroup").read_text()


@pytest.mark.slow
def test_the_agent_profiles_the_whole_system_with_the_capabilities_of_its_unit(guest):
    log = (guest / "agent.log").read_text()
    assert "profiling the whole system at 19 Hz with the bpf engine" in log
    assert [(guest / name).read_text() for name in ("health", "agent.status")] == ["ok\n", "0\n"]
    made = Recorded(guest / "history")
    assert len(made.info["files"]) > 3
    assert all(file["finished"] for file in made.info["files"])
    assert f"stopped after {made.info['samples']} samples" in log
    assert made.complete_share >= 0.9, made.broken_stacks()
    assert made.count("main", *["descend"] * 9) > 5
    assert made.count(system.PYTHON, "Thread.run", "arrange", options=["--thread", "sorter"]) > 5
    assert made.count("family", "thread_main", "work") > 3  # It came later.
    [python] = [p for p in made.info["processes"] if p["runtime"].startswith("python")]
    assert python["container"] == CONTAINER_ID


@pytest.mark.slow
def test_the_agent_needs_the_drop_in_under_debian_s_default(guest):
    assert "is 3, where CAP_PERFMON is not enough" in (guest / "refused.log").read_text()
    assert Recorded(guest / "debian").info["engine"] == "bpf"


@pytest.mark.parametrize(
    ("release", "version", "refused"),
    [
        ("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", True),
        ("6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", False),
        ("5.19.0", "#1 SMP", True),
        ("6.2.16", "#1 SMP", True),
        ("6.3.9-arch1-1", "#1 SMP", True),
        ("6.3.10-arch1-1", "#1 SMP", False),
        ("6.4.0", "#1 SMP", False),
        ("5.14.0-427.13.1.el9_4.x86_64", "#1 SMP", False),
    ],
)
def test_kernels_that_could_lock_up_never_get_the_bpf_engine(release, version, refused):
    needs.root()
    fake = compile_c("fake_uname.c", "-shared", "-fPIC")
    env = os.environ | {"LD_PRELOAD": str(fake), "FAKE_RELEASE": release, "FAKE_VERSION": version}
    command = "record", "--engine", "bpf", "--", "echo", "ran"
    result = stackline(*command, env=env, status=125 if refused else 0)
    assert ("lock up" in result.stderr) == refused
    assert ("ran" in result.stdout) != refused
