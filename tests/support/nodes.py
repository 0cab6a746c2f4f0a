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
