"""Whole runs that show where native frames get their names."""

import re
import shutil
import sysconfig
from pathlib import Path

import pytest
from support import needs
from support.record import compile_c, record
from support.symbols import SOURCES, functions, run, sections

pytestmark = pytest.mark.slow


def share(recorded, *names):
    return recorded.count(*names) / recorded.info["samples"]


def build():
    return compile_c(
        "symbols/inlines.c", "-O1", "-g", "-rdynamic", "-fno-toplevel-reorder", output="app"
    )


def test_inlined_functions_are_frames():
    assert share(record(build()), "main", "churn", "stir", "mix") > 0.8


def test_a_stripped_function_has_no_neighbours_name_until_its_symbols_are_given():
    app = build()
    spans = functions(app)
    assert 0 <= spans["churn"].start - spans["neighbour"].stop < 16
    Path("store").mkdir()
    run("objcopy", "--only-keep-debug", app, "store/app.debug")
    run("strip", app)

    stripped = record(app)
    assert share(stripped, "main", f"[app+{spans['churn'].start:#x}]") > 0.8
    assert share(stripped, "neighbour") < 0.01
    assert share(record(app, options=["--symbol-dir", "store"]), "main", "churn", "mix") > 0.8


def test_plt_stubs_have_names():
    recorded = record(compile_c("symbols/stubs.c", "-fno-builtin"), "plt")
    assert recorded.count("main", "fault_in_stub", "labs@plt") > 20
    assert not [stack for stack in recorded.stacks() if stack[-1].startswith("[stubs+")]


def test_the_vdso_has_names():
    recorded = record(compile_c("symbols/stubs.c", "-fno-builtin"), "vdso")
    assert share(recorded, "main", "clock_gettime", "__vdso_clock_gettime") > 0.3


def overwrite(path, span, filler=b"\xee"):
    with Path(path).open("r+b") as file:
        file.seek(span.start)
        file.write(filler * len(span))


@pytest.mark.parametrize("part", ["section headers", ".symtab", ".debug_info", ".eh_frame"])
def test_a_corrupt_file_costs_only_its_own_frames(part):
    good = Path(shutil.copy(build(), "good")).resolve()
    spans = sections("app")
    headers = range(spans[".shstrtab"].stop, good.stat().st_size)
    overwrite("app", spans.get(part, headers))
    recorded = record("sh", "-c", f"./app; {good}")
    # Each works for 250 ms.
    assert recorded.count("good", "_start", "main", "churn", "mix") > 200
    assert recorded.count("app") > 200
    assert re.search(rf"{Path('app').resolve()}: .*corrupt", " ".join(recorded.stderr.split()))
    assert f"{good}:" not in recorded.stderr


@pytest.fixture
def cython_module():
    """Builds pkg.kernel in build/, and returns the command that runs it."""
    Path("build/pkg").mkdir(parents=True)
    Path("pkg").mkdir()
    Path("build/pkg/__init__.py").touch()
    shutil.copy(SOURCES / "kernel.pyx", "build/pkg")
    run(needs.pip("cython", "cython==3.1.4") / "bin/cython", "-3", "pkg/kernel.pyx", cwd="build")
    flags = ["-O1", "-g", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}"]
    run("gcc", *flags, "-o", "pkg/kernel.so", "build/pkg/kernel.c")
    return "/usr/bin/python3", "-c", "from pkg.kernel import numbers; list(numbers(200_000_000))"


def test_cython_frames_have_their_pyx_lines(cython_module):
    marks = enumerate((SOURCES / "kernel.pyx").read_text().splitlines(), 1)
    lines = {text.rpartition("LINE: ")[2]: number for number, text in marks}
    chain = [f"{name} (pkg/kernel.pyx:{lines[name]})" for name in ("numbers", "run", "turn")]
    leaf = (
        f"Mill.grind (pkg/kernel.pyx:{lines['Mill.grind']})",
        f"step (pkg/kernel.pyx:{lines['step']})",
    )

    def samples_in_pyx():
        recorded = record(*cython_module)
        stacks = recorded.stacks().items()
        assert sum(n for stack, n in stacks if "grind" in "".join(stack)) > 100
        return sum(count for stack, count in stacks if stack[-5:] == (*chain, *leaf))

    assert samples_in_pyx() > 50
    # As a wheel may ship it.
    source = Path("build/pkg/kernel.c").rename("pkg/kernel.c")
    assert samples_in_pyx() > 50
    # No longer the file that was compiled.
    source.write_text(source.read_text().replace("\n", "\n\n", 3))
    assert not [s for s in record(*cython_module).stacks() if ".pyx" in "".join(s)]
