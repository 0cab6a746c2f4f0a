"""What the shared suite does not show of Perl."""

import itertools
import re
import runpy
import subprocess

import pytest
from support import known_calls, replay
from support.cli import ROOT, samples
from support.record import compile_c
from support.runtimes import perl

pytestmark = pytest.mark.slow


def core_folder(version):
    ask = perl.interpreter(version), "-MConfig", "-e", 'print "$Config{archlibexp}/CORE"'
    return subprocess.check_output(ask, text=True)


@pytest.mark.parametrize("version", perl.Perl.versions)
def test_the_offsets_are_those_of_the_headers(version):
    offsets = runpy.run_path(ROOT / "src/runtime/perl/perl_offsets.py")
    headers = core_folder(version)
    for is_threaded in False, True:
        assert offsets["row"](headers, is_threaded) in offsets["TABLE"].read_text()


@pytest.mark.parametrize("version", perl.Perl.versions)
def test_every_instruction_has_a_true_stack(version):
    command = perl.interpreter(version), perl.SCRIPTS / "calls.pl"
    possible, steps = known_calls.possible_stacks(*command), known_calls.take_steps(*command)
    seen = {stack for is_whole, stack in steps if is_whole}
    assert seen == possible
    # From the end of the jump for `die`, until the loop runs again.
    [gap] = known_calls.gaps(steps)
    assert gap < 60


@pytest.mark.parametrize("version", perl.Perl.versions)
def test_no_instruction_shows_a_freed_name_of_a_file(version):
    script = perl.SCRIPTS / "files.pl"
    steps = known_calls.take_steps(perl.interpreter(version), script, FIRST_SIGHT="1")
    files = {file for _, stack in steps for file, _ in stack} - {""}
    # Once in 400 runs, the random key that glibc puts behind 8 bytes reads as the rest of a text.
    assert all(file.isprintable() and "\\" not in file for file in files), files
    assert {file[:8] for file in files} == {str(script)[:8], "(eval 2)", "first.pl", "other.pl"}


@pytest.mark.parametrize("version", perl.Perl.versions)
def test_a_remembered_frame_takes_each_new_name_and_line(version):
    steps = known_calls.take_steps(perl.interpreter(version), perl.SCRIPTS / "names.pl")
    callers = [stack[-2] for _, stack in steps if stack and stack[-1][0] == "main::leaf"]
    wanted = ["plain", *"abcdef", "__ANON__", "first", "second", "__ANON__"]
    changes = [caller for caller, _ in itertools.groupby(callers)]
    assert [name for name, _ in changes[:-3]] == [f"main::{each}" for each in wanted]
    assert changes[-3:] == [("(eval)", line) for line in (1, 2, 3)]


def test_interpreters_that_follow_each_other_keep_their_names():
    core = core_folder("5.44")
    flags = "-w", f"-I{core}", f"-L{core}", "-lperl", f"-Wl,-rpath,{core}"
    program = compile_c("perl/embed.c", *flags, output="embed")

    def turns(run):
        labels = (label for sample in samples(run.path) for label in sample.stack)
        found = (re.fullmatch(r"main::turn(\d+) \(-e:(\d+)\)", label) for label in labels)
        return [(int(each[1]), int(each[2])) for each in found if each]

    run = replay.sampled("--", program, until=lambda run: len(turns(run)) > 4000, terminate=True)
    assert all(number == line for number, line in turns(run))
    for number, later in itertools.pairwise(turns(run)):
        assert number <= later
