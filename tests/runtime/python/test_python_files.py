"""What is read from CPython's files: offsets, versions, landmarks, line tables, qualified names."""

import json
import random
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from support import needs, pythons
from support.cli import BUILD, ROOT

# The table's rows. 3.7.4 grew _PyRuntime, and only the headers of a free-threaded 3.15 are at hand.
ROWS = [*pythons.OLD, *pythons.VERSIONS, "3.7.3", "3.15+t"]


def run(*command, lines=None):
    text = None if lines is None else "".join(line + "\n" for line in lines)
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
    return result.stdout.split("\n")[:-1]


def tool(*arguments, lines=None):
    return run(BUILD / "tests/bin/tool_python", *arguments, lines=lines)


def recognise(path):
    facts = {}
    for line in tool("file", path):
        key, _, value = line.partition(" ")
        facts.setdefault(key, set()).add(value)
    return facts


def offsets(*rows):
    prefixes = [
        str(pythons.prefix(row.removesuffix("+t"))) + ("+t" if "+" in row else "") for row in rows
    ]
    return run(sys.executable, ROOT / "tools/python_offsets.py", *prefixes)


def code_tables(version, every):
    script = ROOT / "tests/workloads/python_code_tables.py"
    return [json.loads(line) for line in run(pythons.python(version), script, str(every))]


@pytest.mark.slow
def test_offsets_are_those_of_the_headers():
    generated = offsets(*ROWS)
    Path("python_rows.c").write_text("\n".join(generated) + "\n")
    committed = (ROOT / "src/runtime/python/offsets_table.c").read_text().splitlines()
    assert committed == generated, f"the table should be {Path('python_rows.c').resolve()}"


@pytest.mark.slow
def test_any_build_has_the_headers_of_the_free_threaded_one():
    assert offsets("3.14+t") == offsets("3.14t")


@pytest.mark.slow
@pytest.mark.parametrize("version", [*pythons.OLD, *pythons.ALL, "3.7.3", "3.12.0", "3.14.0"])
def test_stripping_changes_nothing(version):
    python = pythons.python(version)
    number = run(python, "-c", "import platform; print(platform.python_version())")[0]
    kind = " free-threaded" if version in pythons.FREE_THREADED else ""
    file = pythons.file_with_interpreter(version)
    facts = recognise(file)
    assert facts["runtime"] == {f"python {number}{kind}"}
    assert facts["eval"]
    assert facts["collector"]
    assert (facts["gil"] != {"0"}) == (version == "2.7")
    assert (facts["holder"] != {"0"}) == (pythons.minor(version) < 12)

    run(needs.tool("strip"), "-o", "app", file)
    assert recognise("app") == facts


def test_other_files_hold_no_python():
    assert recognise("/bin/sh") == {}
    module = run("/usr/bin/python3", "-c", "import _ctypes; print(_ctypes.__file__)")[0]
    assert recognise(module) == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("offset", "value", "problem"),
    [
        (8, 0x031100F0, "stackline knows CPython 2.7 and 3.4 to 3.15, and not 3.17"),
        (296, 136, "its structs differ from those of the released 3.13"),
        (184, 4000, "its structs differ from those of the released 3.13"),
    ],
)
def test_other_debug_offsets_are_a_problem(offset, value, problem):
    pythons.with_debug_offset("3.13", Path("app"), offset, struct.pack("<Q", value))
    assert recognise("app")["problem"] == {problem}


@pytest.mark.slow
@pytest.mark.parametrize("version", [*pythons.OLD, *pythons.WITH_GIL])
def test_lines_agree_with_the_interpreter(version):
    codes = code_tables(version, every=4)
    assert len(codes) > 1000
    tables = [f"{code['first_line']} {code['table']}" for code in codes]
    decoded = tool("lines", str(pythons.minor(version)), lines=tables)
    for code, text in zip(codes, decoded, strict=True):
        ranges = [tuple(map(int, item.split(":"))) for item in text.split()]
        starts = [0] + [end for end, _ in ranges]
        ours = [[start, line] for start, (_, line) in zip(starts, ranges, strict=False)]
        # Old tables go on past the end, for code that the optimiser removed.
        assert [change for change in ours if change[0] < code["size"]] == [
            change for change in code["changes"] if change[0] < code["size"]
        ], code


@pytest.mark.parametrize("minor", ["5", "9", "10", "11"])
def test_any_bytes_decode_to_ordered_ranges(minor):
    generator = random.Random(int(minor))
    tables = [f"1 {generator.randbytes(generator.randrange(60)).hex()}" for _ in range(500)]
    for text in tool("lines", minor, lines=tables):
        ends = [int(item.split(":")[0]) for item in text.split()]
        assert ends == sorted(set(ends))


@pytest.mark.slow
def test_names_qualified_from_source_agree_with_the_interpreter():
    codes = [code for code in code_tables("debian", every=2) if code["name"][0] != "<"]
    assert len(codes) > 2000
    questions = [f"{code['first_line']} {code['name']} {code['path']}" for code in codes]
    assert tool("qualify", lines=questions) == [code["qualname"] for code in codes]


def test_changed_source_qualifies_nothing():
    Path("a.py").write_text('class A:\n    """\ndef f():\n"""\n    def g(self): pass\n')
    questions = ["5 g a.py", "5 f a.py", "3 f a.py", "4 g a.py", "9 g a.py", "5 g gone.py"]
    assert tool("qualify", lines=questions) == ["A.g", "f", "f", "g", "g", "g"]
