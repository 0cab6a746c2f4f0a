"""The Python package, in real interpreters."""

import csv
import os
import shutil
import subprocess
import sys

import pytest
from support import needs, pythons
from support.asyncio_runs import python_for
from support.cli import BUILD, stackline_json
from support.record import WORKLOADS, function_of, record
from support.zone_runs import assert_selects, counts, texts, zone_report

SCENES = WORKLOADS / "python_zones.py"
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
CALLS = {
    **dict.fromkeys(["loop", "a", "b", "coroutine", "parent", "stream", "reader"], 1),
    **dict.fromkeys(["cancelled", "generator", "held", "stepped"], 1),
    "shared": 4,
}


def run_api_checks(python, **environment):
    command = [python, "-X", "dev", "-W", "error", WORKLOADS / "python_zone_api.py"]
    result = subprocess.run(
        command, env=ENVIRONMENT | environment, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    assert "Warning" not in result.stderr and "Traceback" not in result.stderr
    return result.stdout.strip()


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.9", "3.10", "debian", "3.12", "3.13", "3.14", "3.15"])
def test_zones_change_nothing_for_the_code_inside(version):
    kind = run_api_checks(
        pythons.python(version),
        STACKLINE_BACKENDS="counts",
        STACKLINE_COUNTS_FORMAT="csv",
        STACKLINE_COUNTS_OUTPUT="counts.csv",
    )
    assert kind == "native"
    with open("counts.csv", encoding="utf-8") as table:
        calls = {row["name"]: int(row["calls"]) for row in csv.DictReader(table)}
    expected = {"add": 2, "method": 3, "talk": 3, "talk slowly": 3, "sleep": 2, "churn": 4000}
    expected |= {"raises": 1, "stacked": 1, "abandoned": 1, "switched": 1, "é \\udc80": 1}
    expected |= {"in python": 2, "job": 1000, "streamed": 1000}
    assert {name: calls.get(name) for name in expected} == expected


@pytest.mark.slow
def test_a_free_threaded_python_gets_the_fallback():
    assert run_api_checks(pythons.python("3.14t")) == "fallback"


@pytest.mark.slow
def test_an_extension_that_cannot_load_gets_the_fallback(tmp_path):
    shutil.copytree(BUILD / "python/stackline", "stackline")
    (tmp_path / "stackline/_native.abi3.so").write_text("for another machine")
    assert run_api_checks(pythons.python("debian"), PYTHONPATH=str(tmp_path)) == "fallback"


@pytest.mark.slow
def test_the_installed_package_needs_nothing_of_the_build(tmp_path):
    install = ["cmake", "--install", BUILD, "--component", "python", "--prefix", tmp_path]
    subprocess.run(install, check=True, capture_output=True)
    code = "import stackline; print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([pythons.python("debian"), "-c", code], text=True)
    assert f"{tmp_path}/stackline/libstackline.so" in maps and str(BUILD) not in maps


@pytest.mark.slow
def test_a_decorated_function_keeps_its_type(tmp_path):
    (tmp_path / "user.py").write_text(
        "import stackline\n"
        "@stackline.zone('name')\n"
        "async def named(a: int) -> str: return ''\n"
        "@stackline.zone\n"
        "def bare(a: str) -> int: return 0\n"
        "async def main() -> None:\n"
        "    with stackline.zone('z') as zone, stackline.labels(a=1), stackline.span('s'):\n"
        "        zone.text(await named(bare('')))\n"
        "        await named('wrong')\n"
    )
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-version=3.9", "user.py"]
    mypy.append(f"--cache-dir={BUILD}/mypy-user")
    lines = subprocess.run(mypy, env=ENVIRONMENT, capture_output=True, text=True).stdout.split("\n")
    assert [line.split(":")[1] for line in lines if ": error" in line] == ["9"], lines


def is_work(name):
    return name.startswith(("in_loop", "outside", "for_", "threaded_for_")) or name in (
        *("in_generator_held", "in_stepped", "in_shared", "in_a_for_a", "in_b_for_b"),
    )


@pytest.fixture(scope="module", params=["3.9", "debian", "3.13 eager", "3.14", "debian uvloop"])
def scenes(request, tmp_path_factory):
    version, _, mode = request.param.partition(" ")
    output = tmp_path_factory.mktemp("scenes") / "test.sl"
    return record(python_for(version, mode), SCENES, mode, output=output, env=ENVIRONMENT).path


@pytest.mark.slow
def test_a_zone_has_the_samples_of_its_own_task_alone(scenes):
    for zone in CALLS:

        def belongs(name, zone=zone):
            return zone in name.split("_") or (zone == "loop" and name.startswith("for_"))

        assert_selects(scenes, is_work, ["--zone", zone], belongs)


@pytest.mark.slow
def test_labels_follow_tasks_and_their_threads(scenes):
    for value in ("one", "two"):
        options = ["--label", f"request={value}"]
        assert_selects(scenes, is_work, options, lambda name, value=value: name.endswith(value))


@pytest.mark.slow
def test_each_call_counts_once_however_often_it_is_suspended(scenes):
    zones, marks, counters = zone_report(scenes)
    others = {("db", "query"): 1, ("python", "request"): 1}
    assert counts(zones) == {("python", name): count for name, count in CALLS.items()} | others
    assert not any(row["open"] for row in zones.values())
    assert zones["python", "a"]["suspended_s"] > 0.008
    assert counts(marks) == {("python", "ready"): 1}
    assert counters["python", "queue"]["last"] == 2.5
    said = texts(scenes)
    assert "SELECT 1\\n3 rows" in said["query"] and "for work" in said["ready"]

    place = zones["python", "coroutine"]
    assert (place["function"], place["file"]) == ("decorated", str(SCENES))
    assert SCENES.read_text().split("\n")[place["line"] - 1] == '@zone("coroutine")'


@pytest.mark.slow
def test_the_wrapped_loop_still_shows_its_tasks():
    python = python_for("debian", "uvloop")
    path = record(python, SCENES, "uvloop", options=["--idle"], env=ENVIRONMENT).path
    rows = stackline_json("report", path, "--by", "task", "--measure", "cpu")["rows"]
    seconds = {function_of(row["name"]): row["total_s"] for row in rows}
    assert seconds["in_block"] > 0.03  # It works for 64 ms.
    assert seconds.get("[unknown coroutine]", 0) < 0.05 * sum(seconds.values())


@pytest.mark.slow
def test_greenlets_keep_their_own_zones_and_labels():
    python = needs.pip("gevent", "gevent==25.9.1") / "bin/python"
    path = record(python, SCENES, "gevent", env=ENVIRONMENT).path
    for job in "ab":
        for options in (["--zone", job], ["--label", f"request={job}"]):
            assert_selects(path, is_work, options, f"in_{job}_for_{job}".__eq__)
