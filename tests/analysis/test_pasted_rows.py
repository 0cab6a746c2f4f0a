"""A row that is pasted from a report into --focus, --thread or --zone selects that row."""

import pytest
from support.cli import folded, stackline, stackline_json
from support.namesakes import COUNTS, ROWS, overload, scene, script, self_samples
from support.synthetic import UNNAMED, Frame, Synthetic, mark, one_thread, python
from support.synthetic_zones import WithZones


def selected(text, *options, path="a.sl"):
    return stackline_json("report", path, "--focus", text, *options)["samples"]


@pytest.mark.parametrize("options", ["function", "line", "line --full-filenames", "line -F"])
def test_each_row_selects_itself_alone(options):
    rows = self_samples(scene(), "--by", *options.split())
    assert len(rows) == len(ROWS)
    # A plain word is an expression too, and so also selects all that holds it.
    assert selected("init") == sum(COUNTS[row] for row in ROWS if "init" in row)
    for row, count in rows.items():
        assert row == "init" or selected(row) == count, row


def test_a_line_selects_that_line_and_a_function_all_of_them():
    books = [python("books", "/app.py", line)._replace(short_file="app.py") for line in (4, 5)]
    other = python("books", "/pkg/app.py", 4)
    one_thread({(books[0],): 1, (books[1], "crc"): 2, (other,): 4}).save("a.sl")
    assert selected("books (app.py)") == 3
    assert selected("books (app.py:5)") == selected("  |  `- books (app.py:5) ") == 2
    assert selected("books (app.py:1)", "-F") == 3
    assert selected("books (app.py:6)") == selected("books (pp.py)") == 0


def test_expressions_keep_working():
    scene()
    assert selected("^work$") == selected("^work") == 11 + 12 + 13
    assert selected(r"^index \(views\.py:2\)$") == selected("index (views.py)") == 32 + 33
    assert selected(r"(unique|books)") == 10 + 27
    assert selected(r"^work\(int") == 11


@pytest.mark.parametrize(
    "name", ["operator||", "operator++", "f<int*>::operator()", "(anonymous namespace)::g", "a\tb["]
)
def test_names_with_the_characters_of_expressions(name):
    one_thread({(name,): 1, "operator": 2}).save("a.sl")
    printed = stackline("report", "a.sl").stdout.split("\n")[4].rpartition("  ")[2]
    assert selected(name) == selected(printed) == 1


def test_marks_modules_and_roots():
    unnamed = Frame("[libz.so+0x10]", module="/lib/libz.so", flags=UNNAMED)
    one_thread({(mark("[stack error]"), "read"): 1, (unnamed,): 2, "start": 4}).save("a.sl")
    assert selected("[stack error]") == 1
    assert selected("[libz.so+0x10]") == selected("libz.so") == 2
    assert selected("[truncated stack]") == selected("[libz.so+0x20]") == selected("app") == 0
    assert selected("[no frames]", "--frames", "python") == 6
    assert selected("app (pid 100)", "--root", "process") == 7


def test_a_row_that_a_terminal_has_shortened():
    one_thread({"std::vector<int>::operator[]": 1, "std::vector<int>::operator=": 2}).save("a.sl")
    assert selected("std::vect...perator[]") == 1


@pytest.mark.parametrize("start", ["lock 0x562b05b9c1a0, held in ", "lock 0x10 at ", "lock at "])
def test_a_row_of_locks(start):
    one_thread({(python("append", "/app.py", 18),): 1, "other": 2}).save("a.sl")
    assert selected(start + "append (app.py:18)") == 1


def test_a_row_of_waits():
    made = Synthetic(idle=True)
    thread = made.thread(made.process(1, "/usr/bin/app"), 1, "main")
    for length_us, call in enumerate(["read", "write"], 1):
        stack = [Frame("serve", file="/a.c", line=7), Frame(call, module="/lib/libc.so.6")]
        made.wait(thread, stack, length_us)
    rows = stackline_json("report", made.save("a.sl"), "--by", "wait")["rows"]
    assert rows[0]["where"] == "serve (a.c:7) in write"
    for text in rows[0]["where"], rows[0]["name"]:
        assert folded("a.sl", "--focus", text) == {("app", "serve", "write"): 2}


def test_a_row_of_diff_fits_a_side_that_spells_it_shorter():
    narrow, wide = overload("(int)", 5), overload("(long)", 9)
    one_thread({(narrow,): 1, (script("f", "/a.py", 1),): 8}).save("a.sl")
    one_thread({(narrow,): 2, (wide,): 4}).save("b.sl")
    total = stackline_json("diff", "a.sl", "b.sl", "--focus", "work(int)")["total"]
    assert (total["before_s"], total["after_s"]) == (0.001, 0.002)


def test_threads():
    made = Synthetic()
    process = made.process(1, "/usr/bin/app")
    long = "ThreadPoolExecutor-0_1 of the billing service"
    for tid, name in enumerate(["pool (a)", "pool (a)", "", "a\tb", long], 1):
        made.samples(made.thread(process, tid, name), ["main"], 1 << tid)
    made.save("a.sl")
    rows = {"pool (a)": 6, "pool (a) (tid 2)": 4, "app": 8, "a\\x09b": 16}
    for row, count in (rows | {"ThreadPoolExec...billing service": 32}).items():
        assert stackline_json("report", "a.sl", "--thread", row)["samples"] == count, row
    stackline("report", "a.sl", "--thread", "pool (a) (tid 3)", status=1)


def test_zones():
    made = WithZones()
    thread = made.thread(made.process(1, "/usr/bin/app"), 1, "main")
    made.block(thread, "GET /a?b (x)\t", 0, 2500)
    made.samples(thread, ["main"], 9)
    made.save("a.sl")
    for row in "GET /a?b (x)\t", "GET /a?b (x)\\x09", "GET /a?b (x)\\x09 (1 open)":
        assert stackline_json("report", "a.sl", "--zone", row)["samples"] == 3, row
