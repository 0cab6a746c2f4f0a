"""asyncio's tasks in real recordings, against what asyncio itself says of them."""

import json
import subprocess
from collections import Counter

import pytest
from support import pythons
from support.asyncio_runs import (
    HAZARDS,
    SCENES,
    SERVER,
    VERSIONS,
    python_for,
    samples_of,
    suspended_of,
)
from support.cli import stackline_json
from support.record import record, recording, running

pytestmark = pytest.mark.slow

SETUPS = [
    *((version, "c") for version in [*VERSIONS, "3.12.0", "3.14.0"]),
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


def check_cpu_samples(path, version):
    found = Counter()
    for sample in samples_of(path, "cpu"):
        for name in sample.names:
            if name.startswith("spin_") and sample.status == "complete":
                found[name, sample.task] += 1
    expected = {("spin_none", ""), ("spin_worker", "worker")}
    assert set(found) == expected | (
        {("spin_eager", "eager")} if pythons.minor(version) >= 12 else set()
    )


@pytest.mark.parametrize(("version", "mode"), SETUPS)
def test_tasks_are_as_asyncio_sees_them(version, mode):
    run = record(python_for(version, mode), SCENES, mode, 0.8, options=["--idle"])
    check_cpu_samples(run.path, version)

    expected = expected_chains(json.loads(run.stdout))
    assert len(expected) == 14
    rounds = {}
    for sample in suspended_of(run.path):
        rounds.setdefault(sample.time, []).append(sample)
    # Rounds in which all is at rest. The two more are main and the task of the other thread.
    resting = [found for found in rounds.values() if len(found) == len(expected) + 2]
    assert resting, {sample.names for found in rounds.values() for sample in found}
    found = {sample.task: sample for sample in resting[len(resting) // 2]}
    assert found.pop("in_thread").thread == "other"
    assert found.pop("main").names[:2] == ("main", "sleep")
    assert {name: sample.chain for name, sample in found.items()} == expected
    assert {(sample.thread, sample.suspended) for sample in found.values()} == {("MainThread", 1)}


def test_the_ptrace_engine_has_tasks_too():
    run = record(pythons.python("3.13"), SCENES, "c", 0.8, options=["--idle", "--engine", "ptrace"])
    check_cpu_samples(run.path, "3.13")
    chains = {sample.chain for sample in suspended_of(run.path)}
    assert chains >= set(expected_chains(json.loads(run.stdout)).values())


@pytest.mark.parametrize("engine", ["bpf", "ptrace"])
def test_a_task_that_waits_throughout_has_the_time_since_the_attach(engine):
    with running(pythons.python("3.12"), SCENES, "c", 60, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with recording("--idle", "--engine", engine, "-d", "1.5", "-p", target.pid) as recorder:
            assert recorder.wait(60) == 0
    times = [sample.time for sample in suspended_of("test.sl")]
    total_s = rows_of("test.sl")["of_task"]["total_s"]
    assert times[-1] - times[0] - 0.001 < total_s < times[-1] + 0.001


def test_without_idle_tasks_have_their_cpu_time():
    run = record(pythons.python("debian"), SCENES, "c", 0.2)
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
    with recording("--idle", "--", *command, **pipes) as recorder:
        port = recorder.stdout.readline().strip()
        clients = [pythons.python("debian"), SERVER, "clients", port, "400", "3"]
        subprocess.run(clients, check=True, timeout=60)
        spent = json.loads(recorder.communicate("\n", timeout=60)[0])

    rows = rows_of("test.sl")
    assert next(iter(rows)) == "slow_query"
    assert rows["slow_query"]["self_s"] == pytest.approx(spent["slow_query"], rel=0.25)
    assert rows["handle"]["total_s"] > 0.95 * rows["slow_query"]["total_s"]
    assert rows.get("[stack error]", {"self_s": 0})["self_s"] < 0.01 * spent["slow_query"]

    # CPU sampling keeps its rate, and the tasks' time is not the thread's.
    cpu = stackline_json("report", "test.sl", "--by", "thread", "--measure", "cpu")
    assert cpu["lost_samples"] == 0
    assert cpu["total_s"] == pytest.approx(spent["cpu"], rel=0.25)
    wall = stackline_json("report", "test.sl", "--by", "thread", "--measure", "wall")
    assert wall["rows"][0]["total_s"] < 1.02 * stackline_json("info", "test.sl")["duration_s"]


def hazard(version, scene, seconds=0.6, mode="c"):
    return record(python_for(version, mode), HAZARDS, scene, seconds, mode, options=["--idle"])


def middle_round(path):
    samples = suspended_of(path)
    time = samples[len(samples) // 2].time
    return Counter({sample.names: sample.suspended for sample in samples if sample.time == time})


@pytest.mark.parametrize("version", ["debian", "3.14"])
def test_tasks_that_await_each_other_are_each_shown_once(version):
    found = middle_round(hazard(version, "circles").path)
    assert found[("awaits",) * 3] == 1
    assert found["bystander", "sleep"] == 1
    assert max(map(len, found)) == 3


@pytest.mark.parametrize("version", ["debian", "3.13", "3.15"])
def test_cycles_and_freed_objects_are_counted_and_not_shown(version):
    found = middle_round(hazard(version, "corrupt").path)
    assert found == {(): 40, ("bystander", "sleep"): 1, ("main", "corrupt", "sleep"): 1}
    assert stackline_json("report", "test.sl", "--by", "task")["error_stacks"] > 0


def test_a_list_of_tasks_with_a_cycle_is_read_as_far_as_it_goes():
    run = hazard("3.14", "broken_list")
    assert middle_round(run.path)["victim", "bystander", "sleep"] == 8
    assert any("list of asyncio tasks was broken" in note for note in run.info["warnings"])


@pytest.mark.parametrize("version", ["debian", "3.14"])
def test_an_unknown_layout_gives_a_note_and_no_tasks(version):
    command = pythons.python(version), HAZARDS, "other_layout", 60
    with running(*command, stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        with recording("--idle", "-d", "0.5", "-p", target.pid) as recorder:
            assert recorder.wait(60) == 0
    assert any("unknown layout" in note for note in stackline_json("info", "test.sl")["warnings"])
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
    seen = set()
    for sample in suspended_of(hazard(version, "churn", 3, mode).path):
        for (name, line), (awaited, _) in zip(sample.chain, sample.chain[1:], strict=False):
            assert awaited in may_await[name], sample.chain
            assert name in ("main", "sleep") or awaited in source[line - 1], sample.chain
            seen.add(awaited)
    assert seen >= {"via_left", "via_right", "spawn_left", "spawn_right"}


@pytest.mark.parametrize("version", ["3.12", "3.14"])
@pytest.mark.alone
def test_10000_tasks_are_all_found_while_others_come_and_go(version):
    run = hazard(version, "crowd", 3)
    counts = [s.suspended for s in suspended_of(run.path) if s.names[:2] == ("victim", "bystander")]
    # On a busy machine several looks pass while the tasks start, and the last may see the exit.
    started = counts[counts.index(10_000) :]
    assert set(started[:-1] or started) == {10_000}
    assert run.info["lost_samples"] == 0


@pytest.mark.parametrize("version", ["debian", "3.12", "3.14"])
def test_the_child_of_a_fork_has_none_of_its_parents_tasks(version):
    run = hazard(version, "fork")
    samples = samples_of(run.path, "task")
    assert any(sample.suspended for sample in samples)
    of_child = [sample for sample in samples if sample.pid == int(run.stdout)]
    assert not [s.names for s in of_child if s.suspended or "BaseProcess.run" in s.names]
