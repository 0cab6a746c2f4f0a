"""Asks stackline, and the tools that it is compared with, for the names of addresses."""

import json
import os
import random
import re
import subprocess
from typing import NamedTuple

from support import needs
from support.cli import BUILD, ROOT

SOURCES = ROOT / "tests/workloads/symbols"


class Frame(NamedTuple):
    name: str
    file: str
    line: int
    first_line: int = 0


def run(*command, **options):
    options.setdefault("timeout", 120)
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def ask(path, addresses, root="-", folders=(), **options):
    """([frames of each address, outermost first], the problem that was reported)"""
    result = subprocess.run(
        [BUILD / "tests/bin/tool_symbols", path, root, *folders],
        input=as_input(addresses),
        capture_output=True,
        text=True,
        timeout=60,
        **options,
    )
    assert result.returncode in (0, 1), result.stderr
    chains = []
    for line in result.stdout.split("\n")[:-1]:
        fields = zip(*[iter(line.split("\t"))] * 4, strict=True) if line else ()
        chains.append([Frame(name, file, int(at), int(first)) for name, file, at, first in fields])
    return chains, result.stderr


def lookup(path, addresses, **options):
    chains, problem = ask(path, addresses, **options)
    assert problem == ""
    return chains


def names(path, addresses, **options):
    return [chain[0].name if chain else None for chain in lookup(path, addresses, **options)]


def functions(path, *flags):
    """{symbol: its addresses}"""
    rows = re.findall(r"^(\w+) (\w+) [tTwW] (.*)$", run("nm", "-S", *flags, path), re.MULTILINE)
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for at, size, name in rows}


def addresses_in(ranges, count):
    """A seeded choice, which is even over the functions."""
    chance = random.Random(1)
    ranges = sorted((span for span in ranges if span), key=lambda span: span.start)
    return sorted({chance.choice(chance.choice(ranges)) for _ in range(count)})


def addr2line(path, addresses):
    """Chains as ask() gives them, with the names still mangled."""
    output = run("addr2line", "-afi", "-e", path, input=as_input(addresses))
    chains = []
    for block in re.split(r"^0x\w+\n", output, flags=re.MULTILINE)[1:]:
        rows = re.findall(r"^(.*)\n(.*):(\d+|\?).*$", block, re.MULTILINE)
        chains.append(
            [Frame(name, file, int(at.replace("?", "0"))) for name, file, at in rows][::-1]
        )
    return chains


def llvm_symbolizer(path, addresses):
    """The same, with names as DWARF has them, unqualified."""
    tool = needs.tool("llvm-symbolizer")
    output = run(
        tool, "-e", path, "--functions=short", "--output-style=JSON", input=as_input(addresses)
    )
    return [
        [Frame(row["FunctionName"], row["FileName"], row["Line"]) for row in entry["Symbol"]][::-1]
        for entry in map(json.loads, output.splitlines())
    ]


def places(chain):
    """The files and lines of a chain, in a form that does not depend on who wrote it."""
    return [(os.path.basename(frame.file), frame.line) if frame.line else None for frame in chain]


def sections(path):
    """{name: its offsets in the file}"""
    rows = re.findall(r"\] (\.\S+) +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", path))
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for name, at, size in rows}
