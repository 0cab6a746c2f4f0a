"""Parked threads, in the kernel's walk, in a dump and in a core, against Ruby's own backtraces."""

import contextlib
import subprocess
import sys

import pytest
from support import dumps, needs, replay, rubies
from support.cli import ROOT

pytestmark = pytest.mark.slow

SCENES = ["classes", "names", "matched", "blocks", "callback", "rescued", "evaluated", "fiber"]
SCENES += ["enumerator", "deep", "deep_in_c", *(f"long{at}" for at in (0, 4, 5, 6, 50, 51, 399))]


class Parked:
    def __init__(self):
        stacks, self.truth = replay.walk(*rubies.command("scenes.rb", "park", *SCENES, "too_deep"))
        self.stacks = {stack.thread: of_one for of_one in stacks.values() for stack in of_one}

    def names(self, scene, kind=None):
        """Those inside the scene's own block."""
        [stack] = self.stacks[scene]
        names = [frame.name for frame in stack.frames if kind in (None, frame.kind)]
        return names[names.index("block in Object#start") + 2 :]


@pytest.fixture(scope="module")
def parked(tmp_path_factory):
    needs.root()
    with contextlib.chdir(tmp_path_factory.mktemp("parked")):
        return Parked()


def has_in_order(names, *wanted):
    rest = iter(names)
    return all(name in rest for name in wanted)


@pytest.mark.parametrize("scene", SCENES)
def test_frames_and_lines_are_rubys_own(parked, scene):
    [stack] = parked.stacks[scene]
    assert rubies.as_backtrace(stack.lines("ruby")) == [(n, at) for n, _, at in parked.truth[scene]]
    assert stack.is_whole


def test_a_name_has_the_class_that_owns_the_method(parked):
    assert parked.names("classes", "ruby") == [
        *("Shop.visit", "Shop::Cart.open"),
        "total",  # Its module has no name.
        *("Shop::Cart#total", "Shop::Priced#price", "Object#probe", "Kernel#sleep"),
    ]
    assert parked.names("matched", "ruby")[:3] == [
        *("Matcher#match", "Array#each", "block in Matcher#match")
    ]
    assert has_in_order(parked.names("names"), "Odd#кириллица", "Odd#𠀀", "Odd#[]=", "Odd#+")


def test_plumbing_is_hidden(parked):
    assert parked.names("names")[:4] == ["Odd#café", "Odd#кириллица", "Odd#𠀀", "Odd#[]="]
    assert not [name for name in parked.names("blocks") if name.startswith(("rb_vm", "rb_yield"))]


def test_c_stands_between_ruby_and_its_callback(parked):
    order = "Fiddle::Function#call", "ffi_call", "qsort_r", "Fiddle::Closure::BlockCaller#call"
    assert has_in_order(parked.names("callback"), *order, "Object#probe")


def test_a_stack_that_is_too_deep_keeps_its_inner_frames(parked):
    for stack in parked.stacks["too_deep"]:
        *descents, _, leaf = (name for name, _ in stack.lines("ruby"))
        assert (set(descents), leaf) == ({"Object#descend"}, "Kernel#sleep")
        assert len(descents) >= 1024
        assert "[truncated stack]" in stack.names
        assert not stack.is_whole


def test_a_live_dump_has_rubys_own_files():
    with dumps.running(*rubies.command("scenes.rb", "park", *SCENES)) as process:
        dumps.settle(process)
        for threads in dumps.dump(process), dumps.dump_without_perf(process):
            for scene, truth in process.truth.items():
                frames = reversed(dumps.by_name(threads)[scene]["frames"])
                file, line, ours = None, 0, []
                for frame in (frame for frame in frames if frame["kind"] == "ruby"):
                    file, line = frame["filename"] or file, frame["line"] or line
                    ours.append([rubies.bare(frame["name"]), file, line])
                assert ours == truth


def test_ruby_and_python_call_each_other():
    needs.root()
    stacks, truth = replay.walk(*rubies.command("with_python.rb", "libpython3.11.so.1.0"))
    [[stack]] = ({stack._replace(thread="") for stack in of_one} for of_one in stacks.values())
    managed = [frame for frame in stack.frames if frame.kind != "native"]
    assert [(frame.kind, frame.name) for frame in managed] == [
        *(("ruby", "<main>"), ("ruby", "Object#outer"), ("ruby", "Fiddle::Function#call")),
        *(("python", "<module>"), ("python", "between")),
        *(("ruby", "Fiddle::Closure::BlockCaller#call"), ("ruby", "block in <main>")),
        *(("ruby", "Object#inner"), ("ruby", "Fiddle::Function#call")),
        *(("python", "<module>"), ("python", "innermost")),
    ]
    assert rubies.as_backtrace(stack.lines("ruby"))[:-1] == [tuple(frame) for frame in truth]
    assert stack.is_whole


def test_the_offsets_are_those_of_the_installed_headers():
    folder = ROOT / "src/runtime/ruby"
    command = [sys.executable, folder / "offsets.py", needs.tool("/usr/bin/ruby")]
    assert subprocess.check_output(command, text=True) == (folder / "offsets_table.c").read_text()
