"""Readers do well with a language that they have never heard of, and with several."""

import subprocess

from support.cli import BUILD, folded, stackline, stackline_json
from support.synthetic import Synthetic, managed, python

END_MANAGED_UNREADABLE = 9
TOTAL = managed("zork", "Cart#total", "/srv/shop/cart.zk", 42)
RUN = python("run", "/srv/app/main.py", 3)


def recording(runtime, *stacks, end=0):
    made = Synthetic(idle=True)
    thread = made.thread(made.process(100, "/usr/bin/app", runtime=runtime), 100, "main")
    for stack in stacks:
        made.samples(thread, stack, count=10, end=end)
    return made.save("a.sl")


def summary(path):
    line = [BUILD / "tests/bin/tool_summary", path]
    result = subprocess.run(line, capture_output=True, text=True, check=True, timeout=60)
    return result.stdout + result.stderr


def test_frames_have_their_language():
    path = recording("zork 1.0", ["main", TOTAL, "malloc"])
    rows = stackline_json("report", path, "--by", "line")["rows"]
    assert {row["name"]: row["kind"] for row in rows} == {
        "main": "native",
        "Cart#total (shop/cart.zk:42)": "zork",
        "malloc": "native",
    }
    assert "[zork]  Cart#total (shop/cart.zk)" in stackline("report", path).stdout
    assert "Zork function, with the native code it calls" in summary(path)


def test_frames_managed_keeps_all_languages_and_python_only_its_own():
    path = recording("python 3.11.2, zork 1.0", ["main", RUN, "call", TOTAL, "malloc"])
    run, total = "run (app/main.py:3)", "Cart#total (shop/cart.zk:42)"
    assert folded(path, "--measure", "cpu", "--frames", "managed") == {("app", run, total): 10}
    assert folded(path, "--measure", "cpu", "--frames", "python") == {("app", run): 10}
    assert "Managed function, with" in summary(path)


def test_a_reason_names_the_language_even_if_no_frame_of_it_was_read():
    for runtime, title in ("python 3.9.1", "Python"), ("zork 1.0", "Zork"), ("a 1, b 2", "managed"):
        path = recording(runtime, ["main"], end=END_MANAGED_UNREADABLE)
        assert stackline_json("info", path)["reasons"] == {f"unreadable {title} frames": 10}
        assert f"unreadable {title} frames" in stackline("report", path).stdout


def test_a_wait_is_placed_in_the_own_code_of_any_language():
    made = Synthetic(idle=True)
    thread = made.thread(made.process(100, "/usr/bin/app", runtime="zork 1.0"), 100, "main")
    made.wait(thread, [TOTAL, managed("zork", "get", "/usr/lib/zork/1.0/http.zk", 7)], 5000)
    [row] = stackline_json("report", made.save("a.sl"), "--by", "wait")["rows"]
    assert row["where"] == "Cart#total (shop/cart.zk:42) in get (1.0/http.zk:7)"
