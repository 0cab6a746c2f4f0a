"""What 2.7, 3.4 and 3.5 keep otherwise than later Pythons: dicts, strings, locks and the GIL."""

import pytest
from support import dumps, pythons, replay
from support.cli import samples
from support.record import WORKLOADS

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("version", pythons.OLD)]


def scene(version, name):
    return pythons.python(version), WORKLOADS / "python/old_scenes.py", name


def test_a_dump_has_thread_names_variables_and_owners(version):
    with dumps.running(*scene(version, "locks_and_values")) as process:
        dumps.settle(process)
        live = dumps.dump(process, "-l")
        from_core = dumps.dump_core(dumps.any_core(process), "-l")
    assert dumps.user_part(from_core) == dumps.user_part(live)

    threads = dumps.by_name(live)
    idle = {f"idle {number}" for number in range(1, 40, 2)}
    assert set(threads) == {"MainThread", "ab", "ba", "joined", "joiner", *idle}
    assert dumps.waits(live) == {
        "ab": ("rlock", "ba"),
        "ba": ("rlock", "ab"),
        "joined": ("rlock", "joiner"),
        "joiner": ("join", "joined"),
    }
    assert threads["ab"]["waits_for"]["address"] == process.truth["b"]
    assert dumps.deadlocks(live) == {frozenset(["ab", "ba"]), frozenset(["joined", "joiner"])}

    [frame] = (f for f in threads["MainThread"]["frames"] if f["name"] == "hold_values")
    truth = process.truth["values"]
    assert len(truth) >= 12
    shown = [(each["name"], each["repr"]) for each in frame["locals"] if each["name"] in truth]
    assert sorted(shown) == sorted(truth.items())
    arguments = {each["name"] for each in frame["locals"] if each["arg"]}
    assert arguments == {"then", "captured", "others", "named"}


def test_a_deadlock_through_the_gil(version):
    with dumps.running(*scene(version, "gil_deadlock")) as process:
        threads = dumps.eventually(lambda: dumps.deadlocks(found := dumps.dump(process)) and found)
    assert dumps.waits(threads) == {
        "MainThread": ("mutex", "owner"),
        "owner": ("gil", "MainThread"),
    }


def test_a_recording_has_the_collector_and_the_waits_for_the_gil(version):
    def read(path, _):
        found = samples(path, "--measure", "wall", "--root", "none")
        return {(s.state, s.gil, replay.stack_in_sample(s)) for s in found}

    def has_all(seen):
        states = {(stack.thread, state, gil) for state, gil, stack in seen}
        return (
            ("spinner", "blocked on a lock", "awaited by this thread") in states
            and ("spinner", "running", "held by this thread") in states
            and any(stack.is_whole and "Garbage.__del__" in stack.names for _, _, stack in seen)
        )

    seen = replay.sampled("--idle", "--", *scene(version, "busy"), read=read, until=has_all)
    for _, _, stack in seen:
        if stack.is_whole and "Garbage.__del__" in stack.names:
            names = stack.names[stack.names.index("Thread.run") :]
            assert names[1] == "litter"
            assert "[garbage collection]" in names[: names.index("Garbage.__del__")]
