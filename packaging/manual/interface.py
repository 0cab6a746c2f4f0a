"""The commands and their options, as describe.c writes them from the program's own tables."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    name: str
    letter: str
    value: str  # Like "FILE"; empty for an option that takes none.
    text: str
    title: str  # Of the section that it begins.
    choices: tuple[str, ...]
    completes: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def kind(self) -> str:
        """What to offer for its value: "choice", "file", "folder", "pid", "user" or nothing."""
        return "choice" if self.choices else self.completes


@dataclass
class Command:
    name: str
    summary: str
    usage: str  # A line for each form.
    description: str
    operand: str  # What follows the options: "command", "file" or nothing.
    notes: str
    appendix_title: str
    appendix: str
    examples: str
    options: list[Option]


def read(text: str) -> tuple[str, list[Command]]:
    """The version and the commands, without the options that the help leaves out."""
    data = json.loads(text)
    commands = []
    for command in data["commands"]:
        listed = [row for row in command["options"] if not row.pop("unlisted")]
        options = [
            Option(**row | {"choices": tuple(filter(None, row["choices"].split("|")))})
            for row in listed
        ]
        commands.append(Command(**command | {"options": options}))
    return data["version"], commands
