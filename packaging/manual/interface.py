"""Learns the commands and their options from the built program, so that nothing can drift from it.

The texts come from --help. Whether an option exists, and what it takes, is asked of the parser.
"""

import re
import subprocess
from dataclasses import dataclass, field

OPTION_LINE = re.compile(r"  (?:-(\w), |    |)--([a-z][a-z-]*)(?: (\S+))?(?:  +(.*))?$")
FILE_VALUES = {"FILE", "OUT"}


@dataclass
class Option:
    name: str
    letter: str = ""
    value: str = ""  # Like "FILE"; empty for an option that takes none.
    text: str = ""
    choices: list[str] = field(default_factory=list)

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]

    @property
    def kind(self) -> str:
        """What to offer for its value: "choice", "file", "folder", "pid", "user" or nothing."""
        if self.choices:
            return "choice"
        if self.value in FILE_VALUES:
            return "file"
        by_name = {"pid": "pid", "user": "user"}
        return "folder" if self.value == "DIR" else by_name.get(self.name, "")


@dataclass
class Command:
    name: str
    summary: str
    help: str
    options: list[Option]

    @property
    def usage(self) -> str:
        return " ".join(self.help.split("\n\n")[0].removeprefix("usage:").split())

    @property
    def operand(self) -> str:
        """What follows the options: "command", "file" or nothing."""
        if "COMMAND" in self.usage:
            return "command"
        return "file" if re.search(r"\[FILE|BEFORE|perf\.data", self.usage) else ""


def ask(program: str, *arguments: str) -> str:
    result = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=60)
    return result.stdout + result.stderr


def listed_options(text: str) -> dict[str, Option]:
    options: dict[str, Option] = {}
    last = None
    for line in text.split("\n"):
        if match := OPTION_LINE.match(line):
            letter, name, value, about = (part or "" for part in match.groups())
            last = Option(name, letter, value, about)
            options.setdefault(name, last)
        elif last and line.startswith(" " * 10):
            last.text = f"{last.text} {line.strip()}".strip()
        else:
            last = None
    for name in re.findall(r"(?<![\w-])--([a-z][a-z-]*)", text.partition("\nExamples:")[0]):
        options.setdefault(name, Option(name))
    return options


def read_command(program: str, name: str, summary: str) -> Command:
    text = ask(program, name, "--help")
    options = []
    for option in listed_options(text).values():
        answer = ask(program, name, f"--{option.name}=?", "--help")
        if "unknown option" in answer:
            continue
        option.value = "" if "takes no value" in answer else option.value or "VALUE"
        if match := re.search(r'takes (\S+\|\S+), not "|The formats are (.*)\.', answer):
            option.choices = re.split(r"\||, ", match[1] or match[2])
        options.append(option)
    return Command(name, summary, text, [*options, Option("help", "h", text="show the options")])


def read_commands(program: str) -> list[Command]:
    table = ask(program, "--help").split("\n\n")[2]
    return [read_command(program, *line.split(maxsplit=1)) for line in table.split("\n")]
