"""stackline annotate."""

import os
from pathlib import Path

import pytest
from support.cli import stackline, stackline_json
from support.record import WORKLOADS, compile_c, record
from support.synthetic import Frame, managed, one_thread, python

SOURCE = """import re


class Cart:
    def total(self, depth):
        words = re.split("a", self.text)  # \x1b[31m
\t\t
        return self.total(depth - 1) + len(words)


def other():
    pass
"""


def saved(text=SOURCE):
    """A recording that was made after its source was written."""
    file = Path("shop/cart.py").absolute()
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(text.encode())
    os.utime(file, (0, 0))
    split, again = (python("Cart.total", str(file), line, first_line=5) for line in (6, 8))
    stacks = {
        (split, python("split", "/usr/lib/python3.12/re/__init__.py", 9)): 10,
        (split, "PyUnicode_Split"): 4,
        (again, again, split): 2,
        (again, again): 1,
        (python("other", str(file), 12, first_line=11),): 20,
    }
    return one_thread(stacks).save("a.sl")


def lines(*arguments):
    rows = stackline_json("annotate", *arguments)["rows"]
    return [(row["line"], row["self_samples"], row["total_samples"], row["text"]) for row in rows]


EXPECTED = [
    (line, *samples, SOURCE.split("\n")[line - 1])
    for line, samples in {5: (0, 0), 6: (6, 16), 7: (0, 0), 8: (1, 3)}.items()
]
WITHOUT_SOURCE = [(6, 6, 16, ""), (8, 1, 3, "")]


@pytest.mark.parametrize("name", ["Cart.total", "total", "Cart.total (shop/cart.py)", "^Ca.*al"])
def test_each_line_has_its_samples_and_recursion_counts_once(name):
    assert lines(name, saved()) == EXPECTED


def test_text_stays_text():
    text = stackline("annotate", "total", saved()).stdout
    assert "Cart.total (shop/cart.py): 0.017 s in all, 0.007 s of its own" in text
    assert "94.1%  0.016 s  35.3%  0.006 s     6          words = " in text
    assert "# \\x1b[31m\n" in text


def test_a_file_as_windows_saves_it():
    assert lines("total", saved("\ufeff" + SOURCE.replace("\n", "\r\n"))) == EXPECTED


def test_all_that_match_come_heaviest_first():
    rows = stackline_json("annotate", "cart.py", saved())["rows"]
    assert list(dict.fromkeys(row["function"] for row in rows)) == ["other", "Cart.total"]
    assert "1 more match" in stackline("annotate", "cart.py", "a.sl", "-n", "1").stdout


def test_source_that_has_moved_is_not_shown_beside_the_numbers():
    saved()
    Path("shop/cart.py").write_text("\n" + SOURCE)
    assert lines("total", "a.sl") == WITHOUT_SOURCE
    assert "it has changed since the recording" in stackline("annotate", "total", "a.sl").stdout
    Path("shop/cart.py").write_text(SOURCE)
    assert "its lines may differ" in stackline("annotate", "total", "a.sl").stdout


def test_source_is_found_under_another_folder():
    saved()
    Path("checkout").mkdir()
    Path("shop").rename("checkout/shop")
    assert lines("total", "a.sl") == WITHOUT_SOURCE
    assert lines("total", "a.sl", "--source-dir", "checkout") == EXPECTED

    Path("src/shop").mkdir(parents=True)
    Path("src/shop/A.java").write_text("class A {\n  int f() {\n    return 1;\n  }\n}\n")
    one_thread({(managed("java", "shop.A.f", "shop/A.java", 3, 0),): 5}).save("java.sl")
    assert lines("f", "java.sl", "--source-dir", "src")[1] == (3, 5, 5, "    return 1;")


def test_a_recording_cannot_have_any_file_shown():
    Path("keys").write_text("def f():\n    secret\n")
    one_thread({(python("f", str(Path("keys").absolute()), 2),): 1}).save("a.sl")
    assert lines("f", "a.sl") == [(2, 1, 1, "")]


def test_what_cannot_be_annotated_is_named():
    one_thread({("main", Frame("work")): 1}).save("a.sl")
    assert "no function with samples matches" in stackline("annotate", "x", "a.sl", status=1).stderr
    assert "Compile it with -g" in stackline("annotate", "work", "a.sl", status=1).stderr
    assert "name of a function first" in stackline("annotate", "a.sl", status=2).stderr


def test_a_native_function_has_what_was_inlined_into_it():
    record(compile_c("two_lines.c", "-g"))
    source = (WORKLOADS / "two_lines.c").read_text().split("\n")
    both = lines("both", "test.sl")
    assert [row[3] for row in both] == source[16:22]
    assert both[3][2] > 1.5 * both[2][2] > 0

    rows = stackline_json("report", "test.sl", "--no-inline")["rows"]
    (truth,) = (row["self_samples"] for row in rows if row["name"] == "repeat")
    assert sum(row[1] for row in lines("repeat", "test.sl")) == truth > 100
