"""Records the same Python programs on every version, and compares with what they really did.

These tests check each sample that was taken. test_python_replay.py has each scene's exact stack.
"""

import itertools
import json
import math
import os
import re

import pytest
from support import engines, matrix, needs, pythons, tasks
from support.programs import repeated
from support.python_runs import possible_calls, sample_python
from support.record import WORKLOADS, function_of, in_order
from support.replay import LIFETIME_S, is_nearly_complete

pytestmark = pytest.mark.slow

SCENES = ["lines", "callback", "alone", "threads", "subinterpreter", "churn", "traced"]
SCENES += ["deep", "too_deep"]
NAMES = ["Outer.Inner.method.<locals>.nested", "Outer.Inner.value", "café", "кириллица", "𠀀"]
COLLECTOR = "[garbage collection]"
THREADS = {
    "Worker.run": "squeezer with a lông name",
    "litter": "collector",
    "spin_beside": "spinner",
    "lines": "MainThread",
}


# For the tests that take `version`, with the engine of each.
CASES = [
    matrix.cell((version, "bpf"), is_usual=version not in pythons.ALIKE) for version in pythons.ALL
]
CASES += [("3.8", "ptrace"), ("debian", "pause"), ("3.14", "auto")]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join(case).removesuffix("-bpf"))
def case(request):
    return request.param


@pytest.fixture
def version(case):
    with engines.using(case[1]):
        yield case[0]


def has_met_all(run, version):
    """A recorder may be late for any scene, and then meets it in a later round."""
    if not is_nearly_complete(run, leaving_out="deeper than the frame limit"):
        return False
    wanted = [("compare",), ("alone", "spin"), ("alone", "deflate"), ("Worker.run", "deflate")]
    wanted += [("spin_beside", "spin"), ("litter", "Garbage.__del__"), ("in_subinterpreter",)]
    wanted += [("deep", "spin"), ("[truncated stack]", "descend", "spin"), ("traced", "spin")]
    wanted += [("in_lent_state",)] * (pythons.minor(version) >= 10)
    wanted += [("callback", "builtin_sorted", "spin")] * (version != "debian")
    wanted += [(name, "probe", "spin") for name in NAMES]
    stacks = run.stacks()
    gil_states = {sample.gil for sample in run.under("Worker.run", "deflate")}
    return (
        all(any(in_order(stack, names) for stack in stacks) for names in wanted)
        and len({f for stack in stacks for f in stack if f.startswith("made_")}) >= 20
        and not gil_states.isdisjoint(["held by another thread", "disabled"])
        and {s.thread for s in run.samples} >= {*THREADS.values()}
        and run.info["lost_symbols"] <= 0.001 * run.info["samples"]
    )


@pytest.fixture(scope="module")
def scenes(case, tmp_path_factory):
    version, engine = case
    folder = tmp_path_factory.mktemp("scenes")
    command = pythons.python(version), WORKLOADS / "python_scenes.py"
    scenes = [*SCENES, "lent"] if pythons.minor(version) >= 10 else SCENES
    with engines.using(engine):
        options = {"until": lambda run: has_met_all(run, version), "terminate": False}
        rate = 2000 if engine == "bpf" else 999
        return sample_python(*command, "repeat", *scenes, folder=folder, rate=rate, **options)


def whole(samples):
    return [sample for sample in samples if sample.status == "complete"]


def test_no_time_is_missing(scenes, case):
    # What a late recorder has missed is unattributed, and so still in the sum.
    assert scenes.info["cpu_s"] > 0.9 * json.loads(scenes.stdout)["cpu_s"]
    if case[1] == "bpf":
        # Before 3.11 a deep sample can outlast a period, and the kernel then skips a tick.
        skipped = scenes.info["unattributed"].get("throttled", 0) * scenes.info["rate_hz"]
        assert scenes.info["lost_samples"] <= math.ceil(skipped)


def test_lines_are_the_interpreters_own(scenes, version):
    def spelled(name):  # Before 3.11, the interpreter does not know the qualified name.
        return name if pythons.minor(version) >= 11 else name.rpartition(".")[2]

    truth = {
        tuple((name, line or 0) for name, line in stack)
        for stack in json.loads(scenes.stdout)["probes"]
    }
    ours = {
        tuple((spelled(f.name), f.line) for f in s.python[: s.python_names.index("probe")])
        for s in scenes.under("probe", "spin")
    }
    assert ours == truth if engines.current == "bpf" else set() < ours <= truth


def test_names_are_qualified_and_decoded(scenes, case):
    frames = {(f.name, f.short_file) for s in scenes.under("probe") for f in s.python}
    assert {(name, "python_scenes.py") for name in NAMES} <= frames
    if case[1] == "bpf":
        assert ("BaseEventLoop.run_forever", "asyncio/base_events.py") in frames
        assert ("<module>", "caf\\xe9.py") in frames


def test_c_stands_between_python_and_its_callback(scenes, version):
    samples = whole(scenes.under("compare"))
    assert samples
    assert all(s.has_in_order("callback", "ffi_call", "qsort_r", "compare") for s in samples)
    if version != "debian":
        samples = [s for s in whole(scenes.under("callback", "spin")) if "compare" not in s.names]
        assert samples
        assert all(s.has_in_order("callback", "builtin_sorted", "spin") for s in samples)


def test_plumbing_is_hidden(scenes):
    for sample in whole(scenes.under("café", "spin")):
        names = sample.names[sample.names.index("<module>") :]
        assert names[:7] == ["<module>", "lines", "café", "кириллица", "𠀀", "probe", "spin"]


def test_code_inlined_into_the_eval_loop_is_inside_its_python_frame(scenes):
    stacks = [s for s in scenes.stacks("--frames", "all") if in_order(s, ["alone", "spin"])]
    assert stacks
    for stack in stacks:
        after = stack[[*map(function_of, stack)].index("spin") + 1 :]
        callees = "cpu_time", "is_over"
        assert after[0].startswith(("_PyEval_EvalFrameDefault", "[python3", *callees)), stack


def test_python_stays_above_zlib_without_the_gil(scenes, version):
    samples = [s for s in scenes.samples if "deflate" in s.names]
    assert all(s.has_in_order("squeeze", "deflate") for s in samples)

    def states(*names):
        return {s.gil for s in scenes.under(*names) if s.python_names[-1] == names[-1]}

    if version in pythons.FREE_THREADED:
        assert states("alone", "spin") | {s.gil for s in samples} == {"disabled"}
    else:
        assert states("alone", "spin") == {"held by this thread"}
        assert {s.gil for s in samples if "alone" in s.names} == {"held by none"}
        in_worker = {s.gil for s in samples if "Worker.run" in s.names}
        assert {"held by another thread"} <= in_worker <= {"held by another thread", "held by none"}


def test_threads_have_their_python_names(scenes):
    """A thread that has ended before the recorder comes to it keeps the system's name."""
    for function, name in THREADS.items():
        # From 3.14 that is the start of its own.
        assert name in (found := {s.thread for s in scenes.under(function)})
        assert found <= {name, name[:15], "python3"}


def test_finalizers_run_inside_the_collector(scenes):
    samples = whole(scenes.under("litter", "Garbage.__del__"))
    assert samples
    for sample in samples:
        assert sample.has_in_order("litter", COLLECTOR, "Garbage.__del__")
        assert sample.names.count(COLLECTOR) == 1
    assert not scenes.under(COLLECTOR, "deflate")


def test_a_subinterpreter_runs_inside_its_caller(scenes, version):
    samples = scenes.under("in_subinterpreter")
    assert {tuple(s.python_names) for s in whole(samples)} == {
        ("<module>", "subinterpreter", "<module>", "in_subinterpreter")
    }
    if pythons.minor(version) >= 10:
        samples = scenes.under("in_lent_state")
        assert {tuple(s.python_names[2:]) for s in samples} == {
            ("Thread.run", "<module>", "in_lent_state")
        }
        if version not in pythons.FREE_THREADED:
            assert {s.gil for s in samples if s.names[-1] == "in_lent_state"} <= {
                "held by this thread"
            }


def test_reused_code_addresses_keep_their_own_names(scenes, case):
    numbers = []
    for sample in scenes.under("churn"):
        for frame in sample.python:
            if frame.name.startswith("made_"):
                assert {f.short_file for f in sample.python[-2:]} == {f"<{frame.name}>"}
                numbers.append(int(frame.name.removeprefix("made_")))
    # The numbers only fall where the scene begins again.
    rounds = json.loads(scenes.stdout)["rounds"]
    assert sum(later < number for number, later in itertools.pairwise(numbers)) < rounds
    # A name that outlived its code object would be seen for many samples.
    assert len(set(numbers)) >= 20
    if case[1] == "bpf":
        assert len(set(numbers)) >= len(numbers) / rounds / 3


def test_1024_frames_are_whole_and_more_are_truncated(scenes):
    samples = scenes.under("descend", "spin")
    deep = [s for s in samples if "deep" in s.names]
    cut = [s for s in samples if "deep" not in s.names]
    assert {s.python_names.index("spin") + 1 for s in deep} == {1024}
    assert all(s.python_names[:2] == ["<module>", "deep"] for s in deep)
    assert whole(deep)
    assert {s.status for s in cut} == {"truncated"}
    assert all("[truncated stack]" in s.names and len(s.python) >= 1024 for s in cut)


def test_a_profile_function_runs_inside_what_it_watches(scenes):
    samples = scenes.under("traced", "spin")
    assert whole(samples)
    assert all(s.python_names[2].endswith("<genexpr>") for s in samples)


def test_no_stack_is_impossible(version):
    turns = [0, 0, 5, 100, 1000] * LIFETIME_S * 4
    command = pythons.python(version), WORKLOADS / "python_chains.py", 0.05, *turns
    rate = 8000 if engines.current == "bpf" else 2000
    run = sample_python(*command, rate=rate, until=lambda run: is_nearly_complete(run, 10000))
    chained = re.compile(r"[a-d]_\d+|turns|shared|(for_)?(left|right)")
    for stack in run.stacks("--root", "none"):
        names = [function_of(frame) for frame in stack if re.search(r"\.py(:\d+)?\)$", frame)]
        if not any(map(chained.fullmatch, names)):
            continue
        assert set(itertools.pairwise(names)) <= possible_calls(), names
        assert not {"left", "for_right"} <= set(names)
        assert not {"right", "for_left"} <= set(names)
        if stack[0] not in ("[stack error]", "[truncated stack]"):
            assert names[0] == "<module>"
            if version != "debian" and "b_1" in names:
                links = [f for f in stack if f.startswith("b_") or f == "builtin_sorted"]
                assert set(links[1::2]) == {"builtin_sorted"}
                assert "builtin_sorted" not in links[::2]
    assert run.count("turns") > 0.8 * run.info["samples"]


def test_short_children_have_names(version, monkeypatch):
    """The bpf engine must get so many in a row. The others may be late for any of them."""
    wanted = 30 if version == "debian" else 3 if engines.current == "bpf" else 12

    def has_named_enough(run):
        named = {s.pid for s in run.under("<module>", "Busy.spin")}
        pids = dict.fromkeys(process["pid"] for process in run.info["processes"])
        marks = "".join("x" if pid in named else " " for pid in pids)
        return "x" * wanted in (marks if engines.current == "bpf" else marks.replace(" ", ""))

    monkeypatch.setenv("BUSY_SECONDS", "0.04")
    children = repeated(pythons.python(version), "-S", WORKLOADS / "python_busy.py")
    run = sample_python(*children, until=has_named_enough, terminate=False)
    assert not [f for s in run.samples for f in s.python if f.name == "[lost symbol]"]


@pytest.fixture(scope="module", params=["3.9", "debian", "3.12", "3.14"])
def with_libraries(request):
    return tasks.python_with_libraries(request.param)


@pytest.mark.engines("ptrace", with_libraries=["debian"])
def test_numpy_and_its_blas_threads(with_libraries, monkeypatch):
    if len(os.sched_getaffinity(0)) < 2:
        needs.lack("BLAS starts no thread on one CPU")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    script = WORKLOADS / "python_libraries.py"

    def in_blas(run):
        found = [s for s in run.samples if any("dgemm_kernel" in name for name in s.names)]
        return [s for s in found if s.tid == s.pid], [s for s in found if s.tid != s.pid]

    command = with_libraries, script, "multiply", LIFETIME_S
    run = sample_python(*command, until=lambda run: min(map(len, in_blas(run))) >= 50)
    main, workers = in_blas(run)
    main = whole(main)
    assert {tuple(s.python_names) for s in main} == {("<module>", "multiply")}
    assert {s.gil for s in main} == {"held by none"}
    assert not any(s.python for s in workers)
    assert all(s.place == "outside Python" for s in workers)


@pytest.mark.engines("ptrace", with_libraries=["debian"])
def test_greenlets_have_stacks_of_their_own(with_libraries):
    script = WORKLOADS / "python_libraries.py"

    def has_met_both(run):
        counts = run.count("first", "work"), run.count("second", "work")
        return min(counts) >= 200 and is_nearly_complete(run)

    command = with_libraries, script, "greenlets", LIFETIME_S
    run = sample_python(*command, rate=4000, until=has_met_both)
    stacks = {tuple(n.rpartition(".")[2] for n in s.python_names) for s in run.under("work")}
    assert stacks == {("first", "work"), ("second", "<lambda>", "work")}
