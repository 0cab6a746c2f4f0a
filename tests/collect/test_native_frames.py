"""Stacks through each awkward kind of native frame are whole, and have the right callers."""

import re
from collections import Counter
from itertools import pairwise

import pytest
from support.cli import stackline
from support.frame_builds import C_BUILDS, GO_BUILDS, c_frames, go_frames
from support.record import in_order, record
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


def whole_stacks(recorded):
    """Without the kernel's frames."""
    stacks = Counter()
    for stack, count in recorded.stacks("--root", "none", "--frames", "all").items():
        if not stack[0].startswith(("[stack error]", "[truncated stack]", "[unattributed: ")):
            stacks[tuple(frame for frame in stack if not frame.endswith("_[k]"))] += count
    return stacks


def run(program, *arguments):
    recorded = record(program, *arguments, options=["-r", "4000"])
    assert recorded.complete_share >= 0.995, recorded.broken_stacks()
    return recorded, whole_stacks(recorded)


def run_c(build, mode, milliseconds=250):
    recorded, stacks = run(c_frames(build), mode, milliseconds)
    start = entry_point(c_frames(build))
    for stack in stacks:
        for caller, callee in pairwise(stack):
            allowed = {"main"} if callee == f"in_{mode}" else CALLERS.get(callee, {caller})
            assert caller in allowed, stack
        if "main" in stack:
            # musl's _start is a symbol without a size.
            unnamed = re.fullmatch(r"\[native_frames\+(\w+)\]", stack[0])
            assert 0 <= int(unnamed[1], 16) - start < 32 if unnamed else stack[0] == "_start"
    return recorded, stacks


def with_frame(stacks, pattern):
    chosen = Counter({s: n for s, n in stacks.items() if any(re.search(pattern, f) for f in s)})
    assert chosen.total() >= 10, f"too few samples in {pattern}"
    return chosen


def vdso_samples(recorded, caller):
    """Those in the vDSO, below that function."""
    samples = stackline("export", recorded.path, "-f", "samples").stdout.split("\n\n")
    return sum("[vdso]" in sample and f"\t{caller}\t" in sample for sample in samples)


def assert_cut_where_the_copy_ends(build, mode, *callees):
    """The kernel copies at most 64 KB for the perf engine, and only of the stack that is in use."""
    recorded = record(c_frames(build), mode, 250, options=["-r", "4000"])
    assert recorded.count("[truncated stack]", *callees) == recorded.count(callees[-1]) >= 100


def assert_reaches_main(recorded, *callees):
    stacks = with_frame(whole_stacks(recorded), f"^{callees[-1]}$")
    assert [stack for stack in stacks if not in_order(stack, ["main", *callees])] == []
    assert stacks.total() >= 100


@pytest.mark.parametrize("build", [name for name in C_BUILDS if name != "stripped"])
@pytest.mark.engines("perf", "ptrace", build=["plain", "static", "debug_frame", "musl"])
@pytest.mark.engines("pause", build=["plain"])
def test_short_calls_through_libc(build):
    recorded, _ = run_c(build, "calls")
    assert_reaches_main(recorded, "in_calls", "compare", "switch_frame")


@pytest.mark.engines("perf", "ptrace")
def test_recursion_a_thousand_deep():
    recorded, stacks = run_c("plain", "recursion")
    assert_reaches_main(recorded, "in_recursion", "burn")
    assert {stack.count("recurse") for stack in with_frame(stacks, "^burn$")} == {1000}


@pytest.mark.engines("perf", "ptrace")
def test_a_frame_of_64_kb(engine):
    if engine == "perf":
        assert_cut_where_the_copy_ends("plain", "large_frame", "in_large_frame", "burn")
        return
    recorded, _ = run_c("plain", "large_frame")
    assert_reaches_main(recorded, "in_large_frame", "burn")


@pytest.mark.parametrize("mode", ["signal", "alternate_stack"])
@pytest.mark.parametrize("build", ["plain", "static", "musl", "musl_static"])
@pytest.mark.engines("perf", "ptrace", build=["plain", "musl_static"])
def test_a_signal_handler(build, mode, engine):
    if (engine, mode) == ("perf", "alternate_stack"):
        assert_cut_where_the_copy_ends(build, mode, "handler", "burn")
        return
    recorded, _ = run_c(build, mode)
    assert_reaches_main(recorded, f"in_{mode}", "interrupt", "handler", "burn")


@pytest.mark.parametrize("build", ["plain", "musl"])
def test_the_way_back_from_a_handler(build):
    recorded, _ = run_c(build, "many_signals")
    assert_reaches_main(recorded, "in_many_signals")


@pytest.mark.parametrize("build", ["plain", "musl"])
@pytest.mark.engines("perf", "ptrace", build=["plain"])
def test_the_vdso(build):
    recorded, _ = run_c(build, "vdso")
    assert_reaches_main(recorded, "in_vdso")
    assert vdso_samples(recorded, "in_vdso") >= 100


@pytest.mark.parametrize("build", ["plain", "no_tables"])
@pytest.mark.engines("perf", "ptrace", build=["plain"])
def test_a_callee_that_never_returns(build):
    recorded, _ = run_c(build, "noreturn")
    assert_reaches_main(recorded, "in_noreturn", "never_returns", "burn")


@pytest.mark.parametrize("build", ["plain", "musl"])
@pytest.mark.engines("pause", build=["plain"])
def test_a_vfork_loop(build, engine):
    recorded, stacks = run_c(build, "vfork", 80 if engine == "bpf" else 250)
    assert_reaches_main(recorded, "in_vfork")
    # Parent and child alike, while the return address is in a register.
    in_kernel = recorded.count("kernel_clone_[k]")
    assert recorded.count("in_vfork", "kernel_clone_[k]") == in_kernel
    assert (in_kernel > 0) == (engine == "bpf")
    assert with_frame(stacks, "^in_vfork$").total() > 0.9 * (stacks.total() - stacks[()])


@pytest.mark.parametrize("build", ["plain", "lld", "mold"])
@pytest.mark.engines("perf", "ptrace", build=["plain"])
def test_the_plt(build):
    _, stacks = run_c(build, "plt")
    below_loop = Counter({s: n for s, n in stacks.items() if s[-3:-1] == ("main", "in_plt")})
    in_stub = with_frame(stacks, r"[@$]plt|^\[native_frames\+")
    assert (in_stub & below_loop).total() >= in_stub.total() - 5


@pytest.mark.parametrize("build", ["static", "musl_static"])
def test_threads_from_their_first_instruction(build):
    recorded, stacks = run_c(build, "new_threads", 400)
    clones = [start for name, start in starts(c_frames(build)).items() if "clone" in name]
    for root in {stack[0] for stack in with_frame(stacks, "^thread_main$")}:
        unnamed = re.fullmatch(r"\[native_frames\+(\w+)\]", root)
        assert (
            any(0 <= int(unnamed[1], 16) - at < 80 for at in clones) if unnamed else "clone" in root
        )
    # A new thread has no callers, though it starts in the middle of its maker's call.
    assert recorded.count("ret_from_fork_[k]") > 0
    assert recorded.count("main", "ret_from_fork_[k]") == 0


@pytest.mark.engines("perf", "ptrace")
def test_a_stripped_program_gets_whole_stacks_and_no_borrowed_names():
    _, stacks = run(c_frames("stripped"), "recursion", 250)
    deepest = max(stacks, key=stacks.get)
    own = [frame for frame in deepest if re.fullmatch(r"\[native_frames\+0x\w+\]", frame)]
    # _start, main, in_recursion, recurse, burn and spin.
    assert (len(own), len(set(own))) == (1005, 6)


@pytest.mark.parametrize("build", GO_BUILDS)
@pytest.mark.engines("ptrace", "pause", build=["plain", "cgo_pie"])
def test_go(build):
    old, cgo, _ = GO_BUILDS[build]
    recorded, named = run(go_frames(build), 700)
    stacks = Counter()
    for stack, count in named.items():
        stacks[tuple(frame.removesuffix(".abi0") for frame in stack)] += count

    # main.leaf has no frame, so frame pointers would skip main.middle.
    for stack in with_frame(stacks, r"^main\.leaf$"):
        # Before Go 1.21, the system stack keeps no trail back to its goroutine.
        if not (old and stack[0] == "runtime.asmcgocall"):
            assert stack[:3] == ("runtime.goexit", "runtime.main", "main.main")
        assert stack[: stack.index("main.leaf")][-2:] == ("main.calls", "main.middle")
    assert vdso_samples(recorded, "main.clock") >= 10
    assert all(stack[0] == "runtime.goexit" for stack in with_frame(stacks, r"^time\.now$"))

    on_system_stack = with_frame(stacks, r"^runtime\.systemstack$")
    if not old:
        assert all(stack[0] != "runtime.systemstack" for stack in on_system_stack)
        assert any("main.allocate" in stack for stack in on_system_stack)
    if cgo and not old:
        for stack in with_frame(stacks, r"^main\.backInGo$"):
            assert stack.index("main.main") < stack.index("in_c") < stack.index("main.backInGo")
