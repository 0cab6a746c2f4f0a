"""Parked threads, for what the shared suite does not look at."""

import pytest
from support import dumps, needs, replay, rubies, system
from support.runtimes.ruby import Ruby, inside_scene

pytestmark = pytest.mark.slow


def test_plumbing_is_hidden_and_a_stack_that_is_too_deep_keeps_its_inner_frames():
    needs.root()
    found, _ = replay.walk(*Ruby().command(rubies.NEWEST, "park", "names", "blocks", "too_deep"))
    stacks = {stack.thread: of_one for of_one in found.values() for stack in of_one}
    [names], [blocks] = stacks["names"], stacks["blocks"]
    assert inside_scene(names)[:4] == ["Odd#café", "Odd#кириллица", "Odd#𠀀", "Odd#[]="]
    assert not [name for name in blocks.names if name.startswith(("vm_", "rb_vm", "rb_yield"))]
    for stack in stacks["too_deep"]:
        *descents, _, leaf = (name for name, _ in stack.lines("ruby"))
        assert (set(descents), leaf) == ({"Object#descend"}, "Kernel#sleep")
        assert len(descents) >= 1024
        assert "[truncated stack]" in stack.names
        assert not stack.is_whole


def test_a_dump_has_rubys_own_files():
    scenes = "classes", "evaluated", "long5"
    with dumps.running(*Ruby().command(rubies.NEWEST, "park", *scenes)) as process:
        dumps.settle(process)
        threads = dumps.by_name(dumps.dump(process))
    for scene, truth in process.truth.items():
        file = None
        frames = (frame for frame in reversed(threads[scene]["frames"]) if frame["kind"] == "ruby")
        assert [file := frame["filename"] or file for frame in frames] == [at[2] for at in truth]


def test_ruby_and_python_call_each_other():
    needs.root()
    stacks, truth = replay.walk(
        *rubies.command("with_python.rb", system.LIBPYTHON, version=rubies.DEBIAN)
    )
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
