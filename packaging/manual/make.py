"""make.py COMMANDS.json FOLDER: writes the man page and the completions."""

import sys
from pathlib import Path

import completions
import interface
from man_page import man_page


def main(description: str, folder: str) -> None:
    version, commands = interface.read(Path(description).read_text())
    files = {
        "stackline.1": man_page(commands, version),
        "stackline.bash": completions.bash(commands),
        "_stackline": completions.zsh(commands),
        "stackline.fish": completions.fish(commands),
    }
    Path(folder).mkdir(exist_ok=True)
    for name, text in files.items():
        Path(folder, name).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
