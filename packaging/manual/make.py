"""make.py PROGRAM FOLDER: writes the man page and the completions of that stackline."""

import re
import sys
from pathlib import Path

import completions
import interface


def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return r"\&" * escaped.startswith(".") + escaped


def block(text: str) -> list[str]:
    """A paragraph of --help: prose, options or lines to keep as they are, under any title."""
    out, verbatim, in_option = [".PP"], False, False
    for line in text.split("\n"):
        option = interface.OPTION_LINE.match(line)
        is_more = in_option and line.startswith(" " * 10)
        keeps = line.startswith(" ") and not option and not is_more
        if keeps != verbatim:
            out.append(".EX" if keeps else ".EE")
        if option:
            letter, name, value, about = option.groups()
            head = ", ".join(interface.Option(name, letter or "").spellings)
            out += [".TP", rf"\fB{roff(head)}\fR" + (rf" \fI{roff(value)}\fR" if value else "")]
            out += [roff(about)] if about else []
        else:
            out += [".PP"] * (in_option and not is_more)
            out.append(roff(line if keeps else line.strip()))
        verbatim, in_option = keeps, bool(option or is_more)
    return (out[1:] if out[1] == ".TP" else out) + [".EE"] * verbatim


def man_page(commands: list[interface.Command], version: str) -> str:
    sections, shared = [], {}
    for command in commands:
        sections += [f".SS {command.name}"]
        for paragraph in command.help.rstrip().split("\n\n")[1:]:
            title = re.match(r"(Selection|Formats):\n", paragraph)
            if not title:
                sections += block(paragraph)
                continue
            table = re.match(r"( .*\n?)*", paragraph[title.end() :])
            assert table
            shared[title[1].upper()] = table[0].rstrip()
            rest = paragraph[title.end() + table.end() :]
            sections += [".PP", f"See also {title[1].upper()} below.", *([roff(rest)] * bool(rest))]
    for name, text in shared.items():
        sections += [f".SH {name}", *block(text)]
    parts = {
        "version": version,
        "synopsis": "\n.br\n".join(roff(command.usage) for command in commands),
        "commands": "\n".join(sections),
    }
    template = Path(__file__).with_name("stackline.1.in").read_text()
    return re.sub(r"@(\w+)@", lambda match: parts[match[1]], template)


def main(program: str, folder: str) -> None:
    commands = interface.read_commands(program)
    files = {
        "stackline.1": man_page(commands, interface.ask(program, "--version").strip()),
        "stackline.bash": completions.bash(commands),
        "_stackline": completions.zsh(commands),
        "stackline.fish": completions.fish(commands),
    }
    Path(folder).mkdir(exist_ok=True)
    for name, text in files.items():
        Path(folder, name).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
