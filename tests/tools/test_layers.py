"""The lint of the layers, on small trees that are really compiled, and on the product."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.cli import BUILD, ROOT

sys.path.append(str(ROOT / "tools"))
import layers

TABLE = {
    "/lib": "",
    "base": "",
    "arch": "base",
    "runtime/api": "arch",
    "runtime/*": "runtime/api",
    "runtime": "runtime/*",
    "bpf": "runtime",
    "collect/process": "bpf",
    "collect": "collect/process",
}


def lint(files, table=TABLE):
    root = Path.cwd()
    files = {"src/base/any.c": "int any;", **files}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    entries = [
        {"directory": str(root), "file": name, "command": f"cc -Isrc -Ilib -o {name}.o -c {name}"}
        for name in files
        if name.endswith(".c")
    ]
    for entry in entries:
        subprocess.run(entry["command"].split(), check=True)
    Path("compile_commands.json").write_text(json.dumps(entries))
    return layers.find(root, root, table)


def including(user, used):
    return lint({user: f'#include "{used.partition("/")[2]}"', used: ""})


def calling(name, callee):
    return f"void {callee}(void); void {name}(void) {{ {callee}(); }}"


@pytest.mark.parametrize(
    ("user", "used"),
    [
        ("src/collect/a.c", "src/base/b.h"),
        ("src/collect/a.c", "src/collect/process/b.h"),
        ("src/collect/a.c", "src/collect/internal.h"),
        ("src/base/text/a.c", "src/base/b.h"),
        ("src/base/text/a.c", "src/base/internal.h"),
        ("src/runtime/registry.c", "src/runtime/lua/lua.h"),
        ("src/bpf/runtimes.h", "src/runtime/lua/walk/step.h"),
        ("src/runtime/lua/walk/a.c", "src/runtime/lua/b.h"),
        ("src/runtime/lua/a.c", "src/runtime/api/b.h"),
        ("src/arch/registers.h", "src/arch/x86_64/registers.h"),
        ("src/arch/x86_64/a.c", "src/arch/x86_64/b.h"),
    ],
)
def test_what_may_be_included(user, used):
    assert including(user, used) == []


@pytest.mark.parametrize(
    ("user", "used", "reason"),
    [
        ("src/base/a.c", "src/arch/b.h", "base may not use arch"),
        ("src/base/text/a.h", "src/arch/b.h", "base may not use arch"),
        ("src/collect/process/a.c", "src/collect/b.h", "collect/process may not use collect"),
        ("lib/a.c", "src/base/b.h", "/lib may not use base"),
        ("src/base/a.c", "lib/b.h", "base may not use /lib"),
        ("src/runtime/lua/a.c", "src/runtime/b.h", "runtime/lua may not use runtime"),
        ("src/collect/a.c", "src/runtime/lua/b.h", "a runtime is named only by"),
        ("src/runtime/merge.c", "src/runtime/lua/b.h", "a runtime is named only by"),
        ("src/runtime/perl/a.c", "src/runtime/lua/b.h", "a runtime is named only by"),
        ("src/collect/a.c", "src/arch/x86_64/b.h", "a processor is reached only through"),
        ("src/arch/aarch64/a.c", "src/arch/x86_64/b.h", "a processor is reached only through"),
        ("src/collect/a.c", "src/collect/process/internal.h", "it is private to its folder"),
        ("src/arch/a.c", "src/base/internal.h", "it is private to its folder"),
    ],
)
def test_what_may_not_be_included(user, used, reason):
    (found,) = including(user, used)
    assert found.startswith(f"{user} includes {used}: {reason}")


@pytest.mark.parametrize("line", ['#include "../arch/b.h"', "# include <arch/b.h>"])
def test_other_spellings_of_an_include(line):
    (found,) = lint({"src/base/a.c": line, "src/arch/b.h": ""})
    assert found.endswith("base may not use arch")


def test_a_call_counts_without_an_include():
    found = lint({"src/base/a.c": calling("a", "b"), "src/arch/b.c": "void b(void) {}"})
    assert found == ["src/base/a.c refers to b of src/arch/b.c: base may not use arch"]


def test_a_symbol_is_that_of_the_nearest_file():
    body = "void b(void) {}"
    assert lint({"lib/a.c": calling("a", "b"), "lib/b.c": body, "src/base/b.c": body}) == []


def test_a_circle_of_calls_within_one_layer():
    (found,) = lint(
        {
            "src/base/a.c": calling("a", "b"),
            "src/base/text/b.c": calling("b", "c"),
            "src/base/text/c.c": calling("c", "a"),
        }
    )
    assert found.splitlines() == [
        "a circle crosses folders:",
        "    src/base/a.c refers to b of src/base/text/b.c",
        "    src/base/text/b.c refers to c of src/base/text/c.c",
        "    src/base/text/c.c refers to a of src/base/a.c",
    ]


def test_a_circle_of_a_call_and_an_include():
    files = {"src/base/a.c": calling("a", "b"), "src/base/a.h": ""}
    (found,) = lint({**files, "src/base/text/b.c": '#include "base/a.h"\nvoid b(void) {}'})
    assert found.startswith("a circle crosses folders")


def test_a_circle_may_stay_in_its_folder():
    assert lint({"src/base/a.c": calling("a", "b"), "src/base/b.c": calling("b", "a")}) == []


def test_a_new_folder_needs_a_row():
    assert lint({"src/new/a.h": ""}) == [
        "src/new/a.h: its folder is in no layer of tools/layers.py"
    ]


@pytest.mark.parametrize(("row", "word"), [("collect", "cycle"), ("bsae", "bsae has no row")])
def test_the_table_is_checked(row, word):
    (found,) = lint({}, TABLE | {"base": row})
    assert found.startswith("the table of layers is wrong") and word in found


def test_every_row_is_of_a_folder_that_exists():
    used = {layers.layer_of(file, layers.LAYERS)[0] for file in layers.product_files(ROOT)}
    assert used == set(layers.LAYERS)


def test_the_product_keeps_to_its_layers():
    assert layers.find(ROOT, BUILD) == []
