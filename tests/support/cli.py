"""Runs the built program."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STACKLINE_BUILD") or ROOT / "build")
STACKLINE = BUILD / "stackline"


def stackline(*arguments, status=0, timeout=120, text=True, **options):
    """The finished process. Its exit status must be `status`, unless that is None."""
    command = [STACKLINE, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=text, timeout=timeout, **options)
    assert status is None or result.returncode == status, result.stderr
    return result


def stackline_json(*arguments):
    return json.loads(stackline(*arguments, "--json").stdout)


def folded(path, *options):
    """{(root, ..., leaf): samples}"""
    stacks = {}
    for line in stackline("export", path, "-f", "folded", *options).stdout.split("\n")[:-1]:
        stack, _, count = line.rpartition(" ")
        frames = tuple(stack.split(";"))
        assert frames not in stacks
        stacks[frames] = int(count)
    return stacks
