"""Parked threads on every CPython, in the kernel's walk and in a core, against sys._getframe()."""

import contextlib
import os

import pytest
from support import needs, pythons, replay
from support.record import WORKLOADS

pytestmark = pytest.mark.slow

SCENES = ["lines", "callback", "traced", "deep", "too_deep", "subinterpreter", "lent", "litter"]
COLLECTOR = "[garbage collection]"


class Parked:
    def __init__(self, version):
        self.version = version
        scenes = [name for name in SCENES if name != "lent" or pythons.minor(version) >= 10]
        command = pythons.python(version), WORKLOADS / "python_scenes.py", "park", *scenes
        self.stacks, self.truth = replay.walk(*command, env=os.environ | {"LC_ALL": "C.UTF-8"})

    def of_scene(self, wanted):
        return [s for tid, scene, _ in self.truth if scene == wanted for s in self.stacks[tid]]

    def having(self, name):
        return [stack for stacks in self.stacks.values() for stack in stacks if name in stack.names]


@pytest.fixture(scope="module", params=pythons.ALL)
def parked(request, tmp_path_factory):
    needs.root()
    with contextlib.chdir(tmp_path_factory.mktemp("parked")):
        return Parked(request.param)


def has_in_order(stack, *names):
    rest = iter(stack.names)
    return all(name in rest for name in names)


def test_frames_and_lines_are_the_interpreters_own(parked):
    def spelled(name):  # Before 3.11, the interpreter does not know the qualified name.
        return name if pythons.minor(parked.version) >= 11 else name.rpartition(".")[2]

    assert len(parked.truth) >= 24
    for tid, scene, callers in parked.truth:
        if scene != "too_deep":
            [stack] = parked.stacks[tid]
            *ours, (leaf, _) = [(spelled(name), line) for name, line in stack.lines("python")]
            assert (ours, leaf) == ([(name, line or 0) for name, line in callers], "spin")
            assert stack.is_whole
            assert stack.thread.startswith(f"{scene} nº ")


def test_names_are_qualified_and_decoded(parked):
    names = {name for stack in parked.of_scene("lines") for name in stack.names}
    assert names >= {"Outer.Inner.method.<locals>.nested", "Outer.Inner.value", "𠀀"}
    assert "BaseEventLoop.run_forever" in names


def test_plumbing_is_hidden(parked):
    [stack] = parked.having("café")
    names = stack.names[stack.names.index("play") :]
    assert names[:7] == ["play", "lines", "café", "кириллица", "𠀀", "probe", "spin"]


def test_c_stands_between_python_and_its_callback(parked):
    in_qsort, in_sorted = parked.of_scene("callback")
    assert has_in_order(in_qsort, "callback", "ffi_call", "qsort_r", "compare", "spin")
    if parked.version != "debian":
        assert has_in_order(in_sorted, "callback", "builtin_sorted", "spin")


def test_a_finalizer_runs_inside_the_collector(parked):
    [stack] = parked.having(COLLECTOR)
    assert has_in_order(stack, "litter", COLLECTOR, "Garbage.__del__")
    assert stack.names.count(COLLECTOR) == 1


def test_a_subinterpreter_runs_inside_its_caller(parked):
    def python_names(name):
        [stack] = parked.having(name)
        assert stack.is_whole
        return [name for name, _ in stack.lines("python")][2:]

    inside = ["<module>", "in_subinterpreter"]
    assert python_names("in_subinterpreter") == ["Thread.run", "subinterpreter", *inside]
    if pythons.minor(parked.version) >= 10:
        assert python_names("in_lent_state") == ["Thread.run", "<module>", "in_lent_state"]


def test_1024_frames_are_whole_and_more_are_truncated(parked):
    [whole] = parked.of_scene("deep")
    assert len(whole.lines("python")) == 1024
    for stack in parked.of_scene("too_deep"):
        *descents, leaf = [name for name, _ in stack.lines("python")]
        assert (set(descents), leaf) == ({"descend"}, "spin")
        assert len(descents) >= 1023
        assert "[truncated stack]" in stack.names
        assert not stack.is_whole
