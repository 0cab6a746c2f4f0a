"""asyncio's tasks in real recordings, against what asyncio itself says of them."""

import itertools
import json
import subprocess

import pytest
from support import pythons
from support.asyncio_runs import (
    HAZARDS,
    SCENES,
    SERVER,
    VERSIONS,
    python_for,
    rounds_of,
    samples_of,
    suspended_of,
)
from support.cli import stackline_json
from support.record import record, recording, running
from support.replay import LIFETIME_S, sampled
from support.scheduling import stolen_seconds

pytestmark = pytest.mark.slow

SETUPS = [
    *((version, "c") for version in [*VERSIONS, "3.12.0", "3.13.0", "3.14.0"]),
    # From 3.14 asyncio itself cannot run tasks of both kinds together.
    *((version, "python") for version in ("debian", "3.12", "3.13t")),
    *((version, "no_module") for version in ("3.11", "3.14t", "3.15")),
    *((version, "uvloop") for version in ("debian", "3.13", "3.14")),
]


def rows_of(path, *options):
    rows = stackline_json("report", path, "--by", "task", *options)["rows"]
    return {row["function"]: row for row in rows}


def expected_chains(tasks):
    """Each task that waits for no other, with the frames of its ancestors under its own."""
    by_function = {task["chain"][0][0]: task for task in tasks}
    busy_line = SCENES.read_text().split("\n").index("async def in_group():") + 1

    def whole(task):
        chain = tuple(map(tuple, task["chain"]))
        if task["parent"] == "in_group":
            return (("in_group", busy_line), *chain)
        return whole(by_function[task["parent"]]) + chain if task["parent"] else chain

    parents = {task["parent"] for task in tasks} - {"in_group"}
    return {name: whole(task) for name, task in by_function.items() if name not in parents}


def spinners(path):
    found = (sample for sample in samples_of(path, "cpu") if sample.status == "complete")
    return {(name, s.task) for s in found for name in s.names if name.startswith("spin_")}


def expected_spinners(version):
    eager = {("spin_eager", "eager")} if pythons.minor(version) >= 12 else set()
    return {("spin_none", ""), ("spin_worker", "worker"), *eager}


def record_until(is_enough, *command, engine="bpf"):
    line = "--idle", "--engine", engine, "--", *command
    return sampled(*line, until=lambda run: is_enough(run.path), terminate=True)


def is_parked(sample):
    """Once the first task is in its long sleep, no task moves again."""
    return sample.task == "main" and "sleep" in sample.names and "__sleep0" not in sample.names


def rounds_after(path, is_sign=is_parked):
    """The round that shows the sign may have begun before it, and the last may meet the exit."""
    rounds = itertools.dropwhile(lambda found: not any(map(is_sign, found)), rounds_of(path))
    return list(rounds)[1:-1]


def check_parked_scene(run):
    expected = expected_chains(json.loads(run.stdout))
    assert len(expected) == 14
    for samples in rounds_after(run.path):
        found = {sample.task: sample for sample in samples}
        assert len(found) == len(samples)
        assert found.pop("in_thread").thread == "other"
        assert found.pop("main").names[:2] == ("main", "sleep")
        assert {name: sample.chain for name, sample in found.items()} == expected
        assert {(s.thread, s.suspended) for s in found.values()} == {("MainThread", 1)}


@pytest.mark.parametrize(("version", "mode"), SETUPS)
def test_tasks_are_as_asyncio_sees_them(version, mode):
    run = record_until(rounds_after, python_for(version, mode), SCENES, mode, LIFETIME_S)
    check_parked_scene(run)
    assert spinners(run.path) == expected_spinners(version)


def test_the_ptrace_engine_has_tasks_too():
    command = pythons.python("3.13"), SCENES, "c", LIFETIME_S
    check_parked_scene(record_until(rounds_after, *command, engine="ptrace"))
    expected = expected_spinners("3.13")
    run = record_until(lambda path: spinners(path) >= expected, *command, "spin", engine="ptrace")
    assert spinners(run.path) == expected


@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
def test_a_task_that_waits_throughout_has_the_time_since_the_attach(engine):
    with running(pythons.python("3.12"), SCENES, "c", LIFETIME_S, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        line = "--idle", "--engine", engine, "-p", target.pid
        sampled(*line, until=lambda run: len(rounds_of(run.path)) >= 20)
    times = [sample.time for sample in suspended_of("test.sl")]
    total_s = rows_of("test.sl")["of_task"]["total_s"]
    assert times[-1] - times[0] - 0.001 < total_s < times[-1] + 0.001


def test_without_idle_tasks_have_their_cpu_time():
    run = record(pythons.python("3.11"), SCENES, "c", 0.2)
    assert not suspended_of(run.path)
    rows = rows_of(run.path)
    assert next(iter(rows)) == "spin_worker"
    assert rows["worker"]["total_s"] >= rows["spin_worker"]["self_s"] > 0.03
    assert "spin_none" not in rows


@pytest.mark.parametrize(
    ("version", "mode"), [("debian", "c"), ("3.13", "uvloop"), ("3.14t", "c"), ("3.15", "c")]
)
def test_the_slow_await_tops_a_server_with_400_clients(version, mode):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = python_for(version, mode), SERVER, "serve", mode, 60
    stolen_before_s = stolen_seconds()
    with recording("--idle", "--", *command, **pipes) as recorder:
        port = recorder.stdout.readline().strip()
        clients = [pythons.python("debian"), SERVER, "clients", port, "400", "3"]
        subprocess.run(clients, check=True, timeout=60)
        spent = json.loads(recorder.communicate("\n", timeout=60)[0])
    stolen_s = stolen_seconds() - stolen_before_s

    # A round that comes later than a request lasts gives all that time to wherever the tasks are.
    rounds = rounds_of("test.sl")
    times = [
        0,
        *(found[0].time for found in rounds),
        stackline_json("info", "test.sl")["duration_s"],
    ]
    unseen_s = 400 * sum(max(b - a - 0.2, 0) for a, b in itertools.pairwise(times))
    rows = rows_of("test.sl")
    slow = rows["slow_query"]
    assert max(row["self_s"] for row in rows.values()) <= slow["self_s"] + unseen_s
    assert abs(slow["self_s"] - spent["slow_query"]) < 0.25 * spent["slow_query"] + unseen_s
    assert rows["handle"]["total_s"] > 0.95 * slow["total_s"] - unseen_s
    assert rows.get("[stack error]", {"self_s": 0})["self_s"] < 0.01 * slow["self_s"] + unseen_s

    # CPU sampling keeps its rate, and the tasks' time is not the thread's.
    cpu = stackline_json("report", "test.sl", "--by", "thread", "--measure", "cpu")
    assert cpu["lost_samples"] == 0
    assert 0.75 * spent["cpu"] < cpu["total_s"] < 1.25 * spent["cpu"] + stolen_s
    wall = stackline_json("report", "test.sl", "--by", "thread", "--measure", "wall")
    assert wall["rows"][0]["total_s"] < 1.02 * stackline_json("info", "test.sl")["duration_s"]


def hazard(version, scene, is_enough=rounds_after, mode="c"):
    return record_until(is_enough, python_for(version, mode), HAZARDS, scene, LIFETIME_S, mode)


def parked_tasks(path):
    """{chain: tasks}, which every round must agree on."""
    first, *others = ({s.names: s.suspended for s in found} for found in rounds_after(path))
    assert all(other == first for other in others)
    return first


@pytest.mark.parametrize("version", ["debian", "3.14"])
def test_tasks_that_await_each_other_are_each_shown_once(version):
    found = parked_tasks(hazard(version, "circles").path)
    assert (found[("awaits",) * 3], found["awaits",]) == (1, 51)
    assert found["bystander", "sleep"] == 1
    assert max(map(len, found)) == 3


@pytest.mark.parametrize("version", ["debian", "3.13", "3.15"])
def test_cycles_and_freed_objects_are_counted_and_not_shown(version):
    found = parked_tasks(hazard(version, "corrupt").path)
    assert found == {(): 40, ("bystander", "sleep"): 1, ("main", "corrupt", "sleep"): 1}
    assert stackline_json("report", "test.sl", "--by", "task")["error_stacks"] > 0


def test_a_list_of_tasks_with_a_cycle_is_read_as_far_as_it_goes():
    run = hazard("3.14", "broken_list")
    assert parked_tasks(run.path)["victim", "bystander", "sleep"] == 8
    assert any("list of asyncio tasks was broken" in note for note in run.info["warnings"])


@pytest.mark.parametrize("version", ["debian", "3.14"])
def test_an_unknown_layout_gives_a_note_and_no_tasks(version):
    def has_the_note(run):
        return any("unknown layout" in note for note in run.info["warnings"])

    command = pythons.python(version), HAZARDS, "other_layout", LIFETIME_S
    with running(*command, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        assert has_the_note(sampled("--idle", "-p", target.pid, until=has_the_note))
    assert not any(sample.task for sample in samples_of("test.sl", "wall"))


@pytest.mark.parametrize(("version", "mode"), [("debian", "c"), ("3.14", "uvloop")])
def test_no_impossible_chain_comes_of_reused_memory(version, mode):
    may_await = {
        "main": {"churn"},
        "churn": {"alternate", "spawn"},
        "alternate": {"via_left", "via_right"},
        "spawn": {"spawn_left", "spawn_right"},
        **{f"{way}_{side}": {side} for way in ("via", "spawn") for side in ("left", "right")},
        **{name: {"sleep"} for name in ("left", "right", "bystander")},
        "sleep": {"__sleep0"},
    }
    source = HAZARDS.read_text().split("\n")

    def has_seen_enough(path):
        rounds = rounds_of(path)
        seen = {name for found in rounds for sample in found for name in sample.names}
        return len(rounds) >= 100 and seen >= {"via_left", "via_right", "spawn_left", "spawn_right"}

    for sample in suspended_of(hazard(version, "churn", has_seen_enough, mode).path):
        for (name, line), (awaited, _) in itertools.pairwise(sample.chain):
            assert awaited in may_await[name], sample.chain
            assert name in ("main", "sleep") or awaited in source[line - 1], sample.chain


@pytest.mark.parametrize("version", ["3.12", "3.14"])
def test_10000_tasks_are_all_found_while_others_come_and_go(version):
    def is_crowd(sample):
        return sample.names[:2] == ("victim", "bystander")

    def has_started(sample):
        is_full = is_crowd(sample) and sample.suspended == 10_000
        return is_full or sample.names[:3] == ("main", "crowd", "brief")

    run = hazard(version, "crowd", lambda path: rounds_after(path, has_started))
    for found in rounds_after(run.path, has_started):
        assert [sample.suspended for sample in found if is_crowd(sample)] == [10_000]
    assert run.info["lost_samples"] == 0


@pytest.mark.parametrize("version", ["debian", "3.12", "3.14"])
def test_the_child_of_a_fork_has_none_of_its_parents_tasks(version):
    run = hazard(version, "fork", lambda path: len(rounds_after(path)) >= 20)
    assert int(run.stdout) in {process["pid"] for process in run.info["processes"]}
    of_child = [sample for sample in samples_of(run.path, "task") if sample.pid == int(run.stdout)]
    assert not [s.names for s in of_child if s.suspended or "BaseProcess.run" in s.names]
