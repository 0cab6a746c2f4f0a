"""For recordings of workloads/events.c."""

import re

from support.record import in_order

# The calls of query() and of getppid that the modes "ask" and "family" make.
CALLS = {
    "in_thread ask": 200,
    "main start_others in_child ask": 150,
    "main after_exec ask": 70,
    "main first ask": 100,
}


def printed(text):
    return {name: int(value) for name, value in re.findall(r"^(\w+) (-?\d+)$", text, re.MULTILINE)}


def by_caller(made, measure, paths):
    """{path: the weight of the stacks that have its frames, in its order}"""
    stacks = made.stacks("--measure", measure, "--frames", "all").items()
    return {path: sum(n for stack, n in stacks if in_order(stack, path.split())) for path in paths}


def lacking(made, event):
    """How many the recording says that it lacks, at most."""
    pattern = rf"^{re.escape(event)} (?:lacks|may lack up to) (\d+)"
    return sum(map(int, re.findall(pattern, "\n".join(made.info["warnings"]), re.MULTILINE)))
