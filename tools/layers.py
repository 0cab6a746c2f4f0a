"""Checks that includes between the folders of src/ go one way."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

MAY_USE: dict[str, set[str]] = {
    "base": set(),
    "walk": set(),
    "zone": set(),
    "inject": set(),
    "bpf": {"walk"},
    "binary": {"base", "walk"},
    "target": {"base", "walk", "binary"},
    "runtime": {"base", "walk", "binary", "target", "zone"},
    "recording": {"base"},
    "capture": {"base", "walk", "bpf", "binary", "target", "runtime", "recording", "zone"},
    "export": {"base", "recording"},
    "app": {"base", "recording", "capture", "export"},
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
