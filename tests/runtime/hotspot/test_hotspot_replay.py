"""Parked threads, beyond what the suite of all runtimes checks."""

import contextlib
import subprocess

import pytest
from support import dumps, jvms, needs, replay
from support.jvms import LONG_NAME, SCENES, TIERS

pytestmark = pytest.mark.slow


def has_in_order(names, *wanted):
    rest = iter(names)
    return all(name in rest for name in wanted)


def by_thread(stacks):
    return {stack.thread: of_one for of_one in stacks.values() for stack in of_one}


@pytest.fixture(scope="module")
def parked(tmp_path_factory):
    needs.root()
    with contextlib.chdir(tmp_path_factory.mktemp("parked")):
        command = jvms.scenes(17, [*SCENES, "too_deep"], *TIERS["c2"])
        return by_thread(replay.walk(*command)[0])


@pytest.mark.parametrize("tier", TIERS)
def test_a_live_dump_tells_what_is_inlined(tier):
    with dumps.running(*jvms.scenes(25, SCENES, *TIERS[tier])) as process:
        dumps.settle(process)
        for dump in dumps.dump, dumps.dump_without_perf:
            threads = dumps.by_name(dump(process, "--frames", "all"))
            for thread, backtrace in process.truth.items():
                assert replay.frames_of(threads[thread], "java") == jvms.as_ours(backtrace)
            frames = {frame["name"]: frame for frame in threads["plain"]["frames"]}
            assert frames["Scenes.inner"]["inlined"] == (tier != "interpreter")
            assert not frames["Scenes.probe"]["inlined"]
            assert frames["java.lang.Thread.run"]["filename"] == "java/lang/Thread.java"


def test_native_code_stands_between_java_and_its_callback(parked):
    [stack] = parked["jni"]
    order = "Scenes.throughC", "Java_Scenes_throughC", "call_back", "Scenes.outer"
    assert has_in_order(stack.names, *order, "jdk.internal.misc.Unsafe.park", "Parker::park")
    [stack] = parked["initialiser"]
    order = (
        "Scenes.playOnce",
        "InstanceKlass::call_class_initializer",
        "Scenes$Initialised.<clinit>",
    )
    assert has_in_order(stack.names, *order)


def test_plumbing_is_hidden(parked):
    [stack] = parked["handle"]
    assert stack.names[stack.names.index("Scenes.play") :][:2] == ["Scenes.play", "Scenes.outer"]
    assert not [name for name in stack.names if name.startswith(("JavaCalls", "call_stub"))]


def test_a_stack_that_is_too_deep_keeps_its_inner_frames(parked):
    for stack in parked["too_deep"]:
        assert stack.names[0] == "[truncated stack]"
        assert stack.names.count("Scenes.descend") >= 1024
        assert "Scenes.probe" in stack.names
        assert not stack.is_whole


@pytest.mark.parametrize(
    ("version", "flag"),
    [
        (8, "-XX:-UseCompressedOops"),
        (21, "-XX:-UseCompressedClassPointers"),
        (23, "-XX:-UseCompressedClassPointers"),
        (25, "-XX:+UseCompactObjectHeaders"),
        (25, "-XX:+UseShenandoahGC"),
        (25, "-XX:+PreserveFramePointer"),
    ],
)
def test_other_layouts_of_objects_and_frames(version, flag):
    command = jvms.scenes(version, ["names"], flag, "-Xlog:disable" if version > 8 else "-server")
    with dumps.running(*command, stderr=subprocess.DEVNULL) as process:
        thread = dumps.by_name(dumps.dump(process, "--frames", "all"))[LONG_NAME]
    assert replay.frames_of(thread, "java") == jvms.as_ours(process.truth[LONG_NAME])
