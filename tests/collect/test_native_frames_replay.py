"""Threads parked at each instruction of awkward frames, against the calls that they made."""

import re

import pytest
from support import replay
from support.frame_builds import C_BUILDS, WORKLOADS, c_frames
from support.unwind import starts, symbols

pytestmark = pytest.mark.slow

SOURCE = "".join((WORKLOADS / name).read_text() for name in ("native_frames.c", "single_step.h"))
OWN = set(re.findall(r"^\w*FRAME .*?(\w+)\((?!\()", SOURCE, re.MULTILINE))
STEPPED = {"calls", "switch", "vdso", "lazy_binding", "vfork", "signal_return"}
IN_HANDLER = ["interrupt", "handler", "burn"]
CHAINS = {
    "recursion": ["recurse"] * 1000 + ["burn"],
    "large_frame": ["burn"],
    "signal": IN_HANDLER,
    "alternate_stack": IN_HANDLER,
    "noreturn": ["never_returns", "burn"],
}


class Program:
    """Names the program's own functions. All other frames are None: their names have aliases."""

    def __init__(self, build):
        self.is_stripped = build == "stripped"
        path = c_frames("plain" if self.is_stripped else build)
        self.base = starts(path)["__executable_start"]
        self.spans = {name: range(*span) for name, span in symbols(path).items() if name in OWN}

    def at(self, offset):
        return next((name for name, span in self.spans.items() if self.base + offset in span), None)

    def named(self, name):
        if unnamed := self.is_stripped and re.fullmatch(r"\[native_frames\+(\w+)\]", name):
            return self.at(int(unnamed[1], 16))
        return name if name in OWN else None


def check(names, scene, calls):
    own = [name for name in names if name]
    if scene in CHAINS:
        assert own == ["scene_thread", f"in_{scene}", *CHAINS[scene], "has_time", "park"]
    elif scene == "signal_return":
        assert own == [
            "scene_thread",
            "step_signal_return",
            *filter(None, calls),
            "on_trap",
            "park",
        ]
    else:
        trap = [None, "on_trap", "park"]
        assert names[names.index("scene_thread") + 1 : names.index("park") + 1] == calls + trap


@pytest.mark.parametrize("build", C_BUILDS)
def test_each_instruction_has_its_true_stack(build):
    stacks, (*parked, _) = replay.walk(c_frames(build), frames="all")
    program = Program(build)
    assert {thread["scene"] for thread in parked} == STEPPED | set(CHAINS)
    assert len(parked) > 200
    for thread in parked:
        calls = [program.at(offset) for offset in thread["offsets"]]
        for stack in stacks[thread["tid"]]:
            assert stack.is_whole, (thread, stack.names)
            check([program.named(name) for name in stack.names], thread["scene"], calls)
        assert len({stack.frames for stack in stacks[thread["tid"]]}) == 1
