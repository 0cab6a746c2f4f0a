"""A page holds the source of the functions that were sampled, and of other code the lines."""

import ast
import json
import os
import random
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from support import browser, needs
from support.cli import samples, stackline
from support.go import go_build
from support.record import WORKLOADS, compile_c, record
from support.synthetic import JIT, Frame, managed, one_thread, python
from support.viewer import view

SHARING = WORKLOADS / "sharing"


def files_in(page):
    return json.loads(re.search(r'id="profile">(.*?)</script>', page)[1])["files"]


def export(*options):
    return stackline("export", "test.sl", "-f", "html", "-o", "-", *options)


def write(name, text):
    """A file that is older than any recording."""
    path = Path(name).resolve()
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    os.utime(path, (0, 0))
    return str(path)


def shown(frames, *options):
    """{line: text} of the one file that these frames are in."""
    one_thread({(frame,): 1 for frame in frames}).save("test.sl")
    (file,) = files_in(export(*options).stdout)
    lines = enumerate(file.get("text", "").split("\n"), 1)
    return {number: text for number, text in lines if text.strip()}


def go_program(source):
    go_build(source)
    return ["./program"]


def rust_build(source):
    rustc = shutil.which("rustc") or needs.conda("rust", "rust=1.85") / "bin/rustc"
    subprocess.run([rustc, "-g", "-O", "-Clinker=gcc", "-o", "program", source], check=True)
    return ["./program"]


BUILDS = {
    "py": lambda source: ["/usr/bin/python3", source],
    "c": lambda source: [compile_c(source, "-g")],
    "cc": lambda source: [compile_c(source, "-g", "-O0", compiler="g++")],
    "go": go_program,
    "rs": rust_build,
}


@pytest.mark.parametrize(
    "language", ["py", "c", *(pytest.param(x, marks=pytest.mark.slow) for x in ("cc", "go", "rs"))]
)
def test_a_real_program_keeps_its_tokens(language):
    source = Path(shutil.copy(SHARING / f"tokens.{language}", ".")).resolve()
    record(*BUILDS[language](source))
    lines = source.read_text().splitlines()
    result = export()
    (file,) = [file for file in files_in(result.stdout) if file["path"] == str(source)]
    kept = file["text"].splitlines()
    # Even the line of a constant takes a moment to run.
    sampled = {frame.source for sample in samples("test.sl") for frame in sample.frames}
    for number, line in enumerate(lines, 1):
        assert "HIDDEN" not in line or f"{source}:{number}" in sampled or not kept[number - 1]
    assert result.stdout.count("HIDDEN") == file["text"].count("HIDDEN") <= 1
    assert [line for line in kept[1:] if "KEPT" in line] == [x for x in lines[1:] if "KEPT" in x]
    assert all(line in ("", whole) for line, whole in zip(kept, lines, strict=True))
    assert re.fullmatch(r"The page holds the source of the sampled functions, .*\n", result.stderr)

    result = export("--source", "whole")
    assert source.read_text() in [file.get("text") for file in files_in(result.stdout)]
    assert "whole source file" in result.stderr
    result = export("--source", "none")
    assert not any("text" in file for file in files_in(result.stdout)) and not result.stderr


def test_view_has_whole_files_and_record_the_sampled_code():
    command = "/usr/bin/python3", shutil.copy(SHARING / "tokens.py", ".")
    record(*command)
    env = os.environ | {"TMPDIR": "."}
    for options, is_whole in (((), True), (("--source", "sampled"), False)):
        page = Path(stackline("view", "test.sl", "--no-open", *options, env=env).stdout.strip())
        assert ("HIDDEN method" in page.read_text()) == is_whole
    said = stackline("record", "-o", "a.html", "--", *command).stderr
    assert (
        "KEPT method" in Path("a.html").read_text()
        and "HIDDEN method" not in Path("a.html").read_text()
    )
    assert said.count("source of the sampled functions") == 1


def own_lines(function):
    """By Python's parser: the function less the bodies of what it defines."""
    lines = set(range(function.lineno, function.end_lineno + 1))
    for node in ast.walk(function):
        if node is not function and isinstance(node, DEFINITIONS):
            lines -= set(range(min(node.lineno + 1, node.end_lineno), node.end_lineno + 1))
    return lines


DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef


@pytest.mark.parametrize(
    "module", ["argparse", "asyncio/tasks", "dataclasses", "doctest", "typing", "_pydecimal"]
)
def test_functions_end_where_python_says(module):
    text = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text()
    path, lines = write("a.py", text), text.split("\n")
    tree = ast.parse(text)
    scopes = [tree, *(node for node in tree.body if isinstance(node, ast.ClassDef))]
    functions = [x for scope in scopes for x in scope.body if isinstance(x, DEFINITIONS[:2])]
    chosen = random.Random(module).sample(functions, len(functions) // 2)
    frames = [
        python(x.name, path, x.lineno, min(y.lineno for y in [x, *x.decorator_list]))
        for x in chosen
    ]
    found, expected = set(shown(frames)), set().union(*map(own_lines, chosen))

    def code(numbers):
        return {number for number in numbers if lines[number - 1].strip()[:1] not in ("", "#")}

    assert code(found) == code(expected)


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_files_as_editors_save_them(start, end):
    lines = [b"def f():", b"\tx = 'a\\", b"b'", b"\treturn x  # \xe9", b"KEY = 1"]
    path = write("a.py", start + end.join(lines))
    assert set(shown([python("f", path, 2)])) == {1, 2, 3, 4}


MODULE = "KEY = 1\ndef f():\n    return [x for x in y]\nTABLE = {\n    1: lambda: 2,\n    3: 4}\n"


def test_code_that_is_no_function_gives_only_its_line():
    path = write("a.py", MODULE)
    assert set(shown([python("<module>", path, 4), python("<lambda>", path, 5, 5)])) == {4, 5}
    path = write("a.jl", "key = 1\nfunction f()\n    2\nend\n")
    assert set(shown([Frame("f", JIT, path, 3)])) == {3}


CART = """\
KEY = 1
class Cart
  RATE = "it's"
  def total # of (all
    items.sum do |item|
      item.price
    end
  rescue Error
    0
  end
  private def self.empty?(cart)
    text = ''''
  end
  def one; 1; end
  OTHER = 2
  def unsampled
    3
  end
end
"""


@pytest.mark.parametrize(
    ("name", "first", "line", "lines"),
    [
        ("Cart#total", 4, 5, range(4, 11)),
        ("total", 4, 5, range(4, 11)),
        ("Cart.empty?", 11, 12, [11, 12, 13]),
        ("Cart#one", 14, 14, [14]),
        ("block in Cart#total", 5, 6, [6]),
        ("<class:Cart>", 2, 3, [3]),
        ("<main>", 1, 2, [2]),
        ("Cart#moved", 16, 17, [17]),
    ],
)
def test_a_ruby_method_ends_at_its_end(name, first, line, lines):
    assert set(shown([managed("ruby", name, write("a.rb", CART), line, first)])) == set(lines)


def test_a_file_is_source_by_its_own_name_and_text_whatever_its_language_is_said_to_be():
    def lines(language, name, text):
        return set(shown([managed(language, "f", write(name, text), 3, 2)]))

    assert lines("zork", "a.lua", "key = 1\nfunction f()\n  g()\nend\n") == {3}
    assert lines("ruby", "tool", "#!/usr/bin/env ruby\ndef f\n  g\nend\nKEY = 1\n") == {2, 3, 4}
    assert not lines("sh", "deploy", "#!/bin/sh\nf() {\n  g\n}\n")
    assert not lines("ini", "a.ini", "[a]\nf()\nkey = 1\n")


def test_a_function_without_a_first_line_is_found_by_its_name():
    text = "const a = {\n  total(x) {\n    return `}`;\n  },\n  key() { return 1; },\n};\n"
    assert set(shown([Frame("Cart.total", JIT, write("a.js", text), 3)])) == {2, 3, 4}


def test_first_lines_are_not_taken_for_sampled_ones():
    path = write("a.py", MODULE)
    assert set(shown([python("<module>", path, 4), python("f", path, 3, 2)], "-F")) == {2, 3}


def test_a_changed_file_gives_only_the_functions_that_are_still_in_place():
    path = write("a.py", MODULE)
    os.utime(path)
    frames = [python("<module>", path, 1), python("moved", path, 5, 4)]
    assert not shown(frames)
    assert set(shown([*frames, python("f", path, 3, 2)])) == {2, 3}


def test_a_minified_program_is_left_out():
    path = write("a.js", "var key=1;" * 200 + "function f(){}\n")
    assert not shown([Frame("f", JIT, path, 1)])


@pytest.mark.slow
def test_the_viewer_shows_the_gaps():
    path = write("a.py", f"{MODULE}run()\nLAST = 1\n")
    one_thread({(python("<module>", path, 7), python("f", path, 3, 2)): 5}).save("a.sl")
    with browser.launch() as chromium, view(chromium, "a.sl") as viewer:
        viewer.press("4")
        rows = viewer.page.locator("#source .list .row")
        texts = [row.locator(".code").all_text_contents() or row.inner_text() for row in rows.all()]
        assert texts == [
            "1 line left out",
            ["def f():"],
            ["    return [x for x in y]"],
            "3 lines left out",
            ["run()"],
            "1 line left out",
        ]
        assert "Only sampled code" in viewer.text(".file")
