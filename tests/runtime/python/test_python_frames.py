"""Records the same Python programs on every version, and compares with what they really did."""

import itertools
import json
import math
import os
import re

import pytest
from support import engines, needs, pythons
from support.python_runs import possible_calls, record_python
from support.record import WORKLOADS, function_of, in_order

pytestmark = pytest.mark.slow

SCENES = ["lines", "callback", "alone", "threads", "subinterpreter", "churn", "traced"]
SCENES += ["deep", "too_deep"]
COLLECTOR = "[garbage collection]"


# For the tests that take `version`, with the engine of each.
CASES = [(version, "bpf") for version in pythons.ALL]
CASES += [("3.8", "ptrace"), ("debian", "pause"), ("3.14", "auto")]


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join(case).removesuffix("-bpf"))
def case(request):
    return request.param


@pytest.fixture
def version(case):
    with engines.using(case[1]):
        yield case[0]


@pytest.fixture(scope="module")
def scenes(case, tmp_path_factory):
    version, engine = case
    folder = tmp_path_factory.mktemp("scenes")
    script = WORKLOADS / "python_scenes.py"
    scenes = [*SCENES, "lent"] if pythons.minor(version) >= 10 else SCENES
    with engines.using(engine), pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAUSES", "12" if engine == "pause" else "0")
        return record_python(
            pythons.python(version),
            script,
            *scenes,
            folder=folder,
            rate=2000 if engine == "bpf" else 999,
        )


def test_nearly_every_stack_is_complete(scenes, case):
    samples = [s for s in scenes.samples if "too_deep" not in s.names and s.status != "truncated"]
    assert sum(s.status == "complete" for s in samples) >= 0.995 * len(samples), (
        scenes.broken_stacks()
    )
    # A thread may end before a tracer that is short of CPU has paid it what it is owed.
    # Before 3.11 a deep sample can outlast a period, and the kernel then skips a tick.
    skipped = scenes.info["unattributed"].get("throttled", 0) * scenes.info["rate_hz"]
    allowed = math.ceil(skipped) if case[1] == "bpf" else 0.05 * len(samples)
    assert scenes.info["lost_samples"] <= allowed
    assert scenes.info["lost_symbols"] <= 0.001 * len(samples)


def test_lines_are_the_interpreters_own(scenes, version):
    def spelled(name):  # Before 3.11, the interpreter does not know the qualified name.
        return name if pythons.minor(version) >= 11 else name.rpartition(".")[2]

    truth = {
        tuple((name, line or 0) for name, line in stack)
        for stack in json.loads((scenes.path.parent / "truth.json").read_text())
    }
    ours = {
        tuple((spelled(f.name), f.line) for f in s.python[: s.python_names.index("probe")])
        for s in scenes.under("probe", "spin")
    }
    assert ours == truth


def test_names_are_qualified_and_decoded(scenes):
    frames = {(f.name, f.short_file) for s in scenes.under("probe") for f in s.python}
    names = ["Outer.Inner.method.<locals>.nested", "Outer.Inner.value", "café", "кириллица", "𠀀"]
    assert {(name, "python_scenes.py") for name in names} <= frames
    assert ("BaseEventLoop.run_forever", "asyncio/base_events.py") in frames
    assert ("<module>", "caf\\xe9.py") in frames


def test_c_stands_between_python_and_its_callback(scenes, version):
    samples = scenes.under("compare")
    assert samples
    assert all(s.has_in_order("callback", "ffi_call", "qsort_r", "compare") for s in samples)
    if version != "debian":
        samples = [s for s in scenes.under("callback", "spin") if "compare" not in s.names]
        assert samples
        assert all(s.has_in_order("callback", "builtin_sorted", "spin") for s in samples)


def test_plumbing_is_hidden(scenes):
    for sample in scenes.under("café", "spin"):
        names = sample.names[sample.names.index("<module>") :]
        assert names[:7] == ["<module>", "lines", "café", "кириллица", "𠀀", "probe", "spin"]


def test_code_inlined_into_the_eval_loop_is_inside_its_python_frame(scenes):
    stacks = [s for s in scenes.stacks("--frames", "all") if in_order(s, ["alone", "spin"])]
    assert stacks
    for stack in stacks:
        after = stack[[*map(function_of, stack)].index("spin") + 1 :]
        assert after[0].startswith(("_PyEval_EvalFrameDefault", "[python3", "cpu_time")), stack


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
    assert {s.thread for s in scenes.under("Worker.run")} == {"squeezer with a lông name"}
    assert {s.thread for s in scenes.under("litter")} == {"collector"}
    assert {s.thread for s in scenes.under("lines")} == {"MainThread"}
    assert scenes.under("Thread.run", "spin")
    assert {s.thread for s in scenes.under("Thread.run", "spin")} <= {"spinner", "collector"}


def test_finalizers_run_inside_the_collector(scenes):
    samples = scenes.under("litter", "Garbage.__del__")
    assert samples
    for sample in samples:
        assert sample.has_in_order("litter", COLLECTOR, "Garbage.__del__")
        assert sample.names.count(COLLECTOR) == 1
    assert not scenes.under(COLLECTOR, "deflate")


def test_a_subinterpreter_runs_inside_its_caller(scenes, version):
    samples = scenes.under("in_subinterpreter")
    assert {tuple(s.python_names) for s in samples if s.status == "complete"} == {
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


def test_reused_code_addresses_keep_their_own_names(scenes):
    numbers = []
    for sample in scenes.under("churn"):
        for frame in sample.python:
            if frame.name.startswith("made_"):
                assert {f.short_file for f in sample.python[-2:]} == {f"<{frame.name}>"}
                numbers.append(int(frame.name.removeprefix("made_")))
    assert numbers == sorted(numbers)
    # A name that outlived its code object would be seen for many samples.
    assert len(set(numbers)) >= max(20, len(numbers) / 3)


def test_1024_frames_are_whole_and_more_are_truncated(scenes):
    samples = scenes.under("descend", "spin")
    whole = [s for s in samples if s.status == "complete"]
    cut = [s for s in samples if s.status == "truncated"]
    assert {s.python_names.index("spin") + 1 for s in whole} == {1024}
    assert all(s.python_names[:2] == ["<module>", "deep"] for s in whole)
    assert cut
    assert all("[truncated stack]" in s.names and len(s.python) >= 1024 for s in cut)
    assert len(whole) + len(cut) == len(samples)


def test_a_profile_function_runs_inside_what_it_watches(scenes):
    samples = scenes.under("traced", "spin")
    assert samples
    assert {s.status for s in samples} == {"complete"}
    assert all(s.python_names[2].endswith("<genexpr>") for s in samples)


def test_no_stack_is_impossible(version):
    script = WORKLOADS / "python_chains.py"
    seconds, rate = (0.3, 8000) if engines.current == "bpf" else (1.5, 2000)
    run = record_python(pythons.python(version), script, seconds, 0, 0, 5, 100, 1000, rate=rate)
    chained = re.compile(r"[a-d]_\d+|turns|shared|(for_)?(left|right)")
    samples = [s for s in run.samples if any(map(chained.fullmatch, s.python_names))]
    assert len(samples) >= 10000
    for names, status in {(tuple(s.python_names), s.status) for s in samples}:
        assert set(itertools.pairwise(names)) <= possible_calls(), names
        assert status != "complete" or names[0] == "<module>"
        assert not {"left", "for_right"} <= set(names)
        assert not {"right", "for_left"} <= set(names)
    for sample in samples:
        if version != "debian" and "b_1" in sample.names and sample.status == "complete":
            links = [n for n in sample.names if n.startswith("b_") or n == "builtin_sorted"]
            assert set(links[1::2]) == {"builtin_sorted"}
            assert "builtin_sorted" not in links[::2]
    assert run.complete_share >= 0.995, run.broken_stacks()


def test_short_children_have_names(version):
    children = 30 if version == "debian" else 3 if engines.current == "bpf" else 12
    loop = f'for i in $(seq {children}); do BUSY_SECONDS=0.04 "$0" -S "$1"; done'
    script = WORKLOADS / "python_busy.py"
    run = record_python("sh", "-c", loop, pythons.python(version), script)
    assert len({s.pid for s in run.under("<module>", "Busy.spin")}) == children
    assert not [f for s in run.samples for f in s.python if f.name == "[lost symbol]"]


@pytest.fixture(scope="module", params=["3.9", "debian", "3.12", "3.14"])
def with_libraries(request):
    packages = ["numpy==2.0.2", "gevent==24.11.1"]
    if request.param != "3.9":
        packages = ["numpy==2.4.6", "gevent==26.9.0"]
    python = pythons.python(request.param)
    return needs.pip(f"python-libraries-{request.param}", *packages, python=python) / "bin/python"


@pytest.mark.engines("ptrace", with_libraries=["debian"])
def test_numpy_and_its_blas_threads(with_libraries, monkeypatch):
    if len(os.sched_getaffinity(0)) < 2:
        needs.lack("BLAS starts no thread on one CPU")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    script = WORKLOADS / "python_libraries.py"
    run = record_python(with_libraries, script, "multiply")
    in_blas = [s for s in run.samples if any("dgemm_kernel" in name for name in s.names)]
    main = [s for s in in_blas if s.tid == s.pid]
    workers = [s for s in in_blas if s.tid != s.pid]
    assert {tuple(s.python_names) for s in main} == {("<module>", "multiply")}
    assert {s.gil for s in main} == {"held by none"}
    assert workers
    assert not any(s.python for s in workers)
    assert all(s.place == "outside Python" for s in workers)


@pytest.mark.engines("ptrace", with_libraries=["debian"])
def test_greenlets_have_stacks_of_their_own(with_libraries):
    script = WORKLOADS / "python_libraries.py"
    run = record_python(with_libraries, script, "greenlets", rate=4000)
    stacks = {tuple(n.rpartition(".")[2] for n in s.python_names) for s in run.under("work")}
    assert stacks == {("first", "work"), ("second", "<lambda>", "work")}
    assert run.complete_share >= 0.995, run.broken_stacks()
