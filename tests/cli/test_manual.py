"""The help, the man page and the completions, against each other and the parser."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from support import needs
from support.cli import BUILD, COMMANDS, stackline

MANUAL = BUILD / "manual"


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=100, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def bash(line):
    words = " ".join(map(shlex.quote, line.replace("=", " = ").split(" ")))
    script = f"COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _stackline"
    script = f'. {MANUAL}/stackline.bash; {script}; printf "%s\\n" "${{COMPREPLY[@]}}"'
    return set(output("bash", "-c", script).split())


def fish(line):
    script = f"source {MANUAL}/stackline.fish; complete -C {shlex.quote(line)}"
    home = os.environ | {"HOME": str(Path.cwd().parent)}
    offers = output(needs.tool("fish"), "--no-config", "-c", script, env=home).splitlines()
    return {offer.split("\t")[0].rpartition("=")[2] for offer in offers}


# Presses Tab in an interactive zsh, in which compadd also prints what it is given.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D"
zpty -w shell 'compadd() { local -a hits; [[ ${@[1,(i)(-|--)]} == *-(O|A|D)\ * ]] ||
    { builtin compadd -O hits "$@"; print -l -- $hits >>offers }; builtin compadd "$@" }'
zpty -w shell 'finish() { exit }; comppostfuncs=(finish); setopt no_beep'
zpty -w -n shell "$2"$'\t'
while zpty -r shell line; do :; done
"""


def zsh(line):
    offers = Path("offers")
    offers.write_text("")
    output(needs.tool("zsh"), "-f", "-c", ZSH, "zsh", MANUAL, line)
    return set(offers.read_text().split()) - {"offers"}


@pytest.mark.slow
@pytest.mark.parametrize("complete", [bash, fish, zsh])
def test_completion_in_the_shell_itself(complete):
    Path("run.sl").touch()
    assert complete("stackline ") >= set(COMMANDS)
    assert complete("stackline re") == {"record", "report"}
    assert complete("stackline record --no") >= {"--nonblocking", "--no-open"}
    assert complete("stackline record -r 99 --engine p") == {"perf", "ptrace"}
    assert complete("stackline report --by=w") == {"wait"}
    assert complete("stackline top --frames m") == {"mixed", "managed"}
    assert complete("stackline report --measure o") == {"off-cpu"}
    assert complete("stackline export -f fo") == {"folded"}
    assert complete("stackline report ru") == {"run.sl"}
    assert complete("stackline record -o ru") == {"run.sl"}
    assert complete("stackline record --user nobod") == {"nobody"}
    assert complete("stackline record --rate ru") == set()


@pytest.fixture(scope="module")
def man_page():
    environment = os.environ | {"MANWIDTH": "100", "LC_ALL": "C.UTF-8"}
    return output(needs.tool("man"), "--warnings=w", "-l", MANUAL / "stackline.1", env=environment)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_options_of_the_help_are_offered(command):
    listed = re.findall(r"^  (?:-\w, |    )(--[a-z-]+)", stackline(command, "-h").stdout, re.M)
    assert {*listed, "--help"} == bash(f"stackline {command} --")


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_what_is_offered_is_accepted_and_described(command, man_page):
    offered = bash(f"stackline {command} --")
    for name in offered:
        assert "unknown option" not in stackline(command, f"{name}=?", "-h", status=None).stderr

    section = re.search(rf"^   {command}\n(.*?)^ {{0,3}}\w", man_page, re.S | re.M)[1]
    if "SELECTION" in section:
        section += man_page.partition("\nSELECTION\n")[2]
    assert offered - {"--help"} <= set(re.findall(r"--[a-z-]+", section))
    assert f"stackline {command}" in section.partition("Examples:")[2]
