"""Runs clang-tidy, and remembers what has passed, since the whole tree takes minutes."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAM = "clang-tidy"


def output_of(command: Sequence[str], folder: str = ".") -> str:
    return subprocess.check_output(command, cwd=folder, text=True)


def fingerprint(entry: dict[str, str], settings: str) -> str:
    """A digest of all that the verdict depends on, wherever the checkout is."""
    command = shlex.split(entry["command"])
    at = command.index("-o")
    flags = [word for word in command[1:at] + command[at + 2 :] if word != "-c"]
    rule = output_of(["clang", "-w", "-M", *flags], entry["directory"])
    digest = hashlib.sha256((settings + shlex.join(flags)).replace(os.getcwd(), "").encode())
    for name in shlex.split(rule.replace("\\\n", " "))[1:]:
        digest.update(Path(entry["directory"], name).read_bytes())
    return digest.hexdigest()


def check(files: Sequence[str]) -> bool:
    listed = json.loads(Path("build/compile_commands.json").read_text())
    entries = {Path(entry["file"]).resolve(): entry for entry in listed}
    version = output_of([PROGRAM, "--version"]).splitlines()[0]
    settings = version + Path(".clang-tidy").read_text()
    passed = Path(os.environ["STACKLINE_DEV_CACHE"], "clang-tidy")
    passed.mkdir(parents=True, exist_ok=True)

    def check_one(path: Path) -> bool:
        stamp = passed / fingerprint(entries[path], settings)
        if stamp.exists():
            return True
        command = [PROGRAM, "--quiet", "-p", "build", str(path)]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            print(f"{PROGRAM} failed:\n{result.stdout}{result.stderr}", file=sys.stderr)
        else:
            stamp.touch()
        return result.returncode == 0

    paths = [path for name in files if (path := Path(name).resolve()) in entries]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(check_one, paths)))
