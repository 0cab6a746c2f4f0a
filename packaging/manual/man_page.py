"""The man page. A section that several commands share is given once, after them."""

import re
from collections import Counter
from pathlib import Path

from interface import Command, Option

Section = tuple[str, str]  # Its title, which may be empty, and its roff.


def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" * escaped.startswith(".") + escaped


def verbatim(text: str) -> str:
    return "\n".join([".EX", *map(roff, text.splitlines()), ".EE"])


def entry(option: Option) -> str:
    value = rf" \fI{roff(option.value)}\fR" * bool(option.value)
    return f".TP\n\\fB{roff(', '.join(option.spellings))}\\fR{value}\n{roff(option.text)}"


def sections_of(command: Command) -> list[Section]:
    groups: list[tuple[str, list[str]]] = []
    for option in command.options:
        if option.title or not groups:
            groups.append((option.title, []))
        if option.name != "help":
            groups[-1][1].append(entry(option))
    sections = [(title, "\n".join(entries)) for title, entries in groups]
    if command.notes:
        sections.append(("", f".PP\n{roff(command.notes)}"))
    if command.appendix:
        sections.append((command.appendix_title, verbatim(command.appendix)))
    return sections


def describe(command: Command, shared: list[Section]) -> list[str]:
    lines = [f".SS {command.name}", roff(command.description)]
    for title, body in sections_of(command):
        if (title, body) in shared:
            lines += [".PP", f"See also {title.upper()} below."]
        else:
            lines += [".PP", f"{roff(title)}:"] * bool(title) + [body]
    examples = "".join(f"  {line}\n" for line in command.examples.splitlines())
    return [*lines, ".PP", "Examples:", verbatim(examples)]


def man_page(commands: list[Command], version: str) -> str:
    uses = Counter(section for command in commands for section in sections_of(command))
    shared = [section for section, count in uses.items() if section[0] and count > 1]
    lines = [line for command in commands for line in describe(command, shared)]
    lines += [f".SH {title.upper()}\n{body}" for title, body in shared]
    forms = [
        f"stackline {command.name} {form}"
        for command in commands
        for form in command.usage.splitlines()
    ]
    parts = {
        "version": f"stackline {version}",
        "synopsis": "\n.br\n".join(map(roff, forms)),
        "commands": "\n".join(lines),
    }
    template = Path(__file__).with_name("stackline.1.in").read_text()
    return re.sub(r"@(\w+)@", lambda match: parts[match[1]], template)
