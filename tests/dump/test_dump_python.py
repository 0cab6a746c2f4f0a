"""dump on every CPython: stacks, variables, locks and the GIL, live and from a core."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from support import dumps, needs, pythons, tasks
from support.cli import stackline
from support.dumps import by_name, dump, python_lines, python_scene, settle
from support.record import WORKLOADS

every_python = pytest.mark.parametrize(
    "version",
    [
        version if version == "debian" else pytest.param(version, marks=pytest.mark.slow)
        for version in pythons.ALL
    ],
)


def faulthandler_stacks(process):
    """{pthread id: [(file, line, name)]}"""
    process.send_signal(signal.SIGUSR1)
    log = Path("faulthandler.txt")
    # The main thread comes last.
    dumps.eventually(lambda: "in <module>\n" in log.read_text())
    return {
        int(re.search(r"hread 0x(\w+)", block)[1], 16): [
            (file, int(line), name)
            for file, line, name in re.findall(r'File "(.*)", line (\d+) in (.*)', block)
        ]
        for block in log.read_text().split("\n\n")
        if "hread 0x" in block
    }


@every_python
def test_stacks_agree_with_faulthandler_and_with_a_core(version):
    with python_scene(version, "stacks") as process:
        settle(process)
        threads = dump(process, "--locals")
        truth = faulthandler_stacks(process)
        settle(process)
        from_core = dumps.dump_core(dumps.any_core(process), "--locals")

    assert {thread["thread_id"]: python_lines(thread) for thread in threads} == truth
    assert set(by_name(threads)) == {"MainThread", "nested", "coroutine", "event"}
    assert [thread["stack_problem"] for thread in threads] == [None] * 4
    assert not any(thread["active"] or thread["owns_gil"] for thread in threads)
    frames = by_name(threads)["nested"]["frames"]
    assert next(f["source"] for f in frames if f["name"] == "rest") == "time.sleep(300)"
    assert frames[-1]["name"].lstrip("_").startswith(("clone", "[libc"))
    assert dumps.user_part(from_core) == dumps.user_part(threads)
    assert set(by_name(from_core)) == set(by_name(threads))


@every_python
def test_locals_are_shown_as_repr_shows_them(version):
    with python_scene(version, "values") as process:
        settle(process)
        (thread,) = dump(process, "-l")
        (verbose,) = dump(process, "-ll")
        assert process.poll() is None, "a __repr__ was called"

    def variables(thread, function):
        (frame,) = (f for f in thread["frames"] if f["name"].endswith(function))
        return {local["name"]: local for local in frame["locals"]}

    found = variables(thread, "hold_values")
    truth = process.truth["values"]
    assert len(truth) >= 17
    assert {name: found[name]["repr"] for name in truth} == truth
    arguments = {name for name, local in found.items() if local["arg"]}
    assert arguments == {"plain", "captured", "others", "keyword", "named"}
    assert "unbound" not in found
    assert variables(thread, "inner")["captured"]["repr"] == "'cell'"

    assert found["loud"]["addr"] == process.truth["loud"]
    assert found["loud"]["repr"] == f"<Loud at {process.truth['loud']:#x}>"
    assert found["impostor"]["repr"].startswith("<int at 0x")
    assert found["huge"]["repr"] == "<int of over 9990 bits>"
    patterns = {
        "long_text": r"'x+'\.\.\.",
        "long_list": r"\[0, 1, 2, [\d, ]+\.\.\.\]",
        "long_dict": r"\{0: None, 1: None, .*, \.\.\.\}",
        "long_set": r"\{0, 1, 2, [\d, ]+\.\.\.\}",
    }
    for name, pattern in patterns.items():
        assert re.fullmatch(pattern, found[name]["repr"])
        assert len(found[name]["repr"]) < 200
        assert 1000 < len(variables(verbose, "hold_values")[name]["repr"]) < 1400


def derived_values(python):
    with dumps.running(python, WORKLOADS / "dump/derived_values.py") as process:
        settle(process)
        main = min(dump(process, "-ll"), key=lambda thread: thread["os_thread_id"])
    (frame,) = (frame for frame in main["frames"] if frame["name"] == "hold")
    found = {local["name"]: local["repr"] for local in frame["locals"]}
    assert {name: found[name] for name in process.truth} == process.truth
    return found


@every_python
def test_subclasses_and_enums_are_shown_by_value(version):
    assert derived_values(pythons.python(version))["counter"] == "Counter({'a': 2, 'b': 1})"


@pytest.mark.slow
def test_numpy_scalars_are_shown_as_repr_shows_them():
    assert "np.float32(0.1), " in derived_values(tasks.python_with_libraries("debian"))["scalars"]


@every_python
def test_rlocks_and_joins_name_their_owners(version):
    with python_scene(version, "locks") as process:
        settle(process)
        threads = dump(process)
        from_core = dumps.dump_core(dumps.any_core(process))

    for found in (threads, from_core):
        assert dumps.waits(found) == {
            "ab": ("rlock", "bc"),
            "bc": ("rlock", "ca"),
            "ca": ("rlock", "ab"),
            "behind": ("rlock", "ab"),
            "timed": ("rlock", "untimed"),
            "untimed": ("rlock", "timed"),
            "joined": ("rlock", "joiner"),
            "joiner": ("join", "joined"),
        }
        assert by_name(found)["ab"]["waits_for"]["address"] == process.truth["b"]
        assert [t["thread_name"] for t in found if (t["waits_for"] or {}).get("timeout")] == [
            "timed"
        ]
        cycles = {frozenset(["ab", "bc", "ca"]), frozenset(["joined", "joiner"])}
        assert dumps.deadlocks(found) == cycles


@pytest.mark.slow
@pytest.mark.parametrize("version", [*pythons.WITH_GIL, "debian"])
def test_a_deadlock_through_the_gil(version):
    with python_scene(version, "gil_deadlock") as process:
        threads = dumps.eventually(lambda: dumps.deadlocks(found := dump(process)) and found)
    assert dumps.waits(threads) == {
        "MainThread": ("mutex", "owner"),
        "owner": ("gil", "MainThread"),
    }
    assert [(t["owns_gil"], t["awaits_gil"]) for t in threads] == [(True, False), (False, True)]


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.6", "debian", "3.15", "3.14t"])
def test_one_running_thread_holds_the_gil_and_the_others_await_it(version):
    def look():
        threads = dump(process)
        assert sum(thread["owns_gil"] for thread in threads) <= 1
        assert not any(t["deadlock"] or t["stack_problem"] for t in threads)
        spinners = [t for t in threads if dumps.names(t, "python")[:1] == ["spin"]]
        return sorted((t["owns_gil"], t["awaits_gil"], t["active"]) for t in spinners)

    waiting, holding, free = (False, True, False), (True, False, True), (False, False, True)
    expected = [free] * 3 if version.endswith("t") else [waiting, waiting, holding]
    with python_scene(version, "busy") as process:
        dumps.eventually(lambda: look() == expected)
        for _ in range(4):
            look()


def test_without_perf_events_a_running_thread_has_native_frames_only_with_a_pause():
    def running_spinners(*options):
        threads = dumps.dump_without_perf(process, *options)
        return [t for t in threads if t["active"] and dumps.names(t, "python")[:1] == ["spin"]]

    with python_scene("debian", "busy") as process:
        thread = dumps.eventually(running_spinners)[0]
        paused = dumps.eventually(lambda: running_spinners("--pause"))[0]
    run = ["spin", "Thread.run", "Thread._bootstrap_inner", "Thread._bootstrap"]
    assert dumps.names(thread, "python") == dumps.names(paused, "python") == run
    assert "only --pause" in thread["stack_problem"]
    assert not any(frame["module"] for frame in thread["frames"])
    assert paused["stack_problem"] is None
    assert any(frame["module"] for frame in paused["frames"])


def test_a_running_thread_has_the_variables_of_a_deep_stack():
    script = (
        "def down(depth, *, values):\n"
        "    if depth: down(depth - 1, values=[str(depth)] * 30)\n"
        "    print(0, flush=True)\n"
        "    while True: pass\n"
        "import signal; signal.alarm(200); down(900, values=[])"
    )
    with dumps.running("/usr/bin/python3", "-c", script) as process:
        (thread,) = dump(process, "-ll")
    assert thread["stack_problem"] is None
    frames = [frame for frame in thread["frames"] if frame["name"] == "down"]
    assert [frame["locals"][0]["repr"] for frame in frames] == list(map(str, range(901)))


def test_a_tab_in_a_source_line_stays_a_tab():
    Path("tabs.py").write_text("import time\nprint(0, flush=True)\ntime.sleep(300)\t# \x1b rest\n")
    with dumps.running("/usr/bin/python3", "tabs.py") as process:
        text = stackline("dump", "-p", settle(process)).stdout
    assert "\n        time.sleep(300)\t# \\x1b rest\n" in text


@pytest.mark.slow
def test_frames_and_filenames():
    with python_scene("debian", "stacks") as process:
        pid = settle(process)
        shown = {
            frames: by_name(dump(process, "--frames", frames))["nested"]
            for frames in ("python", "mixed", "all")
        }
        text = stackline("dump", "--pid", pid, "--native").stdout
        full = stackline("dump", "--pid", pid, "--full-filenames").stdout

    assert {frame["kind"] for frame in shown["python"]["frames"]} == {"python"}
    assert len({tuple(python_lines(thread)) for thread in shown.values()}) == 1
    assert "_PyEval_EvalFrameDefault" in dumps.names(shown["all"])
    assert "_PyEval_EvalFrameDefault" not in dumps.names(shown["mixed"])
    assert re.search(r"\n    rest \(scenes.py:\d+\)\n        time.sleep\(300\)\n", text)
    assert "[the same frame 6 more times]" in text
    assert f"rest ({dumps.SCENES}:" in full
    assert "deadlock" not in text


def test_children():
    with python_scene("debian", "family") as process:
        alone, family = dump(process), dump(process, "-s")
    assert [thread["pid"] for thread in alone] == [process.pid]
    assert len({thread["pid"] for thread in family}) == 3
    for child in family[1:]:
        assert child["process_info"]["parent"]["pid"] == process.pid
        assert child["process_info"]["command_line"].endswith("scenes.py family")
        assert dumps.names(child, "python")[-2:] == ["family", "<module>"]


def test_names_stay_text():
    name = 'a\x1b[2J\nThread 1 "x"\u202e</script>'
    Path(name.replace("/", "")).write_text("\x1b]0;title\x07 stay()\n")
    with python_scene("debian", "named", name, name.replace("/", ""), "1") as process:
        text = stackline("dump", "-p", settle(process), "-l").stdout
        (thread,) = dump(process, "-l")
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", text)
    assert len(re.findall("^Thread", text, re.MULTILINE)) == 1
    (frame,) = (frame for frame in thread["frames"] if frame["name"] == name)
    assert thread["thread_name"] == frame["locals"][0]["name"] == name
    assert frame["source"] == "\x1b]0;title\x07 stay()"


@pytest.mark.slow
def test_json_is_a_superset_of_py_spys():
    py_spy = needs.pip("py-spy", "py-spy==0.4.2") / "bin/py-spy"
    with python_scene("debian", "stacks") as process:
        command = ["dump", "--pid", str(settle(process)), "--locals", "--subprocesses", "-j"]
        ours = json.loads(stackline(*command, "--frames", "python").stdout)
        theirs = json.loads(subprocess.check_output([py_spy, *command], timeout=100))

    def assert_has_shape(mine, other):
        if isinstance(other, dict):
            for key, value in other.items():
                assert_has_shape(mine[key], value)
        elif isinstance(other, list) and other:
            assert_has_shape(mine[0], other[0])
        elif other is not None:
            assert type(mine) is type(other)

    assert len(theirs) == len(ours) == 4
    for other in theirs:
        mine = by_name(ours)[other["thread_name"]]
        assert_has_shape(mine, other)
        for key in ("pid", "thread_id", "os_thread_id", "active", "owns_gil"):
            assert mine[key] == other[key]
        assert python_lines(mine) == [
            (f["filename"], f["line"], f["name"].rpartition(".")[2]) for f in other["frames"]
        ]
