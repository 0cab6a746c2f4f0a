"""Finds which C files depend on which: by their includes, and by the symbols of their objects."""

import json
import os
import re
import shlex
import subprocess
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
INCLUDE_FOLDERS = ("src", "lib", "include")


class Dependency(NamedTuple):
    user: str  # Both are paths from the root of the tree.
    used: str
    symbol: str = ""  # Empty for an include.

    @property
    def is_include(self) -> bool:
        return not self.symbol

    def __str__(self) -> str:
        how = "includes" if self.is_include else f"refers to {self.symbol} of"
        return f"{self.user} {how} {self.used}"


def includes(root: Path, files: Sequence[str]) -> Iterator[Dependency]:
    known = set(files)
    for file in files:
        for name in INCLUDE.findall((root / file).read_text()):
            folders = (os.path.dirname(file), *INCLUDE_FOLDERS)
            candidates = (os.path.normpath(f"{folder}/{name}") for folder in folders)
            if used := next((path for path in candidates if path in known), None):
                yield Dependency(file, used)


def objects_of(root: Path, files: Sequence[str], build: Path) -> dict[str, str]:
    """The path of each object, with its source."""
    sources = {(root / file).resolve(): file for file in files}
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if source := sources.get(Path(entry["directory"], entry["file"]).resolve()):
            command = shlex.split(entry["command"])
            objects[str(Path(entry["directory"], command[command.index("-o") + 1]))] = source
    if not objects:
        raise ValueError(f"{build} is not a build of {root}")
    return objects


def stands_in_for_libc(file: str, symbol: str) -> bool:
    """The preloaded library defines malloc and the like, but only for the programs it is in."""
    return file.startswith("lib/heap/") and not symbol.startswith("heap_")


def symbol_references(root: Path, files: Sequence[str], build: Path) -> Iterator[Dependency]:
    """One for each pair of files, with the first of its symbols."""
    objects = objects_of(root, files, build)
    command = ["nm", "--portability", "--print-file-name", "--extern-only", *objects]
    definers = defaultdict(list)
    wanted = []
    for line in subprocess.check_output(command, text=True).splitlines():
        path, _, entry = line.rpartition(": ")
        symbol, kind = entry.split()[:2]
        if kind in "Uvw":
            wanted.append((objects[path], symbol))
        elif not stands_in_for_libc(objects[path], symbol):
            definers[symbol].append(objects[path])

    pairs: dict[tuple[str, str], str] = {}
    for user, symbol in wanted:
        # Separate binaries may each have a symbol of one name.
        nearest = max(
            definers[symbol], key=lambda file: len(os.path.commonpath([file, user])), default=None
        )
        if nearest:
            pairs.setdefault((user, nearest), symbol)
    return (Dependency(user, used, symbol) for (user, used), symbol in pairs.items())


def unit(file: str) -> str:
    """A source file and its header are one."""
    return os.path.splitext(file)[0]


def shortest_path(
    edges: Mapping[str, Sequence[Dependency]], start: str, end: str
) -> list[Dependency] | None:
    paths: dict[str, list[Dependency]] = {start: []}
    queue = deque([start])
    while queue and end not in paths:
        at = queue.popleft()
        for use in edges.get(at, ()):
            if unit(use.used) not in paths:
                paths[unit(use.used)] = [*paths[at], use]
                queue.append(unit(use.used))
    return paths.get(end)


def circles(uses: Sequence[Dependency]) -> Iterator[list[Dependency]]:
    """For each pair of folders that a circle passes between, one such circle."""
    edges = defaultdict(list)
    for use in uses:
        edges[unit(use.user)].append(use)
    reported = set()
    for use in uses:
        folders = frozenset(map(os.path.dirname, (use.user, use.used)))
        if len(folders) == 1 or folders in reported:
            continue
        if way_back := shortest_path(edges, unit(use.used), unit(use.user)):
            reported.add(folders)
            yield [use, *way_back]
