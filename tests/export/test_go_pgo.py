"""Go's compiler optimises by our pprof."""

import shutil

import pytest
from support.cli import stackline
from support.go import go_build
from support.record import WORKLOADS, record


@pytest.mark.slow
def test_go_inlines_the_call_that_our_profile_shows_to_be_hot():
    source = shutil.copy(WORKLOADS / "sharing/hot_call.go", ".")
    assert "inlining call to mix" not in go_build(source, "-gcflags=-m")
    stackline("export", record("./program").path, "-o", "cpu.pprof")
    assert "inlining call to mix" in go_build(source, "-pgo=cpu.pprof", "-gcflags=-m")
