"""Runs every linter (`lint`) or every formatter (`format`), on the given files or on all."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import clang_tidy
import javascript_tools
import layers


def tracked_files() -> list[str]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [name for name in names.split("\0") if Path(name).is_file()]


def run(command: Sequence[str], files: Sequence[str]) -> bool:
    """True if there are no files, or the command accepts them. It is quiet unless it fails."""
    if not files:
        return True
    result = subprocess.run([*command, *files], capture_output=True, text=True)
    if result.returncode:
        print(f"{command[0]} failed:\n{result.stdout}{result.stderr}", file=sys.stderr)
    return result.returncode == 0


def javascript(task: str, files: Sequence[str]) -> bool:
    scripts = [name for name in files if name.endswith((".js", ".mjs", ".cjs"))]
    formatted = scripts + [name for name in files if name.endswith(".css")]
    if not formatted:
        return True
    folder = javascript_tools.install()
    programs = folder / "node_modules/.bin"
    prettier = [f"{programs}/prettier", "--cache", "--cache-location=build/prettier.json"]
    if task == "format":
        return run([*prettier, "--write"], formatted)
    viewer_changed = any(name.startswith("viewer/") for name in scripts)
    results = [
        run([*prettier, "--check"], formatted),
        run([f"{programs}/eslint", "--config", f"{folder}/eslint.config.js"], scripts),
        run([f"{programs}/tsc", "--project"], ["viewer"] if viewer_changed else []),
    ]
    return all(results)


def main(task: str, *chosen: str) -> int:
    files = list(chosen) or tracked_files()
    c_files = [name for name in files if name.endswith((".c", ".h", ".cc"))]
    python_files = [name for name in files if name.endswith(".py")]
    scripts = [name for name in files if name in ("dev", ".ci/run") or name.endswith(".sh")]

    if task == "format":
        results = [
            run(["clang-format", "-i"], c_files),
            run(["ruff", "check", "--select", "I", "--fix"], python_files),
            run(["ruff", "format"], python_files),
            javascript(task, files),
        ]
        return 0 if all(results) else 1

    os.environ["MYPYPATH"] = "tests"
    results = [
        run(["clang-format", "--dry-run", "--Werror"], c_files),
        run(["ruff", "check"], python_files),
        run(["ruff", "format", "--check"], python_files),
        run(["mypy"], [name for name in python_files if not name.startswith("tests/")]),
        run(["shellcheck"], scripts),
        javascript(task, files),
        not c_files or layers.check(),
        clang_tidy.check(c_files),
    ]
    print("lint passed" if all(results) else "lint failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
