"""Completion scripts for bash, zsh and fish."""

import re
from shlex import quote

from interface import Command, Option

BASH = """\
# Completion for stackline, made from its own options.

_stackline_offer() {
    local IFS=$'\\n'
    case $1 in
    file) compopt -o filenames 2>/dev/null; COMPREPLY=($(compgen -f -- "$word")) ;;
    folder) compopt -o filenames 2>/dev/null; COMPREPLY=($(compgen -d -- "$word")) ;;
    command) compopt -o filenames 2>/dev/null; COMPREPLY=($(compgen -c -- "$word")) ;;
    user) COMPREPLY=($(compgen -u -- "$word")) ;;
    pid) COMPREPLY=($(cd /proc && compgen -G "${word:-[0-9]}*")) ;;
    choice) shift; COMPREPLY=($(compgen -W "$*" -- "$word")) ;;
    esac
}

# Sets `value` to what the option $2 of the command $1 takes. Fails if it takes nothing.
_stackline_value() {
    case "$1 $2" in
%(values)s
    *) return 1 ;;
    esac
}

_stackline() {
    local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} options operand value at
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _stackline_offer choice %(names)s --help --version
        return
    fi
    case $command in
%(commands)s
    esac
    for ((at = 2; at < COMP_CWORD; at++)); do
        if _stackline_value "$command" "${COMP_WORDS[at]}"; then
            [[ ${COMP_WORDS[at + 1]} == = ]] && ((at++))
            ((++at < COMP_CWORD)) && continue
            [[ $word == = ]] && word=
            _stackline_offer $value
            return
        elif [[ $operand == command && ${COMP_WORDS[at]} != -* ]]; then
            _stackline_offer file
            return
        fi
    done
    if [[ $word == -* || ! $operand ]]; then
        _stackline_offer choice $options
    else
        _stackline_offer $operand
    fi
}

complete -F _stackline stackline
"""

ZSH = """\
#compdef stackline
# Made from the program's own options.

if ((CURRENT == 2)); then
    local -a subcommands=(
%(names)s
    )
    _describe command subcommands
    return
fi
shift words
((CURRENT--))
case $words[1] in
%(commands)s
esac
"""


def brief(option: Option) -> str:
    return option.text.split(";")[0]


def bash(commands: list[Command]) -> str:
    values, cases = [], []
    for command in commands:
        words = " ".join(f"--{option.name}" for option in command.options)
        cases.append(f"    {command.name}) options={quote(words)} operand={command.operand} ;;")
        for option in filter(lambda option: option.value, command.options):
            pattern = " | ".join(quote(f"{command.name} {word}") for word in option.spellings)
            values.append(
                f"    {pattern}) value={quote(' '.join([option.kind, *option.choices]))} ;;"
            )
    names = " ".join(command.name for command in commands)
    return BASH % {"names": names, "values": "\n".join(values), "commands": "\n".join(cases)}


def zsh_specs(option: Option) -> list[str]:
    actions = {"file": "_files", "folder": "_files -/", "pid": "_pids", "user": "_users"}
    action = f"({' '.join(option.choices)})" if option.choices else actions.get(option.kind, " ")
    about = re.sub(r"([][:\\])", r"\\\1", brief(option))
    value = f":{option.value.replace(':', ' ')}:{action}" * bool(option.value)
    joints = {word: "=" if word.startswith("--") else "+" for word in option.spellings}
    return [f"*{word}{joint * bool(value)}[{about}]{value}" for word, joint in joints.items()]


def zsh(commands: list[Command]) -> str:
    operands = {"command": ["*::command:_normal"], "file": ["*:file:_files"], "": []}
    cases = []
    for command in commands:
        specs = [spec for option in command.options for spec in zsh_specs(option)]
        start = "_arguments -s -S" + " -A '-*'" * (command.operand == "command")
        call = " \\\n        ".join([start, *map(quote, specs + operands[command.operand])])
        cases.append(f"{command.name})\n    {call}\n    ;;")
    names = [f"        {quote(f'{command.name}:{command.summary}')}" for command in commands]
    return ZSH % {"names": "\n".join(names), "commands": "\n".join(cases)}


def fish_value(option: Option) -> str:
    offers = {
        "choice": " ".join(option.choices),
        "folder": "(__fish_complete_directories)",
        "pid": "(__fish_complete_pids)",
        "user": "(__fish_complete_users)",
    }
    if option.kind in offers:
        return f" -x -a {quote(offers[option.kind])}"
    return " -r -F" if option.kind == "file" else " -x" * bool(option.value)


def fish(commands: list[Command]) -> str:
    lines = [
        "# Completion for stackline, made from its own options.",
        "function __stackline_is",
        '    set -l words (commandline -opc); test "$words[2]" = "$argv[1]"',
        "end",
        "complete -c stackline -f",
    ]
    for command in commands:
        first = "complete -c stackline -n __stackline_is"
        lines.append(f"{first} -a {command.name} -d {quote(command.summary)}")
        start = f"complete -c stackline -n '__stackline_is {command.name}'"
        if command.operand:
            lines.append(f"{start} -F")
        for option in command.options:
            letter = f" -s {option.letter}" * bool(option.letter)
            about = f" -d {quote(brief(option))}" * bool(option.text)
            lines.append(f"{start}{letter} -l {option.name}{fish_value(option)}{about}")
    return "\n".join(lines) + "\n"
