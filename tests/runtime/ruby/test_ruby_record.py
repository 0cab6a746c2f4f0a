"""What Ruby has beyond the shared suite. What is asserted holds wherever the samples fall."""

import re

import pytest
from support import replay, rubies
from support.cli import samples
from support.record import Recorded

pytestmark = pytest.mark.slow

COLLECTOR = "[garbage collection]"


class Run(Recorded):
    def __init__(self, path, result, *options):
        super().__init__(path, result)
        self.samples = [replay.stack_in_sample(sample) for sample in samples(path, *options)]

    def under(self, name):
        return [stack for stack in self.samples if name in stack.names]


def sampled(script, *arguments, version=rubies.NEWEST, **options):
    command = rubies.command(script, *arguments, version=version)
    return replay.sampled("--", *command, read=Run, **options)


def whole_in(stacks):
    return [stack for stack in stacks if stack.is_whole]


@pytest.mark.engines("ptrace")
def test_no_stack_is_impossible_under_yjit():
    version = f"{rubies.NEWEST}-yjit"

    def has_met_all(run):
        names = {name for stack in whole_in(run.samples) for name in stack.names}
        return len(run.samples) > 500 and names >= {"Cart#<=>", "Fiber.yield", "Kernel#raise"}

    run = sampled("calls.rb", "run", version=version, until=has_met_all)
    # Amid a switch of fibers a stack is marked, has no Ruby frames, and so hides nothing.
    shown = run.under("[compiled code]")
    assert not [stack for stack in shown if stack.is_whole or stack.lines("ruby")]
    assert run.count("rb_vm_exec", "[compiled code]", options=["--frames", "all"])
    in_fiber = [stack for stack in run.under("Cart#leaf") if "<main>" not in stack.names]
    for stack in [*run.under("Object#turn"), *run.under("Fiber.yield"), *in_fiber]:
        assert rubies.is_possible(stack.lines("ruby"), version), stack
    for stack in whole_in(run.under("Object#turn")):
        assert "__libc_start_main" in stack.names


@pytest.mark.engines("ptrace")
@pytest.mark.parametrize("version", [rubies.DEBIAN, rubies.NEWEST])
def test_each_ractor_has_its_own_stack_and_only_one_collects(version):
    """From 3.3 on their threads share kernel threads."""

    def has_all(run):
        wanted = [f"Object#job{job}" for job in range(3)] + [COLLECTOR, "GC.compact"]
        return len(run.samples) > 500 and all(whole_in(run.under(name)) for name in wanted)

    run = sampled("ractors.rb", version=version, until=has_all)
    for stack in whole_in(run.samples):
        jobs = set(re.findall(r"Object#(?:job|step)(\d)", " ".join(stack.names)))
        assert len(jobs) <= 1, stack
        assert not jobs or stack.thread == f"worker {min(jobs)}", stack
    for stack in whole_in(run.under(COLLECTOR)):
        assert stack.names.count(COLLECTOR) == 1
        assert "Object#step0" not in stack.names  # It allocates nothing.
        inside = stack.frames[stack.names.index(COLLECTOR) :]
        assert not any(frame.kind == "ruby" for frame in inside)
        if version != rubies.DEBIAN:
            assert "rb_gc_obj_free" not in stack.names[: -len(inside)]


@pytest.mark.engines("ptrace", "pause")
@pytest.mark.parametrize("options", [[], ["--idle"]], ids=["cpu", "idle"])
def test_threads_that_share_a_kernel_thread_have_their_own_names(options):
    names = {"short": "short", "nameless": "ruby"}
    names |= {job: f"a name that is too long for the kernel: {job}" for job in ("left", "right")}

    def jobs(path, _):
        found = samples(path, "--measure", "wall" if options else "cpu")
        stacks = {(sample.tid, replay.stack_in_sample(sample)) for sample in found}
        return {
            (tid, job, stack.thread)
            for tid, stack in stacks
            for job in names
            if f"Object#{job}" in stack.names
        }

    def has_shared(seen):
        tids = [tid for tid, _ in {(tid, job) for tid, job, _ in seen}]
        return any(tids.count(tid) == len(names) for tid in tids)

    seen = replay.sampled(
        *options,
        "--",
        *rubies.command("relay.rb", version="3.2.2"),
        read=jobs,
        until=has_shared,
    )
    assert {(job, name) for _, job, name in seen} == set(names.items())


def test_a_forked_child_has_its_frames():
    """Also the outermost, whose label lies in a page of libruby that the child has not used."""
    script = "def in_child = IO.select([$stdin], nil, nil, 0)\n"
    script += "Process.wait fork { 10_000_000.times { exit! 0 if in_child } }"
    command = *rubies.command("")[:-1], "-e", script
    run = replay.sampled("--", *command, read=Run, until=lambda run: run.under("Object#in_child"))
    names = {tuple(name for name, _ in s.lines("ruby"))[:4] for s in run.under("Object#in_child")}
    assert names == {("<main>", "Kernel#fork", "block in <main>", "Integer#times")}


@pytest.mark.engines("bpf", only=True)
def test_a_forked_child_that_is_gone_has_its_names():
    def read(path, _):
        stacks = Run(path, None).under("Object#in_child")
        return [tuple(name for name, _ in stack.lines("ruby"))[:4] for stack in stacks]

    names = replay.sampled("--", *rubies.command("brief_children.rb"), read=read, until=bool)
    assert set(names) == {("<main>", "Kernel#fork", "block in <main>", "Object#in_child")}


@pytest.mark.engines("perf", only=True)
def test_the_perf_engine_has_native_frames_and_says_why():
    run = sampled("calls.rb", "run", until=lambda run: run.count("ruby_run_node", "rb_vm_exec"))
    assert not any(stack.lines("ruby") for stack in run.samples)
    assert "Ruby frames are left out" in " ".join(run.info["warnings"])
