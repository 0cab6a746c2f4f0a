"""Node.js in each version that is walked, and its workloads."""

import shutil
import subprocess
from pathlib import Path

from support import needs
from support.record import WORKLOADS
from support.replay import LIFETIME_S

VERSIONS = [18, 20, 22, 24, 26]
SOURCES = WORKLOADS / "v8"


def node(version):
    return needs.conda(f"nodejs-{version}", f"nodejs={version}") / "bin/node"


def scene(version, name, *flags):
    script = SOURCES / "scenes.js"
    return node(version), "--allow-natives-syntax", "--sparkplug", *flags, script, name


def chains(version, *flags, generation_ms=100):
    return node(version), "--sparkplug", *flags, SOURCES / "chains.js", LIFETIME_S, generation_ms


def spin(version, depth, seconds):
    flags = "--no-turbo-inlining", "--no-maglev-inlining", "--no-concurrent-recompilation"
    return node(version), *flags, SOURCES / "gaps.js", str(depth), str(seconds)


def agrees(frames, account):
    """V8 names a function by its receiver or by what it was assigned to, by a computed key, or not
    at all."""
    frames = frames[: len(account)]
    return [line for _, line in frames] == [line for _, line in account] and all(
        name.rpartition(".")[2] == own.rpartition(".")[2] or own[:1] in ("", "[")
        for (name, _), (own, _) in zip(frames, account, strict=True)
    )


def service(version):
    return node(version), SOURCES / "service.js", str(LIFETIME_S)


def tsc():
    return needs.npm("typescript", "typescript@5.4.5") / "typescript/lib/tsc.js"


def with_changed_library(version, change):
    """What to put before that Node, to have it run with a copy of its library that is changed."""
    library = next((node(version).parents[1] / "lib").glob("libnode.so.*"))
    copy = Path(shutil.copy(library, ".")).resolve()
    change(copy)
    return "env", f"LD_PRELOAD={copy}", f"LD_LIBRARY_PATH={library.parent}"


def stripped(version):
    def strip(path):
        subprocess.run([needs.tool("strip"), path], check=True, timeout=120)

    return with_changed_library(version, strip)


def renumbered():
    """What to put before Node 24, to have its V8 claim to be 77.6."""

    def renumber(path):
        symbols = subprocess.check_output([needs.tool("nm"), "-D", path], text=True)
        address = next(int(s[:16], 16) for s in symbols.split("\n") if "Version6major_E" in s)
        headers = subprocess.check_output([needs.tool("readelf"), "-lW", path], text=True)
        loads = [[int(n, 16) for n in s.split()[1:3]] for s in headers.split("\n") if "LOAD" in s]
        offset, start = max(load for load in loads if load[1] <= address)
        # It checks its snapshot's version against its own.
        changed = bytearray(path.read_bytes().replace(b"13.6.233.", b"77.6.233."))
        changed[address - start + offset] = 77
        path.write_bytes(changed)

    return with_changed_library(24, renumber)
