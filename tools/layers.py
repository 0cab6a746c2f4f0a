"""Checks that the folders of the product depend on each other one way.

A file depends on what it includes, and on whatever defines a symbol that its object refers to.
A call through a pointer is no dependency: that is how a lower layer reaches a higher one.

usage: python tools/layers.py [BUILD_FOLDER]
"""

import graphlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from dependencies import Dependency, circles, includes, symbol_references

# Each layer may use those beside it here, and all that they may use. Names are folders of src/,
# unless they start with a slash. A subfolder that is not listed is part of its parent's layer.
# With `*`, each subfolder is a layer of its own.
LAYERS = {
    "/include": "",
    "/lib/stackline": "/include",
    "/lib/itt_nvtx": "/lib/stackline",
    "/lib/heap": "",
    "/python": "/lib/stackline",
    "base": "",
    "base/fs": "base",
    "arch": "base",
    "walk": "arch",
    "binary/elf": "walk base/fs",
    "binary/go": "binary/elf",
    "binary/unwind": "binary/go",
    "binary/symbols": "binary/unwind",
    "target/memory": "binary/elf",
    "target/ptrace": "target/memory",
    "target/proc": "target/ptrace",
    "target/core": "target/proc",
    "runtime/api": "target/proc binary/symbols /lib/stackline",
    "runtime/jit": "runtime/api",
    "runtime/*": "runtime/jit",
    "runtime": "runtime/*",
    "bpf": "runtime",
    "recording": "walk",
    "collect/process": "recording bpf",
    "collect/stack": "collect/process",
    "collect/ledger": "collect/process",
    "collect": "collect/stack collect/ledger",
    "annotate/*": "collect",
    "symbolize": "collect",
    "engine": "collect",
    "engine/event": "engine",
    "engine/perf_event": "engine/event",
    "engine/heap": "engine /lib/heap",
    "engine/bpf": "engine/perf_event",
    "engine/perf": "engine/perf_event",
    "engine/ptrace": "engine/perf",
    "engine/perf_data": "engine/perf_event annotate/*",
    "record": "engine/heap engine/bpf engine/ptrace annotate/*",
    "analysis": "recording base/fs",
    "dump": "engine/perf_event target/core analysis",
    "export/encode": "base/fs",
    "export/common": "analysis export/encode",
    "export/timeline": "export/common",
    "export/*": "export/timeline",
    "export": "export/*",
    "agent/delivery": "export",
    "agent": "agent/delivery record",
    "cli/options": "base/fs",
    "cli/common": "cli/options export",
    "cli": "cli/common agent dump symbolize engine/perf_data",
}

# All that may name a runtime from outside its folder.
RUNTIME_DISPATCH = ("src/runtime/registry.c", "src/bpf/runtimes.h")

Table = Mapping[str, str]


def allowed_uses(table: Table) -> dict[str, set[str]]:
    """All that each layer may use. Raises ValueError if the table has a circle or a gap."""
    direct = {layer: uses.split() for layer, uses in table.items()}
    allowed: dict[str, set[str]] = {}
    for layer in graphlib.TopologicalSorter(direct).static_order():
        if layer not in direct:
            raise ValueError(f"{layer} has no row of its own")
        allowed[layer] = set(direct[layer]).union(*(allowed[used] for used in direct[layer]))
    return allowed


def layer_of(file: str, table: Table) -> tuple[str, str] | None:
    """The layer's row in the table, and its folder."""
    path = PurePosixPath(file.removeprefix("src/") if file.startswith("src/") else f"/{file}")
    for folder in path.parents:
        for row in (str(folder), f"{folder.parent}/*"):
            if row in table:
                return row, str(folder)
    return None


def objection(use: Dependency, table: Table, allowed: Mapping[str, set[str]]) -> str | None:
    user, used = layer_of(use.user, table), layer_of(use.used, table)
    if not user or not used:
        return None  # Reported once for the file.
    target = PurePosixPath(use.used)
    if target.name == "internal.h" and target.parent not in PurePosixPath(use.user).parents:
        return "it is private to its folder"
    if use.is_include and target.parent.parent == PurePosixPath("src/arch"):
        inside = PurePosixPath(use.user).parent in (target.parent, target.parent.parent)
        return None if inside else "a processor is reached only through the headers of src/arch"
    if user == used:
        return None
    if used[0] == "runtime/*" and use.user not in RUNTIME_DISPATCH:
        return f"a runtime is named only by {' and '.join(RUNTIME_DISPATCH)}"
    return None if used[0] in allowed[user[0]] else f"{user[1]} may not use {used[1]}"


def violations(files: Iterable[str], uses: list[Dependency], table: Table) -> Iterator[str]:
    try:
        allowed = allowed_uses(table)
    except ValueError as error:
        yield f"the table of layers is wrong: {' '.join(map(str, error.args))}"
        return
    for file in files:
        if not layer_of(file, table):
            yield f"{file}: its folder is in no layer of tools/layers.py"
    for use in uses:
        if reason := objection(use, table, allowed):
            yield f"{use}: {reason}"
    for circle in circles(uses):
        yield "a circle crosses folders:" + "".join(f"\n    {use}" for use in circle)


def product_files(root: Path) -> list[str]:
    found = (
        path for top in ("src", "lib", "python", "include") for path in (root / top).rglob("*")
    )
    return sorted(str(path.relative_to(root)) for path in found if path.suffix in (".c", ".h"))


def find(root: Path, build: Path, table: Table = LAYERS) -> list[str]:
    """What is wrong with the tree at `root`, whose objects in `build` must be up to date."""
    files = product_files(root)
    uses = [*includes(root, files), *symbol_references(root, files, build)]
    return list(violations(files, uses, table))


def check(build: str = "build") -> bool:
    found = find(Path.cwd(), Path(build))
    for line in found:
        print(line, file=sys.stderr)
    return not found


if __name__ == "__main__":
    sys.exit(0 if check(*sys.argv[1:]) else 1)
