"""stackline.profile(), the cell magic and the pytest plugin."""

import html
import json
import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import browser, engines, frameworks, pythons, system
from support.cli import BUILD, STACKLINE, folded, stackline_json
from support.record import WORKLOADS, Recorded

pytestmark = pytest.mark.slow


def run(*command, status=0, **variables):
    engines.need_rights()
    environment = frameworks.environment(**variables)
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def scene(name, version="debian", **options):
    return run(pythons.python(version), WORKLOADS / "python_block.py", name, **options)


def totals(path, *options, key="total"):
    return {row["name"]: row[key] for row in stackline_json("report", path, *options)["rows"]}


def test_only_the_block_is_recorded_and_never_the_recorder():
    result = scene("block", PATH="/nowhere")
    recorded = Recorded("test.sl")
    assert {Path(process["exe"]).name for process in recorded.info["processes"]} == {system.PYTHON}
    own = totals("test.sl", "--frames", "own", "--measure", "cpu")
    assert own["inside (python_block.py)"] == pytest.approx(0.8, rel=0.15)
    assert "outside (python_block.py)" not in own
    assert totals("test.sl", "--by", "zone", key="count") == {"phase": 2}
    assert recorded.count("inside", options=["--measure", "off-cpu"]) >= 200_000
    assert result.stderr.count("Wrote test.sl") == 1


@pytest.mark.parametrize("engine_name", ["bpf", "perf", "ptrace"])
def test_a_shell_that_has_itself_recorded_does_not_get_the_recorder(engine_name):
    run("sh", "-c", f"{STACKLINE} record -p $$ -d 0.3 --idle --engine {engine_name}; true")
    assert len(stackline_json("info", "stackline.sl")["processes"]) == 1


@pytest.mark.parametrize("version", ["debian", "3.14"])
def test_allocations_are_sampled_in_one_block_after_another(version):
    small_bytes = int(scene("memory", version).stdout)
    for path in ("first.sl", "second.sl"):
        for measure, function, truth in [
            ("live", "small_objects", small_bytes),
            ("live", "native_blocks", 64 << 20),
            ("allocated", "passing", 100 << 20),
            ("live", "passing", 0),
            ("live", "churn", 0),
        ]:
            found = stackline_json("report", path, "--measure", measure, "--focus", function)[
                "total"
            ]
            error = 5 * math.sqrt(max(truth, 1 << 20) * (512 << 10))
            assert found == pytest.approx(truth, abs=error), (path, measure, function)


def test_failures_of_the_recorder_and_of_the_block():
    result = scene("failure", status=1)
    assert re.fullmatch(r"stackline: .*absent.*No such file or directory\n", result.stdout)
    assert result.stderr.endswith("KeyError: 'from the block'\n")
    assert Recorded("test.sl").count("inside") > 100


def test_the_program_is_found_on_path_or_missed_by_name():
    shutil.copytree(BUILD / "python/stackline", "site/stackline")
    code = "import stackline\nwith stackline.profile(): pass"
    site = str(Path("site").absolute())
    missed = run(sys.executable, "-c", code, status=1, PYTHONPATH=site, PATH="/nowhere")
    assert "neither beside this package nor on PATH" in missed.stderr
    assert (
        "Wrote stackline.sl"
        in run(sys.executable, "-c", code, PYTHONPATH=site, PATH=str(BUILD)).stderr
    )


CELLS = [
    "%load_ext stackline",
    "import time\ndef slow():\n    end = time.thread_time() + 0.3\n"
    "    while time.thread_time() < end: pass\n    return 41",
    "%%stackline\nanswer = 1\nslow() + answer",
    "%%stackline -o failed.sl --idle --height 0\ntime.sleep(0.1)\n1 / 0",
    "%%stackline --nonsense\nanswer = 2",
    "answer",
]

CLIENT = """
import json, sys
from jupyter_client import KernelManager
kernel = KernelManager(transport="ipc")
kernel.start_kernel()
client = kernel.client()
try:
    client.start_channels()
    client.wait_for_ready(60)
    for cell in json.loads(sys.argv[1]):
        shown = []
        reply = client.execute_interactive(
            cell, timeout=60, output_hook=shown.append, stop_on_error=False
        )
        outputs = [(message["msg_type"], message["content"]) for message in shown]
        print(json.dumps([reply["content"]["status"], outputs], default=str))
finally:
    client.stop_channels()
    kernel.shutdown_kernel(now=True)
"""


def test_the_magic_in_a_kernel():
    home = str(Path.cwd())
    result = run(frameworks.program(), "-c", CLIENT, json.dumps(CELLS), HOME=home)
    statuses, outputs = zip(*map(json.loads, result.stdout.splitlines()), strict=True)
    assert statuses == ("ok", "ok", "ok", "error", "error", "ok")
    _, _, profiled, failed, refused, after = map(dict, outputs)
    assert profiled["execute_result"]["data"]["text/plain"] == "42"
    assert after["execute_result"]["data"]["text/plain"] == "1"
    assert "--nonsense" in refused["stream"]["text"]
    assert failed["error"]["ename"] == "ZeroDivisionError"
    assert "1 / 0" in re.sub(r"\x1b.*?m", "", failed["error"]["traceback"][-2])
    assert "<module> (Cell In[4]:2)" in failed["stream"]["text"]

    assert re.search(
        r"with the libraries it calls\n.* slow \(Cell In\[2\]\)", profiled["stream"]["text"]
    )
    stacks = folded("stackline.sl", "--frames", "own", "--root", "none")
    assert max(stacks, key=stacks.get) == (
        "<module> (Cell In[3]:1)",
        "<module> (Cell In[3]:3)",
        "slow (Cell In[2]:4)",
    )

    shown = profiled["display_data"]["data"]["text/html"]
    assert (
        html.unescape(re.search('srcdoc="(.*?)"', shown, re.DOTALL)[1])
        .lower()
        .startswith("<!doctype html")
    )
    Path("notebook.html").write_text(f"<meta charset=utf-8>{shown}")
    with browser.launch() as chromium, browser.visit(chromium, Path("notebook.html")) as page:
        viewer = page.frame_locator("iframe")
        viewer.get_by_role("tab", name="Functions").click()
        viewer.get_by_text("Cell In[2]").first.wait_for()


TESTS = """
import time, pytest

@pytest.mark.parametrize("seconds", [0.1, 0.3])
def test_spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass

def test_fails():
    assert False
"""


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
def test_pytest_has_a_zone_and_a_label_for_each_test(options):
    Path("test_app.py").write_text(TESTS)
    result = run(frameworks.program("pytest"), "--stackline", *options, status=1)
    assert "1 failed, 2 passed" in result.stdout
    assert "test_spin (test_app.py)" in result.stdout.partition(" stackline =")[2]
    names = [f"test_app.py::test_{name}" for name in ("spin[0.1]", "spin[0.3]", "fails")]
    assert totals("stackline.sl", "--by", "zone", key="count") == dict.fromkeys(names, 1)
    labels = totals("stackline.sl", "--by", "label", "--focus", "test_spin")
    assert labels == pytest.approx({f"test={names[0]}": 0.1, f"test={names[1]}": 0.3}, rel=0.2)


def test_pytest_without_the_option_loads_nothing_else():
    Path("test_app.py").write_text("import sys\ndef test(): assert 'stackline' not in sys.modules")
    run(frameworks.program("pytest"))
    assert not Path("stackline.sl").exists()
