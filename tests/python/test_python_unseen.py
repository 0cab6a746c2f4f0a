"""A program cannot tell that the Python package follows its tasks."""

import json
import os
import subprocess

import pytest
from support.asyncio_runs import python_for
from support.cli import BUILD, STACKLINE
from support.record import WORKLOADS, record
from support.zone_runs import assert_selects

pytestmark = pytest.mark.slow

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
LOOPS = [(version, "asyncio") for version in ("3.9", "3.10", "debian", "3.12", "3.13", "3.14")]
LOOPS += [("3.15", "asyncio"), *((version, "uvloop") for version in ("3.9", "debian", "3.14"))]


def seen_by(python, *arguments, recorder=()):
    command = [*recorder, python, "-X", "dev", WORKLOADS / "python_unseen.py", *arguments]
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0 and not result.stderr, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(("version", "loop"), LOOPS)
def test_importing_or_using_it_shows_nowhere(version, loop):
    python = python_for(version, loop)
    alone = seen_by(python, "without", loop)
    assert len(alone["stacks"]) == 4 and "child's error" in alone and "handler" in alone
    assert seen_by(python, "before", loop) == alone
    assert seen_by(python, "after", loop) == alone
    assert seen_by(python, "used", loop, recorder=[STACKLINE, "record", "-q", "--"]) == alone


@pytest.mark.parametrize(
    ("version", "way"),
    [
        ("debian", "asyncio inside"),
        ("3.13", "asyncio early eager"),
        ("3.9", "uvloop early"),
        ("debian", "uvloop inside"),
        ("3.14", "uvloop late eager"),
    ],
)
def test_tasks_are_followed_from_its_very_first_use(version, way):
    loop, *rest = way.split()
    command = python_for(version, loop), WORKLOADS / "python_first_use.py", loop, *rest
    path = record(*command, env=ENVIRONMENT).path
    is_work = ("in_a", "in_b", "outside").__contains__
    for name in "ab":
        for options in (["--zone", name], ["--label", f"request={name}"]):
            assert_selects(path, is_work, options, f"in_{name}".__eq__)
