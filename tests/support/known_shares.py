"""Builds tests/workloads/known_shares.c."""

import subprocess
from pathlib import Path

from support import needs
from support.cli import ROOT

SOURCE = ROOT / "tests/workloads/known_shares.c"


def build(path, *flags):
    subprocess.run([needs.tool("gcc"), "-O2", "-pthread", *flags, SOURCE, "-o", path], check=True)
    return Path(path).resolve()
