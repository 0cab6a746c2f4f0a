"""Stacks through generated code that no runtime of ours steps through."""

import collections
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from support import dumps, engines, matrix, needs, pythons
from support.cli import samples
from support.guest import KERNELS, run_in_guest
from support.record import WORKLOADS, compile_c, function_of, record
from support.replay import sampled, stack_in_dump, stack_in_sample, walk

pytestmark = pytest.mark.slow

SOURCES = WORKLOADS / "generated"
JIT, GAP, ERROR = "[jit code]", "[missing frames]", "[stack error]"
CHAIN = ("outer", "framed", "first", "second")
RETURNING = "frameless data_in_rbp moved_saves with_leave sp_in_slot tail_call long_body no_return"
# What lies between `outer` and the callback.
TRUTH = {(*CHAIN, f"run_{shape}", JIT) for shape in RETURNING.split()}
TRUTH |= {(*CHAIN, "run_nested", JIT, JIT)}
MARKED = {("outer", GAP, JIT), (ERROR, JIT)}


def shapes():
    return compile_c("generated/shapes.c", "-fno-optimize-sibling-calls")


def around_generated(names):
    """From `outer`, or else the root, to the innermost generated frame."""
    start = names.index("outer") if "outer" in names else 0
    return tuple(names[start : len(names) - names[::-1].index(JIT)])


def stacks_in(path, *options):
    found = samples(path, "--root", "none", "--frames", "all", *options)
    return [stack_in_sample(sample) for sample in found]


def chains(recorded):
    stacks = stacks_in(recorded.path)
    return collections.Counter(around_generated(s.names) for s in stacks if JIT in s.names)


def assert_marks_count(stacks):
    for stack in stacks:
        assert stack.is_whole == (not {GAP, ERROR} & set(stack.names)), stack


@pytest.mark.engines("perf", "ptrace", "pause")
def test_each_shape_has_its_callers_or_a_mark():
    def has_each(so_far):
        return min(map(chains(so_far).__getitem__, TRUTH | MARKED)) >= 20

    recorded = sampled("--", shapes(), "spin", until=has_each)
    # A function's first and last instructions can tell more than its body, or less.
    edges = {(*CHAIN, "run_nested", JIT), (*CHAIN, "run_no_return_or_frame", JIT)}
    edges.add((*CHAIN, "run_no_return", GAP, JIT))
    assert set(chains(recorded)) <= TRUTH | MARKED | edges
    assert_marks_count(s for s in stacks_in(recorded.path) if JIT in s.names)
    assert recorded.info["reasons"]["frames missing next to generated code"] >= 20


def test_parked_shapes_in_the_kernel_and_in_a_core():
    needs.root()
    stacks, _ = walk(shapes(), "park", frames="all")
    parked = [stack for found in stacks.values() for stack in found if stack.thread == "shape"]
    assert {around_generated(stack.names) for stack in parked} >= TRUTH | MARKED
    # The first wait began before the recording, so its walk had no frame pointer to go by.
    assert {around_generated(stack.names) for stack in parked} <= TRUTH | MARKED
    assert_marks_count(parked)


def test_blocked_shapes_need_no_pause():
    with dumps.running(shapes(), "park") as process:
        dumps.settle(process)
        threads = dumps.dump(process, "--nonblocking", "--frames", "all")
    found = {around_generated(s.names) for s in map(stack_in_dump, threads) if JIT in s.names}
    assert found - MARKED == TRUTH


@pytest.mark.engines("pause")
def test_a_rule_does_not_outlive_its_code():
    truth = {(*CHAIN, f"run_{size}_frame", JIT) for size in ("small", "large")}

    def has_both(so_far):
        return min(map(chains(so_far).__getitem__, truth)) >= 300

    found = chains(sampled("--", shapes(), "reuse", until=has_both))
    # Until its walker is loaded, the bpf engine copies no code with a sample.
    assert set(found) - {("outer", GAP, JIT)} == truth


@pytest.mark.engines("perf", only=True)
def test_code_that_is_read_too_late_skips_no_caller_silently():
    recorded = sampled("--", shapes(), "reuse", until=lambda so_far: chains(so_far).total() > 600)
    truth = {(*CHAIN, f"run_{size}_frame", JIT) for size in ("small", "large")}
    assert {chain for chain in chains(recorded) if GAP not in chain} <= truth


def test_steady_samples_stay_in_the_kernel():
    """Only there can a walk pass a frame that is larger than any copy of the stack."""

    def has_each(so_far):
        whole = (s.names for s in stacks_in(so_far.path) if s.is_whole and JIT in s.names)
        return {around_generated(names) for names in whole if "ballast" in names} >= TRUTH

    assert has_each(sampled("--", shapes(), "deep", until=has_each))


def test_only_a_target_with_generated_code_loads_its_walker():
    logged = {**os.environ, "STACKLINE_BPF_LOG": "1"}
    loads = "'on_tick': -- BEGIN"
    assert record("true", env=logged).stderr.count(loads) == 1
    recorded = sampled("--", shapes(), "spin", env=logged, until=lambda r: chains(r).total() > 50)
    assert recorded.stderr.count(loads) == 2


# Under that name it gets a JIT's stepper too, and so the deepest calls that the program has.
GUEST_SCRIPT = """
cp /bin/shapes java; touch log.bpf; mkfifo /tmp/input
STACKLINE_BPF_LOG=1 stackline record --engine bpf --idle -r 99 -o test.sl -- ./java deep \\
    2> log.bpf < /tmp/input &
exec 3> /tmp/input
until [ $(grep -c "'on_tick': -- BEGIN" log.bpf) -ge 2 ] || ! kill -0 $!; do sleep 1; done
sleep 5; exec 3>&-; wait
"""


@pytest.mark.parametrize("kernel", matrix.usually(KERNELS, only=["6.1"]))
def test_older_kernels_take_the_walker(kernel, tmp_path):
    out = run_in_guest(kernel, GUEST_SCRIPT, tmp_path, [shapes()])
    log = (out / "log.bpf").read_text()
    assert "failed to load" not in log, log[-3000:]
    assert max(map(int, re.findall(r"processed (\d+) insns", log))) < 500_000
    whole = [s.names for s in stacks_in(out / "test.sl") if s.is_whole and JIT in s.names]
    assert {around_generated(names) for names in whole if "ballast" in names} & TRUTH


def generated_stacks(recorded):
    return [stack for stack in stacks_in(recorded.path) if "jit" in (f.kind for f in stack.frames)]


def sampled_in_generated(*command, count=300, **options):
    def has_enough(so_far):
        return len(generated_stacks(so_far)) >= count

    return generated_stacks(sampled("--", *command, until=has_enough, **options))


def share(stacks, holds):
    return sum(map(holds, stacks)) / len(stacks)


def python_frames(stack):
    return [name for name, _ in stack.lines("python")]


@pytest.mark.engines("auto", version=["3.14"])
@pytest.mark.parametrize("version", ["3.13", "3.14"])
def test_the_jit_of_python(version):
    command = pythons.python(version), SOURCES / "halves.py"
    stacks = sampled_in_generated(*command, env={**os.environ, "PYTHON_JIT": "1"})
    assert share(stacks, lambda stack: stack.is_whole) >= 0.99
    found = {tuple(python_frames(stack)) for stack in stacks}
    found = {frames for frames in found if frames[:2] != ("<module>", "_find_and_load")}  # Imports.
    loops = {("<module>", "alternate", loop) for loop in ("whole_numbers", "fractions")}
    assert found - {("<module>", "alternate")} == loops


def test_numba():
    python = needs.pip("numba", "numba", python=pythons.python("3.12")) / "bin/python"
    stacks = sampled_in_generated(python, SOURCES / "halves.py", "numba")
    assert share(stacks, lambda stack: stack.is_whole) >= 0.99
    assert {tuple(python_frames(stack)) for stack in stacks} == {("<module>", "alternate")}
    innermost = collections.Counter(stack.lines("jit")[-1][0] for stack in stacks)
    loops = {"__main__::whole_numbers", "__main__::fractions"}
    assert {name for name, _ in innermost.most_common(2)} == loops


def libraries():
    return needs.conda("jit-libraries", "onednn", "pcre2", "luajit-openresty", "libffi")


def test_the_traces_of_luajit():
    loop = """local t, s = os.time(), 0
        while os.time() - t < 150 do for i = 1, 1e5 do s = s % 9973 + #tostring(i) end end"""
    stacks = sampled_in_generated(libraries() / "bin/luajit", "-e", loop, terminate=True)
    assert share(stacks, lambda stack: stack.is_whole) >= 0.99
    whole = (stack.names for stack in stacks if stack.is_whole)
    assert {names[names.index(JIT) - 1] for names in whole} == {"lua_pcall"}


def test_the_traces_of_pypy():
    stacks = sampled_in_generated(needs.tool("pypy3"), SOURCES / "halves.py", count=600)
    assert share(stacks, lambda stack: stack.is_whole) >= 0.99
    assert all("pypy_main_startup" in stack.names for stack in stacks if stack.is_whole)


@pytest.mark.engines("perf")
def test_the_kernels_of_onednn_and_pcre2():
    prefix = libraries()
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    program = compile_c(
        "generated/kernels.c", "-fno-optimize-sibling-calls", *flags, "-ldnnl", "-lpcre2-8"
    )
    stacks = sampled_in_generated(program, count=600, env={**os.environ, "OMP_NUM_THREADS": "1"})
    assert share(stacks, lambda stack: stack.is_whole) >= 0.99
    whole = (stack.names for stack in stacks if stack.is_whole)
    calls = {tuple(names[names.index("main") + 1 :][:2]) for names in whole}
    assert calls == {
        ("multiply", "dnnl_sgemm"),
        ("transpose", "dnnl_primitive_execute"),
        ("match", "pcre2_jit_match_8"),
    }


WITHOUT_RUNTIMES = "--engine", "perf"
DOTNET_SETTINGS = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    "DOTNET_EnableDiagnostics_IPC": "0",
}


def dotnet():
    return needs.conda("dotnet-8", "dotnet-sdk=8") / "lib/dotnet/dotnet"


def csharp_compiler():
    home = dotnet().parent
    [compiler] = home.glob("sdk/*/Roslyn/bincore/csc.dll")
    [folder] = home.glob("packs/Microsoft.NETCore.App.Ref/*/ref/net8.0")
    used = "Runtime", "Console", "Threading.Thread"
    references = [f"-r:{folder}/System.{name}.dll" for name in used]
    return [dotnet(), compiler, "-optimize", *references, "-out:Chain.dll", SOURCES / "Chain.cs"]


def csharp_chain():
    environment = os.environ | DOTNET_SETTINGS
    subprocess.run(csharp_compiler(), env=environment, check=True, timeout=120)
    framework = {"name": "Microsoft.NETCore.App", "version": "8.0.0"}
    settings = {"runtimeOptions": {"framework": framework}}
    Path("Chain.runtimeconfig.json").write_text(json.dumps(settings))
    return dotnet(), "Chain.dll"


def test_dotnet_skips_no_method():
    def methods(recorded):
        names = (map(function_of, stack.names) for stack in generated_stacks(recorded))
        found = ([n.split("Chain::")[1].split("(")[0] for n in s if "Chain::" in n] for s in names)
        return collections.Counter(tuple(chain) for chain in found if "Leaf" in chain)

    environment = os.environ | DOTNET_SETTINGS | {"DOTNET_PerfMapEnabled": "3"}
    environment["DOTNET_PerfMapJitDumpPath"] = "/tmp"
    command = csharp_chain()
    arguments = *WITHOUT_RUNTIMES, "--", *command
    recorded = sampled(*arguments, env=environment, until=lambda r: methods(r).total() >= 500)
    for process in recorded.info["processes"]:
        for name in ("perf", "perfinfo"):
            Path(f"/tmp/{name}-{process['pid']}.map").unlink(missing_ok=True)
    assert set(methods(recorded)) == {("Main", "Outer", "Middle", "Leaf")}


def test_the_precompiled_code_of_the_csharp_compiler():
    engines.need_rights()
    stacks = generated_stacks(
        record(*csharp_compiler(), options=WITHOUT_RUNTIMES, env=os.environ | DOTNET_SETTINGS)
    )
    assert len(stacks) > 100
    assert share(stacks, lambda stack: stack.is_whole) >= 0.97
