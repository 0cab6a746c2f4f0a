"""Frames of functions that share their names, for synthetic recordings."""

from support.cli import stackline_json
from support.synthetic import GLOBAL, PYTHON, Frame, kernel, one_thread


def static(name, source, first_line, **more):
    facts = {"file": source, "line": first_line + 1, "source": source, "first_line": first_line}
    return Frame(name, **facts | more)


def overload(signature, first_line, source="/src/m.cc", **more):
    return static("work", source, first_line, signature=signature, flags=GLOBAL, **more)


def script(name, file, first_line, **more):
    """A function of a Python file that is in no package."""
    short_file = file.rpartition("/")[2]
    return Frame(name, PYTHON, file, first_line + 1, "", short_file, first_line, **more)


# {the row of --by function: a frame}
ROWS = {
    "unique": static("unique", "/src/m.cc", 1),
    "work(int)": overload("(int)", 5),
    "work(char const*, ...) const": overload("(char const*, ...) const", 9),
    "work (m.cc:20)": static("work", "/src/m.cc", 20),
    "helper (a.c)": static("helper", "/src/a.c", 3),
    "helper (x/b.c)": static("helper", "/src/x/b.c", 3),
    "helper (y/b.c)": static("helper", "/src/y/b.c", 3),
    "bare#1": Frame("bare", source="u.c", variant=4),
    "bare#2": Frame("bare", source="u.c", variant=7),
    "V::operator[] (v.cc:10)": static("V::operator[]", "/src/v.cc", 10),
    "V::operator[] (v.cc:14)": static("V::operator[]", "/src/v.cc", 14),
    "init": Frame("init", flags=GLOBAL),
    "init (liba.so)": Frame("init", module="/lib/liba.so", flags=GLOBAL),
    "init (one/libb.so)": Frame("init", module="/one/libb.so", flags=GLOBAL),
    "init (two/libb.so)": Frame("init", module="/two/libb.so", flags=GLOBAL),
    "probe_[k]": kernel("probe"),
    "probe_[k] ([nvme])": kernel("probe")._replace(module="[nvme]"),
    "books (app.py)": script("books", "/srv/app.py", 3),
    "Box.size (app.py:10)": script("Box.size", "/srv/app.py", 10),
    "Box.size (app.py:14)": script("Box.size", "/srv/app.py", 14),
    "<lambda>#1 (app.py)": script("<lambda>", "/srv/app.py", 30, variant=9),
    "<lambda>#2 (app.py)": script("<lambda>", "/srv/app.py", 30, variant=25),
    "index (orders/views.py)": script("index", "/srv/orders/views.py", 1),
    "index (users/views.py)": script("index", "/srv/users/views.py", 1),
}
# Each has a count of its own, by which it is known whatever it is called.
COUNTS = {row: 10 + number for number, row in enumerate(ROWS)}


def scene(path="a.sl", **session):
    return one_thread({(ROWS[row],): count for row, count in COUNTS.items()}, **session).save(path)


def self_samples(*arguments):
    """{name: samples} of a report, in which no name may stand twice."""
    rows = [row for row in stackline_json("report", *arguments)["rows"] if row["self_samples"]]
    found = {row["name"]: row["self_samples"] for row in rows}
    assert len(found) == len(rows), rows
    return found
