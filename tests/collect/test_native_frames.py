"""Wherever a tick falls in an awkward kind of native frame, its stack has the right callers.

test_native_frames_replay.py has the exact stack at each instruction.
"""

import re
from collections import Counter
from itertools import pairwise

import pytest
from support.cli import stackline
from support.frame_builds import GO_BUILDS, c_frames, go_frames
from support.record import in_order
from support.replay import LIFETIME_S, is_nearly_complete, sampled
from support.unwind import entry_point, starts

pytestmark = pytest.mark.slow

# Who calls whom in native_frames.c. Where a function is missing, libc or the kernel may call it.
CALLERS = {
    "burn": {"recurse", "in_large_frame", "handler", "never_returns"},
    "spin": {"burn", "aligned_frame", "switch_frame", "thread_main"},
    "aligned_frame": {"switch_frame"},
    "switch_frame": {"compare"},
    "recurse": {"recurse", "in_recursion"},
    "interrupt": {"in_signal", "in_alternate_stack"},
    "never_returns": {"in_noreturn"},
}


STUB = r"[@$]plt|^\[native_frames\+"
MARKS = "[stack error]", "[truncated stack]", "[unattributed: "


def user_stacks(recorded):
    stacks = Counter()
    for stack, count in recorded.stacks("--root", "none", "--frames", "all").items():
        stacks[tuple(frame for frame in stack if not frame.endswith("_[k]"))] += count
    del stacks[()]
    return stacks


def whole_stacks(recorded):
    return Counter({s: n for s, n in user_stacks(recorded).items() if not s[0].startswith(MARKS)})


def with_frame(stacks, pattern):
    return Counter({s: n for s, n in stacks.items() if any(re.search(pattern, f) for f in set(s))})


def run(*command, until):
    """Goes on until nearly all stacks are complete, and `until` is true of the recording."""
    line = "-r", 4000, "--", *command, LIFETIME_S * 1000
    return sampled(*line, until=lambda r: is_nearly_complete(r) and until(r), terminate=True)


def run_c(build, mode, *callees, until=bool):
    """The mode's function and its callees get 100 samples, and lead from main in every one."""
    leaf = callees[-1] if callees else f"in_{mode}"
    recorded = run(c_frames(build), mode, until=lambda r: r.count(leaf) >= 100 and until(r))
    for stack in user_stacks(recorded):
        for caller, callee in pairwise(stack):
            allowed = {"main"} if callee == f"in_{mode}" else CALLERS.get(callee, {caller})
            assert caller in allowed or caller in MARKS, stack
    start = entry_point(c_frames(build))
    stacks = whole_stacks(recorded)
    for stack in with_frame(stacks, "^main$"):
        # musl's _start is a symbol without a size.
        unnamed = re.fullmatch(r"\[native_frames\+(\w+)\]", stack[0])
        assert 0 <= int(unnamed[1], 16) - start < 32 if unnamed else stack[0] == "_start"
    if mode != "new_threads":
        chain = ["main", f"in_{mode}", *callees]
        assert [s for s in with_frame(stacks, f"^{leaf}$") if not in_order(s, chain)] == []
    return recorded, stacks


def vdso_samples(recorded, caller):
    """Those in the vDSO, below that function."""
    samples = stackline("export", recorded.path, "-f", "samples").stdout.split("\n\n")
    return sum("[vdso]" in sample and f"\t{caller}\t" in sample for sample in samples)


def assert_cut_where_the_copy_ends(build, mode, *callees):
    """The kernel copies at most 64 KB for the perf engine, and only of the stack that is in use."""
    line = "-r", 4000, "--", c_frames(build), mode, LIFETIME_S * 1000
    recorded = sampled(*line, until=lambda r: r.count(callees[-1]) >= 100, terminate=True)
    assert recorded.count("[truncated stack]", *callees) == recorded.count(callees[-1])


@pytest.mark.parametrize("build", ["plain", "static", "debug_frame", "no_tables", "musl"])
@pytest.mark.engines("perf", "ptrace", build=["plain", "static", "debug_frame", "musl"])
@pytest.mark.engines("pause", build=["plain"])
def test_short_calls_through_libc(build):
    run_c(build, "calls", "compare", "switch_frame")


@pytest.mark.engines("perf", "ptrace")
def test_recursion_a_thousand_deep():
    _, stacks = run_c("plain", "recursion", "burn")
    assert {stack.count("recurse") for stack in with_frame(stacks, "^burn$")} == {1000}


@pytest.mark.engines("perf", "ptrace")
def test_a_frame_of_64_kb(engine):
    if engine == "perf":
        assert_cut_where_the_copy_ends("plain", "large_frame", "in_large_frame", "burn")
    else:
        run_c("plain", "large_frame", "burn")


@pytest.mark.parametrize("mode", ["signal", "alternate_stack"])
@pytest.mark.parametrize("build", ["plain", "musl_static"])
@pytest.mark.engines("perf", "ptrace")
def test_a_signal_handler(build, mode, engine):
    if (engine, mode) == ("perf", "alternate_stack"):
        assert_cut_where_the_copy_ends(build, mode, "handler", "burn")
    else:
        run_c(build, mode, "interrupt", "handler", "burn")


@pytest.mark.parametrize("build", ["plain", "musl"])
def test_the_way_back_from_a_handler(build):
    run_c(build, "many_signals")


@pytest.mark.parametrize("build", ["plain", "musl"])
@pytest.mark.engines("perf", "ptrace", build=["plain"])
def test_the_vdso(build):
    run_c(build, "vdso", until=lambda r: vdso_samples(r, "in_vdso") >= 100)


@pytest.mark.parametrize("build", ["plain", "no_tables"])
@pytest.mark.engines("perf", "ptrace", build=["plain"])
def test_a_callee_that_never_returns(build):
    run_c(build, "noreturn", "never_returns", "burn")


@pytest.mark.parametrize("build", ["plain", "musl"])
@pytest.mark.engines("pause", build=["plain"])
def test_a_vfork_loop(build, engine):
    def has_cloned(recorded):
        return engine != "bpf" or recorded.count("kernel_clone_[k]")

    recorded, stacks = run_c(build, "vfork", until=has_cloned)
    # Parent and child alike, while the return address is in a register.
    assert recorded.count("in_vfork", "kernel_clone_[k]") == recorded.count("kernel_clone_[k]")
    assert all("in_vfork" in stack for stack in with_frame(stacks, "^_*(vfork|exit|waitpid)$"))


@pytest.mark.parametrize("build", ["plain", "lld", "mold"])
@pytest.mark.engines("perf", "ptrace", build=["plain"])
def test_the_plt(build):
    def in_stub(stacks):
        return Counter({s: n for s, n in stacks.items() if re.search(STUB, s[-1]) and "main" in s})

    def has_met_the_stub(recorded):
        return in_stub(whole_stacks(recorded)).total() >= 20

    _, stacks = run_c(build, "plt", until=has_met_the_stub)
    for stack in in_stub(stacks):
        is_of_labs = stack[-1].startswith("labs")
        assert stack[-2] == "in_plt" or (stack[-2] in ("main", "has_time") and not is_of_labs)


@pytest.mark.parametrize("build", ["static", "musl_static"])
def test_threads_from_their_first_instruction(build):
    recorded, stacks = run_c(
        build, "new_threads", "thread_main", until=lambda r: r.count("ret_from_fork_[k]")
    )
    clones = [start for name, start in starts(c_frames(build)).items() if "clone" in name]
    for root in {stack[0] for stack in with_frame(stacks, "^thread_main$")}:
        unnamed = re.fullmatch(r"\[native_frames\+(\w+)\]", root)
        assert (
            any(0 <= int(unnamed[1], 16) - at < 80 for at in clones) if unnamed else "clone" in root
        )
    # A new thread has no callers, though it starts in the middle of its maker's call.
    assert recorded.count("main", "ret_from_fork_[k]") == 0


@pytest.mark.engines("perf", "ptrace")
def test_a_stripped_program_gets_whole_stacks_and_no_borrowed_names():
    recorded = run(c_frames("stripped"), "recursion", until=lambda r: r.info["samples"] >= 500)
    stacks = whole_stacks(recorded)
    deepest = max(stacks, key=stacks.get)
    own = [frame for frame in deepest if re.fullmatch(r"\[native_frames\+0x\w+\]", frame)]
    # _start, main, in_recursion, recurse, burn and spin.
    assert (len(own), len(set(own))) == (1005, 6)


@pytest.mark.parametrize("build", GO_BUILDS)
@pytest.mark.engines("ptrace", "pause", build=["plain", "cgo_pie"])
def test_go(build):
    old, cgo, _ = GO_BUILDS[build]

    def go_stacks(recorded):
        stacks = Counter()
        for stack, count in whole_stacks(recorded).items():
            stacks[tuple(frame.removesuffix(".abi0") for frame in stack)] += count
        return stacks

    def has_met_all(recorded):
        stacks = go_stacks(recorded)
        wanted = [("main.leaf",), ("time.now",), ("runtime.systemstack",)]
        wanted += [("main.allocate", "runtime.systemstack")] * (not old)
        wanted += [("main.backInGo",)] * (cgo and not old)
        counts = (sum(n for s, n in stacks.items() if in_order(s, names)) for names in wanted)
        return min(counts) >= 10 and vdso_samples(recorded, "main.clock") >= 10

    stacks = go_stacks(run(go_frames(build), until=has_met_all))

    # main.leaf has no frame, so frame pointers would skip main.middle.
    for stack in with_frame(stacks, r"^main\.leaf$"):
        # Before Go 1.21, the system stack keeps no trail back to its goroutine.
        if not (old and stack[0] == "runtime.asmcgocall"):
            assert stack[:3] == ("runtime.goexit", "runtime.main", "main.main")
        assert stack[: stack.index("main.leaf")][-2:] == ("main.calls", "main.middle")
    assert all(stack[0] == "runtime.goexit" for stack in with_frame(stacks, r"^time\.now$"))

    on_system_stack = with_frame(stacks, r"^runtime\.systemstack$")
    if not old:
        assert all(stack[0] != "runtime.systemstack" for stack in on_system_stack)
    if cgo and not old:
        for stack in with_frame(stacks, r"^main\.backInGo$"):
            assert stack.index("main.main") < stack.index("in_c") < stack.index("main.backInGo")
