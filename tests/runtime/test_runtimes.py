"""What every runtime must do. Each is described in tests/support/runtimes; `-k ruby` picks one."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support import agents, dumps, engines, matrix, needs, otlp, programs, replay, runtimes
from support.cli import samples, stackline, stackline_json
from support.record import Recorded, function_of, record, running
from support.replay import LIFETIME_S

pytestmark = pytest.mark.slow

ALL = runtimes.described()
DEPTH = 30
on_each_runtime = pytest.mark.parametrize("runtime", ALL, ids=str)
on_each_version = pytest.mark.parametrize(
    ("runtime", "version"),
    [
        matrix.cell(each, version, is_usual=version in (each.versions[0], each.newest))
        for each in ALL
        for version in each.versions
    ],
    ids=str,
)


def has_in_order(names, wanted):
    rest = iter(names)
    return all(name in rest for name in wanted)


def stacks_while_parked(process, is_thorough):
    """{way of reading: [{Stack} of one thread]}. The last way ends the process."""

    def in_dump(threads):
        return [{replay.stack_in_dump(thread)} for thread in threads]

    dumps.settle(process)
    ways = {"dump": in_dump(dumps.dump(process, "--frames", "all"))}
    if is_thorough:
        ways["dump without perf"] = in_dump(dumps.dump_without_perf(process, "--frames", "all"))
        options = "--engine", "ptrace", "--idle", "-d", 0.3, "-o", "idle.sl"
        stackline("record", *options, "-p", dumps.settle(process))
        waits = samples("idle.sl", "--measure", "wall", "--frames", "all", "--root", "none")
        ways["ptrace"] = [{replay.stack_in_sample(wait)} for wait in waits if wait.stack]
    ways["bpf"] = list(replay.walk_in_kernel(process, "all").values())
    core = dumps.any_core(process)
    ways["core"] = in_dump(dumps.dump_core(core, "--frames", "all"))
    core.unlink()
    return ways


def stacks_with(runtime, backtrace, threads):
    """Those of the threads that have it every time."""

    def agrees(stack):
        return (lines := stack.lines(runtime.kind)) and runtime.agrees(lines, backtrace)

    return [stack for stacks in threads if all(map(agrees, stacks)) for stack in stacks]


@pytest.mark.parametrize(
    ("runtime", "version"),
    [
        matrix.cell(each, version, is_usual=version in (*each.versions, *each.parked_variants[-2:]))
        for each in ALL
        for version in (*each.versions, *each.parked_variants)
    ],
    ids=str,
)
def test_frames_and_lines_are_the_runtimes_own(runtime, version):
    needs.root()
    found = {}
    wanted = runtime.scenes_of(version)
    for scenes in [wanted] if runtime.has_threads else [[scene] for scene in wanted]:
        with dumps.running(*runtime.command(version, "park", *scenes)) as process:
            ways = stacks_while_parked(process, version == runtime.newest)
        backtraces = runtime.backtraces(process.truth, scenes)
        assert set(backtraces) == set(scenes)
        for way, threads in ways.items():
            every = [stack for stacks in threads for stack in stacks]
            if runtime.all_threads_are_whole and way in ("bpf", "core"):
                assert [stack.names for stack in every if not stack.is_whole] == []
            seen = "\n".join({str(stack.lines(runtime.kind)[-30:]) for stack in every})
            for scene, backtrace in backtraces.items():
                ours = stacks_with(runtime, backtrace, threads)
                assert ours, f"{scene}, by {way}: {backtrace[-30:]} is not among\n{seen}"
                for stack in ours:
                    assert stack.is_whole, (scene, way, stack.names[:30])
                    if scene == "callback":
                        assert has_in_order(stack.names, runtime.callback_order), (way, stack.names)
                found[scene] = ours[0]
    if "deep" in found or version == runtime.newest:
        assert len(found["deep"].lines(runtime.kind)) >= 1024
    if runtime.callback_order:
        kinds = {frame.name: frame.kind for frame in found["callback"].frames}
        first, *between, last = (kinds[name] for name in runtime.callback_order)
        assert first == last == runtime.kind
        assert "native" in between
    runtime.check_parked(version, found)
    titles = [process["runtime"] for process in Recorded("parked.sl").info["processes"]]
    assert any(re.fullmatch(runtime.title(version), title or "") for title in titles), titles


def check_churn(runtime, version, rate, wanted, **options):
    """A name that outlives its code shows as a number that comes back, or that stays too long."""

    def read(path):
        return samples(path, "--frames", "managed", "--root", "none")

    def made_in(found):
        distinct = {s.stack: s for s in found}
        numbers = {stack: runtime.generations(s) for stack, s in distinct.items()}
        return [(numbers[s.stack], s) for s in found if numbers[s.stack]]

    def has_enough(run):
        if run.info["samples"] < wanted:
            return False
        made = made_in(read(run.path))
        return len(made) >= wanted and len({min(numbers) for numbers, _ in made}) >= 20

    command = runtime.command(version, "churn", str(LIFETIME_S))
    run = replay.sampled("-r", rate, "--", *command, until=has_enough, terminate=True, **options)
    found = read(run.path)
    distinct = {(s.thread, s.status, *s.frames): s for s in found}
    assert not {label for s in distinct.values() for label in s.stack if "\\x" in label}
    for stack in map(replay.stack_in_sample, distinct.values()):
        fault = stack.lines(runtime.kind) and runtime.fault(stack)
        assert not fault, f"{fault}: {stack}"
    latest, whole = 0, 0
    for numbers, sample in sorted(made_in(found), key=lambda made: made[1].time):
        assert len(numbers) == 1, f"generations are mixed: {sample.stack}"
        assert min(numbers) >= latest, f"after {latest} comes {sample.stack}"
        latest = min(numbers)
        whole += sample.status == "complete"
    assert whole, run.broken_stacks()


@on_each_version
def test_no_stack_is_impossible_while_code_is_made_and_freed(runtime, version):
    check_churn(runtime, version, 9999, 10_000 if version == runtime.newest else 3000)


@pytest.mark.parametrize(("runtime", "way"), [(r, w) for r in ALL for w in r.engines], ids=str)
def test_no_stack_is_impossible_without_the_kernels_walk(runtime, way):
    with engines.using(way):
        check_churn(runtime, runtime.newest, 999, 300)


@pytest.mark.full
@on_each_runtime
def test_no_name_is_wrong_when_the_recorder_is_late(runtime):
    check_churn(runtime, runtime.newest, 1999, 1000, stalls=60)


def levels_in(stack):
    return sum(bool(re.search(r"(?i)level\d+(/\d)?$", function_of(frame))) for frame in stack)


def is_spinning(run):
    return any(levels_in(stack) >= DEPTH - 5 for stack in run.stacks("--frames", "managed"))


@on_each_runtime
def test_its_walker_gives_the_verifier_little_work(runtime):
    """The start waits for that, or else the samples do."""
    spin = runtime.command(runtime.newest, "spin", str(DEPTH), "0.3")
    log = record(*spin, env=os.environ | {"STACKLINE_BPF_LOG": "1"}).stderr
    assert max(map(int, re.findall(r"processed (\d+) insns", log))) < 150_000


@on_each_runtime
def test_one_that_starts_later_shows_its_language_in_reports_and_exports(runtime):
    spin = runtime.command(runtime.newest, "spin", str(DEPTH), str(LIFETIME_S))
    command = "sh", "-c", '"$@"; true', "sh", *spin
    run = replay.sampled("--", *command, until=is_spinning, terminate=True)
    rows = stackline_json("report", run.path, "--limit", 0)["rows"]
    assert {row["kind"] for row in rows if levels_in([row["function"]])} == {runtime.kind}
    stackline("export", run.path, "-o", "run.otlp")
    exported = otlp.samples(otlp.decode(Path("run.otlp").read_bytes()))
    assert runtime.otlp_type in {frame.type for each in exported for frame in each.frames}


@on_each_runtime
def test_the_agent_top_dump_and_doctor_know_it(runtime):
    needs.root()

    def intervals_with_it():
        finished = sorted(Path("history").rglob("*ms.sl"))
        return sum(is_spinning(Recorded(path)) for path in finished)

    with running(*runtime.command(runtime.newest, "spin", str(DEPTH), str(LIFETIME_S))) as process:
        options = "-p", process.pid, "--dir", "history", "--interval", "1s", "-r", 999
        with agents.agent(*options) as agent:
            while intervals_with_it() < 2:
                assert process.poll() is None
                agent.await_intervals(1)
            assert agent.stop() == 0

        def top_has_it():
            table = stackline("top", "-d", 0.5, "-o", "top.sl", "-p", process.pid).stdout
            stacks = Recorded("top.sl").stacks("--frames", "managed", "--root", "none")
            return any(
                f"{function_of(s[-1])} " in table.replace("\n", " ")
                for s in stacks
                if levels_in(s) >= DEPTH - 5
            )

        def dump_has_it():
            stacks = (dumps.names(thread, runtime.kind) for thread in dumps.dump(process))
            return any(levels_in(stack) >= DEPTH - 5 for stack in stacks)

        dumps.eventually(top_has_it)
        dumps.eventually(dump_has_it)
        title = stackline_json("doctor", "-p", process.pid)["process"]["runtime"]
        assert re.fullmatch(runtime.title(runtime.newest), title)


@on_each_runtime
def test_an_unknown_version_is_refused_by_name(runtime):
    command, reason = runtime.unknown_version("spin", str(DEPTH), str(LIFETIME_S))

    def is_refused(run):
        return reason in " ".join(run.info["warnings"]) and run.info["samples"] > 200

    run = replay.sampled("--", *command, until=is_refused, terminate=True)
    assert reason in " ".join(run.stderr.split())
    kinds = {row["kind"] for row in stackline_json("report", run.path, "--limit", 0)["rows"]}
    assert "native" in kinds
    assert runtime.kind not in kinds

    with running(*command, stdout=subprocess.DEVNULL) as process:

        def dump_says_why():
            result = stackline("dump", "-p", process.pid)
            return reason in " ".join((result.stdout + result.stderr).split())

        dumps.eventually(dump_says_why)


@pytest.mark.parametrize("runtime", [each for each in ALL if each.program_order], ids=str)
def test_a_real_program_is_whole_and_named(runtime):
    """A run that ends while the recorder is kept off the CPU loses its last names at once, and
    further runs make up for that. A fault goes on throughout."""

    def is_named(run):
        frames = [f for sample in samples(run.path, "--frames", "all") for f in sample.frames]
        unnamed = sum(frame.label.startswith(("[jit code]", "[lost symbol]")) for frame in frames)
        return unnamed <= 0.005 * sum(frame.kind == runtime.kind for frame in frames)

    def has_enough(run):
        is_whole = run.count(*runtime.program_order) and replay.is_nearly_complete(run, 2000)
        return is_whole and is_named(run)

    run = replay.sampled("--", *programs.repeated(*runtime.program()), until=has_enough)
    assert is_named(run)
