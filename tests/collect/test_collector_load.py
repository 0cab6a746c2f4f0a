"""The collector under the synthetic load of a large machine, and reports that merge its threads."""

import subprocess

import pytest
from support.cli import STACKLINE, folded, stackline_json

pytestmark = pytest.mark.slow


def test_every_sample_of_many_threads_is_kept_and_adds_up_by_any_root():
    load = STACKLINE.parent / "tests/bin/tool_collector_load"
    subprocess.run([load, "load.sl", "6000", "30", "10"], check=True, timeout=60)
    info = stackline_json("info", "load.sl")
    assert (info["samples"], info["complete_stacks"], info["lost_samples"]) == (6000, 6000, 0)
    assert [process["samples"] for process in info["processes"] if process["samples"]] == [200] * 30

    merged = folded("load.sl", "--root", "none")
    by_thread = {}
    for stack, count in folded("load.sl", "--root", "thread").items():
        by_thread[stack[1:]] = by_thread.get(stack[1:], 0) + count
    assert merged == by_thread
    assert len(stackline_json("report", "load.sl", "--by", "thread", "--all")["rows"]) == 300
