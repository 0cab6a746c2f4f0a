"""Whole recordings of Ruby on each engine. What is asserted holds wherever the samples fall."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from support import dumps, engines, otlp, replay, rubies
from support.cli import samples, stackline, stackline_json
from support.record import Recorded, running

pytestmark = pytest.mark.slow

COLLECTOR = "[garbage collection]"
SCENES = ["classes", "names", "blocks", "callback", "evaluated", "enumerator", "deep_in_c"]
on_each_engine = pytest.mark.engines("ptrace", "auto", "seccomp", "pause")


class Run(Recorded):
    def __init__(self, path, result, *options):
        super().__init__(path, result)
        self.samples = [replay.stack_in_sample(sample) for sample in samples(path, *options)]

    def under(self, name):
        return [stack for stack in self.samples if name in stack.names]


def sampled(script, *arguments, until):
    return replay.sampled("--", *rubies.command(script, *arguments), read=Run, until=until)


def whole_in(stacks):
    return [stack for stack in stacks if stack.is_whole]


@on_each_engine
def test_no_stack_is_impossible():
    def has_met_all(run):
        names = {name for stack in whole_in(run.samples) for name in stack.names}
        return len(run.samples) > 500 and names >= {"Cart#<=>", "Fiber.yield", "Kernel#raise"}

    run = sampled("calls.rb", "run", until=has_met_all)
    in_fiber = [stack for stack in run.under("Cart#leaf") if "<main>" not in stack.names]
    for stack in [*run.under("Object#turn"), *run.under("Fiber.yield"), *in_fiber]:
        assert rubies.is_possible(stack.lines("ruby")), stack


@on_each_engine
def test_stacks_are_rubys_own():
    def places(run):
        stacks = whole_in(run.under("Object#spin"))
        return {tuple(rubies.as_backtrace(stack.lines("ruby"))[:-2]) for stack in stacks}

    run = sampled("scenes.rb", "spin", *SCENES, until=lambda run: len(places(run)) >= len(SCENES))
    assert places(run) == {tuple((n, at) for n, _, at in stack) for stack in json.loads(run.stdout)}
    if engines.current != "seccomp":
        for stack in whole_in(run.under("Object#spin")):
            assert ("qsort_r" in stack.names) == ("Fiddle::Function#call" in stack.names)


@pytest.mark.engines("ptrace")
def test_code_at_a_reused_address_has_its_own_name():
    def has_enough(run):
        made = {name for stack in run.samples for name in stack.names if "#inner" in name}
        return len(made) > 300 and whole_in(run.under(COLLECTOR)) and run.under("GC.compact")

    run = sampled("churn.rb", until=has_enough)
    for stack in run.stacks("--frames", "managed"):
        made = " ".join(frame for frame in stack if "(made" in frame)
        assert len(set(re.findall(r"(?i)(?:made|outer|inner)(\d+)", made))) <= 1, stack
    for stack in whole_in(run.under(COLLECTOR)):
        assert stack.names.count(COLLECTOR) == 1
        assert not any(
            frame.kind == "ruby" for frame in stack.frames[stack.names.index(COLLECTOR) :]
        )


@on_each_engine
def test_threads_that_waited_before_the_recording_have_their_stacks():
    engines.need_rights()
    command = rubies.command("scenes.rb", "park", *SCENES)
    with running(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        truth = json.loads(process.stdout.readline())
        stackline("record", "--idle", "-d", 0.3, "-o", "idle.sl", "-p", dumps.settle(process))
    run = Run("idle.sl", None, "--measure", "wall")
    for scene in SCENES:
        [lines] = {tuple(s.lines("ruby")) for s in run.samples if s.thread == scene} - {()}
        assert rubies.as_backtrace(lines) == [(name, line) for name, _, line in truth[scene]]


@on_each_engine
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

    seen = replay.sampled(*options, "--", *rubies.command("relay.rb"), read=jobs, until=has_shared)
    assert {(job, name) for _, job, name in seen} == set(names.items())


def test_a_ruby_that_starts_later_is_walked():
    def read(path, result):
        return Run(path, result, "--measure", "wall")

    def has_both(run):
        return whole_in(run.under("Object#spin")) and whole_in(run.under("Thread#join"))

    command = "sh", "-c", '"$@"; true', "sh", *rubies.command("scenes.rb", "spin", "classes")
    run = replay.sampled("--idle", "--", *command, read=read, until=has_both)
    assert all("Shop::Cart#total" in stack.names for stack in whole_in(run.under("Object#spin")))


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


def test_an_unknown_version_has_native_frames_and_says_why():
    library = Path("/usr/lib/x86_64-linux-gnu/libruby-3.1.so.3.1")
    Path(library.name).write_bytes(library.read_bytes().replace(b"3.1.2\0", b"3.1.9\0"))
    env = os.environ | {"LD_LIBRARY_PATH": str(Path.cwd())}
    why = "stackline knows Ruby 3.1.2 on x86_64, and not 3.1.9"

    command = rubies.command("calls.rb", "run")
    run = replay.sampled("--", *command, env=env, read=Run, until=lambda r: r.count("rb_vm_exec"))
    assert not any(stack.lines("ruby") for stack in run.samples)
    assert why in " ".join(run.stderr.split())

    with dumps.running(*rubies.command("scenes.rb", "park", "classes"), env=env) as process:
        result = stackline("dump", "-p", dumps.settle(process))
    assert "rb_vm_exec" in result.stdout
    assert "scenes.rb" not in result.stdout.partition("\n")[2]
    assert why in " ".join((result.stdout + result.stderr).split())


def test_reports_and_exports_show_the_language():
    run = sampled("scenes.rb", "spin", "classes", until=lambda run: run.under("Object#spin"))
    assert [process["runtime"] for process in run.info["processes"]] == ["ruby 3.1.2"]
    rows = stackline_json("report", run.path, "--limit", 0)["rows"]
    assert {row["kind"] for row in rows if row["function"] == "Shop::Cart#total"} == {"ruby"}
    stacks = run.stacks("--frames", "managed")
    assert any(re.search(r";Shop::Cart#total \(scenes\.rb:\d+\);", ";".join(s)) for s in stacks)

    stackline("export", run.path, "-o", "run.otlp")
    exported = otlp.samples(otlp.decode(Path("run.otlp").read_bytes()))
    assert {frame.type for each in exported for frame in each.frames} >= {"ruby", "native"}
