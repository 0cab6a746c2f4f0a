"""`info` and the `samples` format: what a recording holds, and how far to trust it."""

import re

import pytest
from support.cli import SampleFrame, samples, stackline, stackline_json
from support.synthetic import END_NO_UNWIND_INFO, END_TOO_DEEP, LOST, Frame, Synthetic, mark, python


@pytest.fixture
def recording():
    made = Synthetic(command="sh -c job")
    made.process(99, "/bin/sh", command="sh -c job")
    process = made.process(
        100, "/lib/ld.so", 99, "job -x", "python 3.11.2", program="/bin/job", inner_pid=7
    )
    main = made.thread(process, 100, "MainThread", inner_tid=7)
    worker = made.thread(process, 101, 'a "pool"', inner_tid=8)
    inlined = Frame("add", file="/src/sum.h", line=3, inlined=True)
    made.samples(main, [python("run", "/src/pkg/job.py", 42), inlined], 5, trust=(2, 1, 1, 1))
    made.samples(main, [mark("[truncated stack]"), "deep"], 2, end=END_TOO_DEEP)
    lost = [mark("[stack error]"), Frame("[lost symbol]", flags=LOST)]
    made.samples(worker, lost, at_us=8000, end=END_NO_UNWIND_INFO, trust=(1, 2, 0, 2))
    made.lost_samples, made.lost_events = 3, 4
    made.note("libx.so has no symbols")
    return made.save("stackline.sl")


def test_info_counts_everything(recording):
    info = stackline_json("info")
    expected = {
        "format_version": 1,
        "engine": "bpf",
        "rate_hz": 1000,
        "duration_s": 0.009,
        "samples": 8,
        "lost_samples": 3,
        "lost_events": 4,
        "complete_stacks": 5,
        "truncated_stacks": 2,
        "error_stacks": 1,
        "reasons": {"deeper than the frame limit": 2, "no unwind information": 1},
        "lost_symbols": 1,
        "zones": 0,
        "lost_zones": 0,
        "warnings": ["libx.so has no symbols"],
    }
    assert {key: info[key] for key in expected} == expected
    job, shell = info["processes"]
    no_rss = {"peak_rss_bytes": 0, "peak_rss_is_exact": False, "oom_killed": False}
    assert job == no_rss | {
        "highest_rss": None,
        "last_rss": None,
        "pid": 100,
        "ppid": 99,
        "inner_pid": 7,
        "exe": "/lib/ld.so",
        "program": "/bin/job",
        "command": "job -x",
        "runtime": "python 3.11.2",
        "container": "",
        **dict.fromkeys(["service", "container_name", "pod", "pod_namespace"], ""),
        "samples": 8,
        "threads": 2,
    }
    assert (shell["pid"], shell["inner_pid"], shell["samples"]) == (99, None, 0)


def test_info_as_text(recording):
    lines = [re.sub(" +", " ", line).strip() for line in stackline("info").stdout.split("\n")]
    assert {
        "Engine bpf at 1000 Hz",
        "Lost samples 3",
        "Truncated stacks 2 (25.00%)",
        "1: no unwind information",
        "100 (7 inside) 99 2 8 python 3.11.2 job -x",
        "Note: libx.so has no symbols",
    } <= set(lines)


def test_samples_say_how_far_to_trust_them(recording):
    found = samples(recording)
    assert [sample.time for sample in found] == [ms / 1000 for ms in (0, 1, 2, 3, 4, 5, 6, 8)]
    good, cut, bad = found[0], found[5], found[7]
    assert (good.pid, good.inner_pid, good.tid, good.inner_tid) == (100, 7, 100, 7)
    assert (good.thread, good.status, good.reason) == ("MainThread", "complete", None)
    assert (good.place, good.gil) == ("in Python", "held by this thread")
    assert (good.thread_state, good.pthread_id) == ("match", "match")
    assert good.frames == [
        SampleFrame("job", "root", "", "/bin/job"),
        SampleFrame("run (pkg/job.py:42)", "python", "", "/src/pkg/job.py:42"),
        SampleFrame("add", "native", "/usr/bin/app", "/src/sum.h:3", inlined=True),
    ]
    assert (cut.status, cut.reason, cut.gil) == ("truncated", "deeper than the frame limit", None)
    assert (bad.status, bad.reason) == ("error", "no unwind information")
    assert bad.thread == r"a \x22pool\x22"
    assert (bad.place, bad.gil) == ("outside Python", "held by another thread")
    assert (bad.thread_state, bad.pthread_id) == ("not found", "mismatch")
