"""Threads, children, namespaces and files that change: all seen, whole and rightly named."""

import os
import shutil
import subprocess
from pathlib import Path
from subprocess import PIPE

import pytest
from support import engines, needs
from support.cli import STACKLINE, samples
from support.record import Recorded, compile_c, function_of, record, recording, running, wait_for
from support.replay import sampled, watch
from support.scheduling import (
    collector_held,
    excusable_losses,
    less_excused,
    record_watched,
    state_of,
    take_precedence,
    watch_to_its_end,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return compile_c("family.c", output=tmp_path_factory.mktemp("family") / "family")


def assert_nothing_lost(made, complete=0.99):
    """A thread that is read from outside may end before its last three ticks have a stack."""
    allowed = 0 if engines.current == "bpf" else excusable_losses(made)
    if engines.current in ("ptrace", "pause"):
        allowed += 3 * sum(process["threads"] for process in made.info["processes"])
    assert made.info["lost_samples"] <= allowed
    assert made.info["lost_events"] == 0
    assert made.complete_share >= complete, made.broken_stacks()


def assert_sampled(made, least, *names, options=()):
    assert made.count(*names, options=options) > less_excused(made, least)


def assert_samples_follow_cpu_time(made):
    """The samples in work() against its own clocks, and all time against getrusage."""
    rate, lost, own = made.info["rate_hz"], made.info["lost_samples"], made.own
    # The others see neither all of the time in the kernel, nor a thread's last period.
    share = 0.97 if engines.current == "bpf" else 0.85
    least = share * own.cpu_s * rate - lost - own.noise(rate)
    assert max(least, 0) < made.count("work") < 1.02 * own.on_cpu_s * rate + own.noise(rate), own
    assert made.info["cpu_s"] > 0.95 * float(made.stdout) - own.noise(rate) / rate


@pytest.mark.parametrize("rate", [199, 999, 4999])
@pytest.mark.engines("perf", "ptrace", rate=[999])
def test_samples_follow_cpu_time(family, rate):
    made = record_watched(family, "threads", 2, 1500, options=["-r", rate])
    assert_nothing_lost(made)
    assert_samples_follow_cpu_time(made)


@pytest.mark.engines("pause", only=True)
@pytest.mark.alone
def test_samples_of_stopped_threads_follow_cpu_time(family):
    """A thread that waits for a CPU on its way to a stop holds up the other's samples."""
    made = record_watched(family, "threads", 2, 1500)
    assert_nothing_lost(made)
    assert_samples_follow_cpu_time(made)


def test_threads_that_live_less_than_one_period_are_sampled(family):
    made = record_watched(family, "pools", 1500, 0.4)
    assert_nothing_lost(made)
    assert_samples_follow_cpu_time(made)


@pytest.mark.engines("perf", "ptrace", only=True)
@pytest.mark.alone
def test_a_thousand_threads_leave_an_ordinary_user_too_little_cpu(family):
    """The recorder gets a thousandth of it. What it misses is counted."""
    made = record(family, "threads", 1000, 5)
    assert made.info["processes"][0]["threads"] == 1001
    assert made.complete_share >= 0.99, made.broken_stacks()
    assert made.info["samples"] + made.info["lost_samples"] > 3000


@pytest.mark.alone
def test_a_thousand_threads(family):
    made = record_watched(family, "threads", 1000, 5)
    assert_nothing_lost(made)
    assert_samples_follow_cpu_time(made)
    assert made.info["processes"][0]["threads"] == 1001
    assert made.count("thread_main", "work", options=["--thread", "worker"]) > 4000


@pytest.mark.parametrize(("count", "milliseconds"), [(500, 12), (2000, 3)])
@pytest.mark.engines("perf", "ptrace", count=[500])
def test_many_short_programs(family, count, milliseconds):
    """Without bpf, a recorder that gets no CPU while a program lives misses its command line. So a
    run in which it was held back that long, and lacks some, says nothing and is made anew."""
    child = f"{family} one 1 {milliseconds}"
    for _ in range(3):
        made = record_watched(family, "programs", count, milliseconds, preexec_fn=take_precedence)
        commands = [process["command"] for process in made.info["processes"]]
        missing = count - commands.count(child)
        if not 0 < missing * milliseconds <= excusable_losses(made):
            break
    assert_nothing_lost(made)
    assert_samples_follow_cpu_time(made)
    assert missing == 0
    assert made.count("family", "_start", "main", "work") >= 0.99 * made.count("work")


@pytest.mark.engines("perf", "ptrace")
def test_programs_that_end_before_the_collector_hears_of_them_keep_their_command_lines(family):
    """In a quarter of them, the kernel's copy of the stack ends before the arguments."""
    script = 'echo; read go; "$0" programs 30 30; read go; exit 0'
    with recording("--", "sh", "-c", script, family, stdin=PIPE, stdout=PIPE) as recorder:
        recorder.stdout.readline()
        with collector_held(recorder):
            print(file=recorder.stdin, flush=True)
            recorder.stdout.readline()
        recorder.communicate(timeout=100)
    commands = [process["command"] for process in Recorded("test.sl").info["processes"]]
    assert commands.count(f"{family} one 1 30") == 30


@pytest.mark.engines("perf", "ptrace", "pause")
def test_no_native_stack_is_impossible(engine):
    # At the higher rate, a perf ring would hold only 13 ms of stack copies.
    # Nor can a tracer that shares its CPU stop a thread that often.
    rate = 999 if engine in ("perf", "pause") else 4999
    with recording("-r", rate, "--", compile_c("chains.c"), stdin=PIPE) as recorder:
        path = Path("test.sl")
        assert watch(recorder, path, lambda: Recorded(path).info["samples"] >= 10_000)
        made = watch_to_its_end(recorder)
    assert_nothing_lost(made, complete=0.999)
    for stack in made.stacks("--frames", "all"):
        chain = [frame for frame in stack if frame.startswith("chain_")]
        assert len(set(chain)) <= 1 and len(chain) <= 30, stack
        assert not chain or stack[stack.index(chain[0]) - 1] == "main", stack


@pytest.mark.engines("perf", only=True)
def test_what_lies_beyond_the_copy_is_marked(family):
    made = record_watched(family, "deep", 1024, 300)
    cut = made.count("[truncated stack]", *["descend"] * 200)
    assert cut == made.info["truncated_stacks"] > less_excused(made, 200)
    assert "beyond the copy of the stack" in made.stderr


@pytest.mark.engines("ptrace")
def test_1024_frames_are_whole_and_far_more_are_marked(family):
    whole = record(family, "deep", 1024, 300)
    assert whole.info["truncated_stacks"] == 0
    assert whole.count("_start", "main", *["descend"] * 1024) > 0.9 * whole.info["samples"]

    cut = record(family, "deep", 2000, 300)
    assert cut.count("[truncated stack]", *["descend"] * 1024) == cut.info["truncated_stacks"]
    assert cut.info["truncated_stacks"] > 0.9 * cut.info["samples"]


def record_attached(*command, state="S"):
    """Attaches to a program that says "ready", once its first thread is in that state, and then
    closes its standard input."""
    with running(*command, stdin=PIPE, stdout=PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        wait_for(lambda: state_of(target.pid) == state)
        with recording("-p", target.pid) as recorder:
            target.stdin.close()
            made = watch_to_its_end(recorder)
        assert target.wait(60) == 0
    return made


@pytest.mark.engines("perf", "ptrace", "pause")
def test_attaching_finds_the_threads_and_children_that_are_there(family):
    made = record_attached(family, "server", 4, 200)
    assert_nothing_lost(made)
    assert len(made.info["processes"]) == 5
    for process in made.info["processes"]:
        assert (process["exe"], process["command"]) == (str(family), f"{family} server 4 200")
        assert_sampled(made, 160, "thread_main", "work", options=["--pid", process["pid"]])


@pytest.mark.engines("perf", "ptrace", "pause")
@pytest.mark.parametrize("attaches", [True, False], ids=["attached", "command"])
def test_a_process_whose_main_thread_has_exited(family, attaches):
    command = family, "leaderless", 1, 300
    made = record_attached(*command, state="Z") if attaches else record_watched(*command)
    assert_nothing_lost(made)
    assert_sampled(made, 240, "family", "outlive_main", "work")


@pytest.mark.engines("perf", "ptrace", "pause")
def test_an_exec_from_another_thread_than_the_first(family):
    made = record_watched(family, "thread-exec", 1, 300)
    assert_nothing_lost(made)
    assert_sampled(made, 200, "_start", "main", "work")


@pytest.mark.engines("perf", "ptrace", "pause")
def test_a_parent_that_only_starts_the_program(family):
    made = record_watched("sh", "-c", f"{family} one 1 100; exec {family} deep 3 100")
    by_command = {process["command"]: process for process in made.info["processes"]}
    child, same = by_command[f"{family} one 1 100"], by_command[f"{family} deep 3 100"]
    assert child["ppid"] == same["pid"]
    assert_sampled(made, 60, "family", "work")
    assert_sampled(made, 60, "family", "descend")


@pytest.mark.engines("perf", "ptrace")
def test_another_busy_process_is_left_out(family):
    with running(family, "deep", 3, 20000):
        made = record(family, "one", 1, 300)
    assert len(made.info["processes"]) == 1
    assert made.count("descend") == 0


def test_a_binary_that_is_only_in_a_mount_namespace(tmp_path):
    os.mkdir("apps")
    compile_c("family.c", "-DWORK=outside", output="apps/app")
    compile_c("family.c", "-DWORK=inside", output="hidden")
    script = "mount -t tmpfs none apps; mv hidden apps/app; apps/app programs 20 15"
    made = record(needs.tool("unshare"), "-m", "sh", "-ec", script)
    assert_nothing_lost(made)
    assert made.count("app", "main", "inside") > 200
    assert made.count("outside") == 0


def test_a_target_in_a_pid_namespace_has_both_ids(family):
    made = record(needs.tool("unshare"), "-pf", family, "threads", 1, 200)
    [process] = [p for p in made.info["processes"] if p["exe"] == str(family)]
    assert process["inner_pid"] == 1 != process["pid"]
    working = [sample for sample in samples(made.path) if "work" in sample.stack]
    assert len(working) > 120
    assert {(s.pid, s.inner_pid, s.inner_tid) for s in working} == {(process["pid"], 1, 2)}


def test_a_sample_at_the_end_of_an_exit_leaves_the_inner_id_as_it_was(family):
    made = record(needs.tool("unshare"), "-pf", family, "pools", 200, 0.4, options=["-r", 4999])
    inner_tids = {sample.inner_tid for sample in samples(made.path) if "work" in sample.stack}
    assert len(inner_tids) > 400
    assert inner_tids <= set(range(2, 802))


@pytest.mark.parametrize("deeper", [[], ["unshare", "-pf"]])
def test_the_profiler_in_a_pid_namespace(family, deeper):
    needs.root()
    inside = [STACKLINE, "record", "-o", "test.sl", "--", *deeper, family, "programs", "3", "100"]
    subprocess.run([needs.tool("unshare"), "-pf", "--mount-proc", *inside], check=True, timeout=60)
    made = Recorded("test.sl")
    assert_nothing_lost(made)
    children = [p for p in made.info["processes"] if p["command"].endswith("one 1 100")]
    assert len(children) == 3
    for child in children:
        assert child["pid"] < 10
        assert not deeper or child["inner_pid"] in (2, 3, 4)
        assert made.count("main", "work", options=["--pid", child["pid"]]) > 60


@pytest.mark.engines("perf", "ptrace", "pause")
def test_two_plugins_at_one_address_with_one_build_id():
    for name, size in (("first", 64), ("second", 512)):
        flags = f"-DNAME={name}", f"-DFRAME_BYTES={size}", "-Wl,--build-id=0x1234"
        compile_c("plugin.c", "-shared", "-fPIC", *flags, output=f"{name}.so")
    made = record_watched(compile_c("plugin.c"), 20, "./first.so", "./second.so")
    assert len(set(made.stdout.split())) == 1, "the plugins were meant to share an address"
    assert_sampled(made, 400, "main", "run_first", "run", "first")
    assert_sampled(made, 400, "main", "run_second", "run", "second")
    assert made.count("run_first", "second") == made.count("run_second", "first") == 0
    for stack in made.stacks("--root", "none"):
        if {"first", "second"} & set(stack) and stack[0] != "[stack error]":
            assert stack[[*map(function_of, stack)].index("run") - 2] == "main"


def test_a_binary_that_is_rewritten_in_place_between_runs():
    compile_c("family.c", "-DWORK=old_name", output="app")
    compile_c("family.c", "-DWORK=new_name", output="next")
    script = "./app one 1 100; cat; cat next > app; ./app one 1 300"
    made = sampled("--", "sh", "-c", script, until=lambda made: made.count("old_name") > 60)
    by_command = {process["command"]: process for process in made.info["processes"]}
    for name, milliseconds in ("old_name", 100), ("new_name", 300):
        options = ["--pid", by_command[f"./app one 1 {milliseconds}"]["pid"]]
        assert made.count(name) == made.count(name, options=options) > 0.7 * milliseconds


@pytest.mark.engines("perf", "ptrace")
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_binary_that_is_rewritten_at_once_lends_no_names_to_the_old_one(build_id):
    compile_c("family.c", "-DWORK=old_name", f"-Wl,--build-id={build_id}", output="app")
    compile_c("family.c", "-DWORK=newer_name", f"-Wl,--build-id={build_id}", output="next")
    os.chmod("app", 0o777)
    made = record_watched("sh", "-c", "./app one 1 100; cat next > app")
    assert made.count("newer_name") == 0
    kept = made.count("app", "old_name") + made.count("app", "[lost symbol]")
    assert kept > less_excused(made, 60)
    if made.count("app", "[lost symbol]"):
        assert made.info["lost_symbols"] > 0
        assert any("/app: it was " in warning for warning in made.info["warnings"])


def test_a_mapped_library_that_is_cut_does_not_end_the_recorder(family):
    shutil.copy(family, "app")
    made = record("sh", "-c", f"./app one 1 20; : > app; {family} deep 3 600")
    assert made.count("descend") > 400


@pytest.mark.engines("perf", "ptrace")
def test_names_outlive_the_binary(family):
    shutil.copy(family, "app")
    with recording("--", "./app", "server", 0, 200, stdin=PIPE, stdout=PIPE) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        os.unlink("app")
        made = watch_to_its_end(recorder)
    assert_sampled(made, 160, "app", "thread_main", "work")


def test_kernel_frames_lie_above_the_system_call():
    made = record("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=150")
    assert made.count("dd", "read", "do_syscall_64_[k]", "vfs_read_[k]") > made.info["samples"] / 2
    assert "coreutils.debug" not in made.stderr  # Debian's dd still has its link to that.


def test_a_set_uid_program_is_still_followed(family, tmp_path):
    """Root runs a program that is set-uid to another user, which costs it its perf events."""
    needs.root()
    shutil.copy(family, "app")
    os.chown("app", 65534, 65534)
    os.chmod("app", 0o4755)
    made = record("sh", "-c", "./app threads 2 200; true")
    assert made.count("app", "thread_main", "work") > 300


def test_set_uid_programs_that_have_ended_hold_no_descriptors(family):
    needs.root()
    shutil.copy(family, "app")
    os.chown("app", 65534, 65534)
    os.chmod("app", 0o4755)
    script = "for i in $(seq 40); do ./app one 1 10 >&2; ls -l /proc/$PPID/fd | grep -c perf_; done"
    counts = [int(count) for count in record("sh", "-c", script).stdout.split()]
    assert max(counts) <= 10 * os.cpu_count()


def test_stacks_stay_right_when_the_kernels_tables_fill_up():
    """Each new version of a library with 256 MB of code takes a thirtieth of the pool."""
    Path("padding.s").write_text('.section .padding, "ax", @nobits\n.skip 256 << 20\n')
    flags = "-DNAME=first", "-DFRAME_BYTES=64", "padding.s", "-z", "noexecstack"
    compile_c("plugin.c", "-shared", "-fPIC", *flags, output="large.so")
    script = "for turn in $(seq 40); do touch -d @$turn large.so; ./plugin 1 ./large.so; done"
    compile_c("plugin.c")
    made = record("sh", "-c", script)
    assert_nothing_lost(made)
    assert made.count("_start", "main", "run_first", "run", "first") > 0.9 * 40 * 50


@pytest.mark.slow
def test_a_tick_in_an_exec_does_not_walk_the_old_registers_over_the_new_program():
    made = record("bash", "-c", "for i in $(seq 600); do /bin/true; done", options=["-r", 9999])
    stacks = [s.stack for s in samples(made.path) if any("load_elf_binary" in f for f in s.stack)]
    assert len(stacks) > 50
    assert [stack for stack in stacks if "[lost symbol]" in stack] == []
