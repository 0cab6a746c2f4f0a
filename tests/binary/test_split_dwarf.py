"""Programs built with -gsplit-dwarf, against the same programs built whole."""

import os
import shutil
from pathlib import Path

import pytest
from support import engines, needs
from support.record import record
from support.symbols import SOURCES, ask, functions, lookup, run, sections

PACKERS = {"gcc": "dwp", "clang": "llvm-dwp"}
# Two units, the second with a cold part, so that no base of an address or a range list is zero.
OTHER = """
#include <stdlib.h>
volatile int level;
static inline void check(int n) { if (level == n) abort(); level += n; }
static inline void twice(int n) { for (int i = 0; i < n; i++) check(i); check(n); }
void other(int n) { twice(n); level = 0; twice(level); }
"""


def build(compiler, *flags, name="app"):
    Path("other.c").write_text(OTHER)
    for source in (SOURCES / "inlines.c", "other.c"):
        run(needs.tool(compiler), "-O2", "-g", *flags, "-c", source)
    run(compiler, "inlines.o", "other.o", "-o", name)
    found = functions(name)
    return [at for key in found if key.startswith(("churn", "other", "main")) for at in found[key]]


def remove_dwo_files():
    for path in Path().glob("*.dwo"):
        path.unlink()


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize(
    "command",
    [
        "gcc",
        "gcc -ffunction-sections -gz",
        "gcc -gdwarf64",
        "clang",
        "clang -ffunction-sections",
    ],
)
def test_dwo_files_and_packages_give_what_a_whole_build_gives(command, version):
    compiler, *flags = command.split()
    addresses = build(compiler, version, *flags, name="whole")
    expected = lookup("whole", addresses)
    assert max(map(len, expected)) == 3
    assert build(compiler, version, *flags, "-gsplit-dwarf") == addresses
    assert lookup("app", addresses) == expected
    # GNU's packer knows only plain DWARF 4, and LLVM 14's hangs on gcc's DWARF 5.
    if compiler == "gcc" and (flags or version == "-gdwarf-5"):
        return
    run(needs.tool(PACKERS[compiler]), "-o", "app.dwp", "other.dwo", "inlines.dwo")
    remove_dwo_files()
    assert lookup("app", addresses) == expected


@pytest.mark.slow
@pytest.mark.parametrize("command", ["g++ -fdebug-types-section", "clang++"])
def test_cxx(command):
    for name, flags in [("whole", []), ("app", ["-gsplit-dwarf"])]:
        run(*command.split(), "-O2", "-g", *flags, "-c", SOURCES / "shapes.cc")
        run(command.split()[0], "shapes.o", "-o", name)
    addresses = [at for span in functions("app").values() for at in span][::3]
    expected = lookup("whole", addresses)
    assert max(map(len, expected)) > 5
    assert lookup("app", addresses) == expected


@pytest.mark.parametrize("place", ["beside", "given", "container"])
def test_a_build_that_was_moved(place):
    addresses = build("gcc", "-gsplit-dwarf")
    expected = lookup("app", addresses)
    here = Path.cwd()
    inside = Path("root", *here.parts[1:])
    for folder in (Path("bin"), Path("given"), inside):
        folder.mkdir(parents=True)
        shutil.copy("app", folder)
    for path in Path().glob("*.dwo"):
        path.rename({"beside": "bin", "given": "given", "container": inside}[place] / path)
    if place == "container":
        assert lookup(here / "app", addresses, root="root") == expected
    else:
        assert (
            lookup(here / "bin/app", addresses, folders=["given"] * (place == "given")) == expected
        )


@pytest.mark.parametrize("fault", ["missing", "stale", "fifo", "cut"])
def test_without_its_other_half_a_unit_lends_no_function_anothers_line(fault):
    addresses = build("gcc", "-gsplit-dwarf")
    expected = lookup("app", addresses)
    dwo = Path("inlines.dwo")
    image = dwo.read_bytes()[: sections(dwo)[".debug_abbrev.dwo"].start]
    dwo.unlink()
    if fault == "stale":
        shutil.copy("other.dwo", dwo)
    elif fault == "fifo":
        os.mkfifo(dwo)
    elif fault == "cut":
        dwo.write_bytes(image)
    chains, problem = ask("app", addresses)
    assert "no lines and no inlined functions" in problem
    assert "inlines.dwo" in problem
    for chain, whole in zip(chains, expected, strict=True):
        name = whole[0].name
        assert chain == (whole if name == "other" else [(name, "", 0, 0)])


def test_a_users_build_recorded_by_root():
    needs.root()
    build("gcc", "-gsplit-dwarf")
    for path in (Path(), *Path().iterdir()):
        os.chown(path, engines.USER, engines.USER)
    recorded = record("./app")
    assert recorded.count("main", "churn", "stir", "mix") > 100
    assert recorded.info["warnings"] == []
