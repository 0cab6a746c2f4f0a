"""Images of real interpreters: one for each way of chaining frames and of encoding lines."""

import subprocess

from support import needs, pythons, sanitized
from support.cli import ROOT

SCENES = [("3.8",), ("3.10",), ("debian", "tasks"), ("3.13", "tasks"), ("3.14",)]


def seeds():
    needs.root()
    tool = sanitized.build("take_python_image") / "tests/fuzz/take_python_image"
    script = ROOT / "tests/workloads/python_image.py"
    same_each_time = "unshare", "--pid", "--fork", "--mount-proc", "setarch", "-R"
    environment = {"PATH": "/usr/bin", "PYTHONHASHSEED": "0"}
    old = ROOT / "tests/workloads/python/old_scenes.py", "image", tool
    runs = [(version, script, tool, *scene) for version, *scene in SCENES]
    for version, *arguments in [*runs, ("2.7", *old), ("3.4", *old)]:
        line = [*same_each_time, pythons.python(version), "-S", *arguments]
        yield subprocess.check_output(line, env=environment, cwd="/", timeout=120)
