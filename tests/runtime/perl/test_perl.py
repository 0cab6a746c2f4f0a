"""What the shared suite does not show of Perl."""

import runpy
import subprocess

import pytest
from support import known_calls
from support.cli import ROOT
from support.runtimes import perl

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("version", perl.Perl.versions)
def test_the_offsets_are_those_of_the_headers(version):
    offsets = runpy.run_path(ROOT / "src/runtime/perl/perl_offsets.py")
    ask = perl.interpreter(version), "-MConfig", "-e", 'print "$Config{archlibexp}/CORE"'
    headers = subprocess.check_output(ask, text=True)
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
