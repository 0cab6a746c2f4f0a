"""Until the very end of an exec, a thread's saved registers are the old program's."""

import subprocess

import pytest
from support.cli import BUILD, samples


def ticks(*letters):
    """See tool_exec_ticks.c."""
    subprocess.run([BUILD / "tests/bin/tool_exec_ticks", "a.sl", *letters], check=True, timeout=60)
    return samples("a.sl", "--root", "none")


def has_user_frame(sample):
    return any(frame.kind != "kernel" for frame in sample.frames)


def test_a_tick_within_an_exec_has_only_its_kernel_frames():
    found = [(s.status, [frame.kind for frame in s.frames]) for s in ticks("ok", "okc", "ok")]
    assert found == [("complete", ["kernel"])] * 3


@pytest.mark.parametrize("first", ["nk", "nkc", "n", "o"])
def test_no_stack_is_left_out_once_the_new_program_has_been_met(first):
    """Only the new program can be in user mode, even if its code has not been announced."""
    assert [has_user_frame(sample) for sample in ticks("ok", first, "ok")] == [False, True, True]
