"""Checks that includes between the folders of src/ go one way."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

MAY_USE: dict[str, set[str]] = {
    "base": set(),
    "arch": {"base", "walk", "binary"},
    "walk": {"arch"},
    "binary": {"base", "arch", "walk"},
    "target": {"base", "arch", "walk", "binary"},
    "runtime": {
        "base",
        "arch",
        "walk",
        "bpf",
        "binary",
        "target",
        "stackline",
        "collect",
        "recording",
    },
    "bpf": {"arch", "walk", "runtime"},
    "recording": {"base"},
    "analysis": {"base", "recording"},
    "export": {"base", "recording", "analysis"},
}
for _name in ("collect", "engine", "annotate", "record", "dump", "agent", "cli"):
    MAY_USE[_name] = {
        *MAY_USE,
        "stackline",
        "collect",
        "engine",
        "annotate",
        "record",
        "dump",
        "agent",
        "cli",
    }

INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


def violations(path: Path) -> list[str]:
    layer = path.parts[1]
    if layer not in MAY_USE:
        return [f"{path}: {layer} is not a layer that tools/layers.py knows"]
    allowed = MAY_USE[layer] | {layer}
    return [
        f"{path}: {layer} may not include {name}"
        for name in INCLUDE.findall(path.read_text())
        if name.split("/")[0] not in allowed or ".." in name
    ]


def check(files: Iterable[str]) -> bool:
    found = [line for name in files if name.startswith("src/") for line in violations(Path(name))]
    for line in found:
        print(line, file=sys.stderr)
    return not found
