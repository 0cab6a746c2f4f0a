"""Runs the commands of docs/tutorial.md, and remakes the output and the pictures on that page.

usage, as root and in the tests' environment: PYTHONPATH=tests python tools/remake_tutorial.py
"""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile

from support import browser, viewer
from support.cli import BUILD, ROOT, stackline

PAGE = ROOT / "docs/tutorial.md"
PICTURES = ROOT / "docs/tutorial"
CONSOLE = re.compile(r"(?<=```console\n).*?(?=```)", re.S)


def transcript(block: re.Match[str]) -> str:
    """The block's commands, each with what it prints now."""
    text = ""
    for line in block[0].splitlines(keepends=True):
        if line.startswith("$ "):
            text += line + subprocess.check_output(
                line[2:].removeprefix("sudo "),
                shell=True,
                text=True,
                stderr=subprocess.STDOUT,
                env=os.environ | {"PATH": f"{BUILD}:/usr/bin"},
            )
    return text


def take_pictures() -> None:
    size = {"width": 1000, "height": 480}
    with browser.launch() as chromium:
        with viewer.view(chromium, "before.sl", "--source", "whole", viewport=size) as view:
            view.settle()
            view.page.screenshot(path=PICTURES / "flame-graph.png")
            view.click("#busiest .entry:has-text('count_visitors')")
            if "if user not in seen" not in view.source()[25][2]:
                raise SystemExit("the source tab does not show what the page says")
            view.page.screenshot(path=PICTURES / "source.png")
        stackline("diff", "before.sl", "after.sl", "--frames", "python", "-o", "diff.html")
        with browser.visit(chromium, "diff.html", viewport=size) as page:
            page.screenshot(path=PICTURES / "diff.png")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="tutorial-") as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        text = CONSOLE.sub(transcript, PAGE.read_text())
        take_pictures()
    PAGE.write_text(text)


if __name__ == "__main__":
    main()
