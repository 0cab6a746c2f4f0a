"""What the recorder learns of real programs is enough to tell their namesakes apart."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import needs, pythons
from support.cli import stackline_json
from support.record import WORKLOADS, record
from support.replay import sampled
from support.symbols import run

SOURCES = WORKLOADS / "namesakes"
CXX_NAMES = "work|Cart|fill|both|main::"


def totals(path, pattern):
    """{name: milliseconds} of the functions that match."""
    rows = stackline_json("report", path)["rows"]
    found = [(row["name"], row["total_s"] * 1000) for row in rows if re.match(pattern, row["name"])]
    assert len(dict(found)) == len(found)
    return dict(found)


def check_pair(path, pattern, light, heavy):
    found = totals(path, pattern)
    assert set(found) == {light, heavy}
    info = stackline_json("info", path)
    lost_ms = 0 if info["engine"] == "bpf" else 1000 * info["lost_samples"] / info["rate_hz"]
    assert found[heavy] + lost_ms > 1.5 * found[light]


def line_of(file, text, nth=0):
    lines = (SOURCES / file).read_text().split("\n")
    return [number for number, line in enumerate(lines, 1) if text in line][nth]


def compile_cxx(command, source=SOURCES / "overloads.cc", output="app"):
    compiler, *flags = command.split()
    folding = ["-fno-ipa-icf"] if compiler == "g++" else []
    run(needs.tool(compiler), "-O2", *folding, *flags, f"-I{SOURCES}", "-o", output, source)
    return f"./{output}"


def has_all_of_cxx(made):
    return made.info["samples"] and len(totals(made.path, CXX_NAMES)) >= 10


@pytest.mark.engines("perf", "ptrace", command=["g++ -g"])
@pytest.mark.parametrize(
    "command", ["g++ -g", "g++", "g++ -g -flto", "g++ -g -gsplit-dwarf", "clang++ -g"]
)
def test_cxx(command, engine):
    program = compile_cxx(command)
    if engine == "bpf":
        path = record(program).path
    else:  # A late recorder may miss a whole function.
        script = f"until read -t 0; do {program}; done"
        path = sampled("--", "bash", "-c", script, until=has_all_of_cxx).path
    check_pair(path, "work", "work(int)", "work(double)")
    check_pair(path, "Cart", "Cart::total()", "Cart::total() const")
    check_pair(path, "fill", "fill<int>", "fill<double>")
    if command.startswith("clang"):
        check_pair(path, "both", "both(int)", "both(char)")
        check_pair(path, "main::", "main::$_0::operator()", "main::$_1::operator()")
    elif "-g" in command:
        inlined = f"both (overloads.cc:{line_of('overloads.cc', 'both(char)')})"
        check_pair(path, "both", "both(int)", inlined)
        lines = (line_of("overloads.cc", "[] {", nth) for nth in (0, 1))
        lambdas = (f"main::{{unnamed type}}::operator() (overloads.cc:{line})" for line in lines)
        check_pair(path, "main::", *lambdas)


def compile_part(source, entry, *flags):
    Path(source).parent.mkdir(exist_ok=True)
    shutil.copy(SOURCES / "part.c", source)
    defines = f"-DENTRY={entry}", f"-DMS={30 if entry == 'first' else 90}", f"-I{SOURCES}"
    run("gcc", "-O2", "-fPIC", "-c", *defines, *flags, "-o", f"{entry}.o", source)
    return f"{entry}.o"


@pytest.mark.parametrize(
    ("sources", "flags", "names"),
    [
        ("a.c b.c", "-g", ["helper (a.c)", "helper (b.c)"]),
        ("a.c b.c", "-g -flto", ["helper (a.c)", "helper (b.c)"]),
        ("a.c b.c", "-g0", ["helper (a.c)", "helper (b.c)"]),
        ("a.c b.c", "-g0 -flto", ["helper#1", "helper#2"]),
        ("x/u.c y/u.c", "-g", ["helper (x/u.c)", "helper (y/u.c)"]),
        ("x/u.c y/u.c", "-g0", ["helper#1", "helper#2"]),
    ],
)
def test_statics(sources, flags, names):
    pairs = zip(sources.split(), ["first", "second"], strict=True)
    parts = [compile_part(source, entry, *flags.split()) for source, entry in pairs]
    run("gcc", "-O2", *flags.split(), "-o", "app", SOURCES / "parts_main.c", *parts)
    check_pair(record("./app").path, "helper", *names)


def test_two_libraries():
    for entry in "first", "second":
        run("gcc", "-shared", "-o", f"lib{entry}.so", compile_part("part.c", entry, "-g"))
    run("gcc", "-o", "app", SOURCES / "parts_main.c", "./libfirst.so", "./libsecond.so")
    check_pair(record("./app").path, "helper", "helper (libfirst.so)", "helper (libsecond.so)")


def test_clones_and_inlined_copies_are_one_function():
    """Without DWARF, the cold part of a global function looks like a static."""
    header = "static inline __attribute__((always_inline)) void shared(void) { SPIN(30) }"
    Path("shared.h").write_text(f'#include "{SOURCES}/spin.h"\n{header}\n')
    Path("sub").mkdir()
    Path("sub/b.c").write_text('#include "../shared.h"\nvoid other(void) { shared(); }\n')
    Path("a.c").write_text(
        '#include "shared.h"\nvoid other(void);\nvolatile int yes = 1;\n'
        "__attribute__((cold, noinline)) void rare(void) { yes = 1; }\n"
        "__attribute__((noinline)) void split(void) { SPIN(30) if (yes) { rare(); SPIN(30) } }\n"
        "int main(void) { split(); shared(); other(); }\n"
    )
    for flag, names in ("-g", {"split", "shared"}), ("-g0", {"split"}):
        run("gcc", "-O2", flag, "-o", "app", "a.c", "sub/b.c")
        assert "split.cold" in run("nm", "app")
        assert set(totals(record("./app").path, "split|shared")) == names


@pytest.mark.slow
def test_rust():
    rustc = shutil.which("rustc") or needs.conda("rust", "rust=1.85") / "bin/rustc"
    build = [rustc, "-O", "-Clinker=gcc", "-o", "app", SOURCES / "closures.rs"]
    run(*build, "-g")
    closures, instances = r"closures::main::\{", "closures::fill"
    path = record("./app").path
    assert len(totals(path, closures)) == 2
    found = {name.replace("::<", "<") for name in totals(path, instances)}
    assert found == {"closures::fill<u8>", "closures::fill<u64>"}
    run(*build)
    path = record("./app").path
    assert len(totals(path, closures)) == len(totals(path, instances)) == 2


@pytest.mark.parametrize("version", ["debian", pytest.param("3.14", marks=pytest.mark.slow)])
def test_python(version):
    path = record(pythons.python(version), SOURCES / "namesakes.py").path
    texts = {
        "Box.size": ["@property", "@size.setter"],
        "again": ["def again"] * 2,
        "lambdas.<locals>.<lambda>": ["(lambda"] * 2,
        "generators.<locals>.<genexpr>": ["list(spin"] * 2,
    }
    for name, (first, second) in texts.items():
        lines = line_of("namesakes.py", first), line_of("namesakes.py", second, -1)
        check_pair(path, re.escape(name), *(f"{name} (namesakes.py:{line})" for line in lines))
    numbered = (f"one_line.<locals>.<lambda>#{number} (namesakes.py)" for number in (1, 2))
    check_pair(path, r"one_line\.", *numbered)
    assert set(totals(path, "spin")) == {"spin (namesakes.py)"}


def test_python_files_of_one_name():
    for folder, ms in ("orders", 30), ("users", 90):
        Path(folder).mkdir()
        loop = f"end = now() + {ms / 1000}\n    while now() < end: pass"
        text = f"from time import thread_time as now\ndef index():\n    {loop}\n"
        Path(folder, "views.py").write_text(text)
    Path("main.py").write_text("import orders.views as a, users.views as b\na.index(); b.index()")
    path = record(pythons.python("debian"), "main.py").path
    # The loader has a function of that name too.
    check_pair(path, r"index \(.*\.py", "index (orders/views.py)", "index (users/views.py)")


def moved_copy(name, folder):
    """With lines added at the top and between all functions."""
    Path(folder).mkdir()
    text = (SOURCES / name).read_text()
    Path(folder, name).write_text("\n\n\n" + text.replace("\n\n", "\n\n\n"))
    return Path(folder, name).resolve()


def check_paired(pattern, count):
    rows = stackline_json("diff", "before.sl", "after.sl")["rows"]
    times = [row["total"] for row in rows if re.match(pattern, row["name"])]
    assert len(times) == count
    assert all(0.5 < time["after_s"] / time["before_s"] < 2 for time in times), rows


@pytest.mark.slow
def test_diff_of_two_builds():
    record(compile_cxx("g++ -g"), output="before.sl")
    source = moved_copy("overloads.cc", "new")
    record(compile_cxx("g++ -g -falign-functions=256", source, "new/app"), output="after.sl")
    check_paired(CXX_NAMES, 10)


@pytest.mark.slow
def test_an_edited_script_in_a_diff_and_in_one_report():
    shutil.copy(SOURCES / "namesakes.py", "namesakes.py")
    record(pythons.python("debian"), "namesakes.py", output="before.sl")
    os.replace(moved_copy("namesakes.py", "new"), "namesakes.py")
    record(pythons.python("debian"), "namesakes.py", output="after.sl")
    pattern = r"Box\.|again|\w+\.<locals>.*namesakes"
    check_paired(pattern, 10)
    rows = stackline_json("report", "before.sl", "after.sl")["rows"]
    assert sum(bool(re.match(pattern, row["name"])) for row in rows) == 10
    assert sum(row["name"].startswith("spin") for row in rows) == 1
