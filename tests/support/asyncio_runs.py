"""The interpreters and programs of the asyncio tests, and their await chains."""

import itertools
import re

from support import needs, pythons
from support.cli import stackline
from support.record import WORKLOADS

VERSIONS = [version for version in pythons.ALL if pythons.minor(version) >= 11]
SCENES, SERVER, HAZARDS = (WORKLOADS / f"asyncio/{n}.py" for n in ("scenes", "server", "hazards"))


def python_for(version, mode):
    if mode != "uvloop":
        return pythons.python(version)
    prefix = needs.pip(f"uvloop-{version}", "uvloop==0.22.1", python=pythons.python(version))
    return prefix / "bin/python"


class TaskSample:
    """`chain` is the Python frames from the root on, as (name, line)."""

    def __init__(self, text):
        head, *lines = text.split("\n")
        fields = {key: value.strip('"') for key, value in re.findall(r'(\w+)=("[^"]*"|\S+)', head)}
        self.time, self.pid = float(fields["time"]), int(fields["pid"])
        self.thread, self.status = fields["thread"], fields["status"]
        self.task = fields.get("task", "").partition(" (")[0]
        self.suspended = int(fields.get("suspended_tasks", 0))
        found = (re.match(r"\t(.*) \(.*?(?::(\d+))?\)\tpython", line) for line in reversed(lines))
        self.chain = tuple((match[1], int(match[2] or 0)) for match in found if match)
        self.names = tuple(name for name, _ in self.chain)


def samples_text(path, measure, *options):
    """Empty for a recording that has none of them yet."""
    result = stackline("export", path, "-f", "samples", "--measure", measure, *options, status=None)
    assert result.returncode == 0 or re.search("holds no .*tasks", result.stderr), result.stderr
    return result.stdout


def samples_of(path, measure):
    text = samples_text(path, measure)
    return [TaskSample(block) for block in text.split("\n\n")[:-1]]


def suspended_of(path):
    return [sample for sample in samples_of(path, "task") if sample.suspended]


def rounds_of(path):
    """The suspended tasks, in a list for each time that the recorder read them."""
    by_time = itertools.groupby(suspended_of(path), lambda sample: sample.time)
    return [list(found) for _, found in by_time]
