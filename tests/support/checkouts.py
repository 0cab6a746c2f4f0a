"""For the tests that build and install outside the checkout."""

import os
import shutil
import subprocess

from support.cli import ROOT


def run(*command, cwd=None, timeout=550, **settings):
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    result = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=timeout
    )
    assert result.returncode == 0, (result.stdout + result.stderr)[-3000:]
    return result.stdout


def copy_of_checkout(folder):
    """A repository with the files as they are now, committed or not."""
    names = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "Copy"]):
        run("git", *step, cwd=folder)
    return folder
