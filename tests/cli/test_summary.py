"""The summary that `record` ends with."""

import subprocess

from support.cli import BUILD
from support.synthetic import (
    END_COPY_EXHAUSTED,
    END_TOO_DEEP,
    ON_LOCK,
    Frame,
    Synthetic,
    mark,
    one_thread,
    python,
)


def summary(made):
    command = [BUILD / "tests/bin/tool_summary", made.save("a.sl")]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout


def test_own_functions_come_before_native_leaves():
    top, pack = python("<module>", "a.py", 9), python("pack", "a.py", 2)
    deflate = Frame("deflate", module="/lib/libz.so.1")
    made = one_thread({(top, pack, deflate): 70, (top, pack): 10, (top,): 5, "main": 15})
    assert summary(made).split("\n") == [
        "",
        "0.100 s of CPU time in 100 samples",
        "            Self           Total  Own function, with the libraries it calls",
        "  80.0%  0.080 s  80.0%  0.080 s  pack (a.py)",
        "  70.0%  0.070 s                  `- line 2, in deflate",
        "  15.0%  0.015 s  15.0%  0.015 s  main",
        "   5.0%  0.005 s  85.0%  0.085 s  <module> (a.py)",
        "",
        "            Self           Total  Module    Function",
        "  70.0%  0.070 s  70.0%  0.070 s  libz.so   deflate",
        "  15.0%  0.015 s  15.0%  0.015 s  app       main",
        "  10.0%  0.010 s  80.0%  0.080 s  [python]  pack (a.py)",
        "   5.0%  0.005 s  85.0%  0.085 s  [python]  <module> (a.py)",
        "",
        "",
    ]


def test_idle_tasks_on_threads_do_not_push_the_others_down():
    def in_library(name):
        return python(name, "/usr/lib/python3.12/queue.py", 3)

    made = Synthetic(idle=True)
    process = made.process(100, "/usr/bin/python3")
    main, pool = made.thread(process, 100, "main"), made.thread(process, 101, "pool")
    switch = Frame("switch", module="/venv/site-packages/greenlet/_greenlet.so")
    start = switch._replace(name="greenlet::UserGreenlet::inner_bootstrap")
    made.samples(main, [python("<module>", "/srv/app.py", 3), switch], 300)
    made.wait(pool, [start, in_library("run"), in_library("Queue.get")], 9_000_000, ON_LOCK)
    made.suspended(main, [python("load", "/srv/app.py", 9), in_library("recv")], 5, 1_000_000)
    text = summary(made)
    assert text.index("load (srv/app.py)") < text.index("On the CPU")


def test_losses_come_with_their_reasons():
    made = one_thread({"main": 7})
    assert "Python" not in summary(made) and ":" not in summary(made)
    made.samples(1, [mark("[truncated stack]"), "f"], 2, end=END_TOO_DEEP)
    made.samples(1, [mark("[truncated stack]"), "f"], 1, end=END_COPY_EXHAUSTED)
    made.lost_events = 4
    for number in range(10):
        made.note(f"number {number}")
    text = summary(made)
    reasons = "deeper than the frame limit (2), beyond the copy of the stack (1)"
    assert f"Truncated stacks: 3 (30.0%): {reasons}\n" in text
    assert "Lost events: 4" in text
    assert 'Note: number 7\nNote: "stackline info" lists 2 more.\n' in text


def test_a_target_that_waited_gets_a_hint():
    assert "No samples" in summary(Synthetic())
    made = one_thread({"start": 1})
    assert "--idle" not in summary(made)
    made.samples(1, ["exit"], at_us=1_000_000)
    assert "--idle" in summary(made)
