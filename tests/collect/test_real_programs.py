"""Unmodified programs, built without frame pointers, give stacks that reach a thread's root."""

import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import needs, unwind
from support.programs import PROGRAMS, record_program, repeated
from support.replay import is_nearly_complete, sampled

pytestmark = pytest.mark.slow

GO_ROOT = r"runtime\.(goexit|mstart|mcall|morestack|rt0_go|clone|sigtramp)|gogo|_rt0_amd64"
NAMED_ROOT = re.compile(rf"(_start|_dl_start_user|_*clone3?|{GO_ROOT}(_linux)?)(\.abi0)?")


def mapped_files(programs):
    libraries = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False)
    paths = [
        Path(path).resolve() for path in [*programs, *re.findall(r"/[^\s:]+", libraries.stdout)]
    ]
    return {path.name: path for path in paths}


def is_root(frame, files):
    """In a stripped file, a root is at the entry point or where the CFI says there is no caller."""
    unnamed = re.fullmatch(r"\[(.+)\+(0x\w+)\]", frame)
    if not unnamed:
        return bool(NAMED_ROOT.fullmatch(frame))
    path, address = files[unnamed[1]], int(unnamed[2], 16)
    entry = unwind.entry_point(path)
    if entry <= address < entry + 64:
        return True
    # clone's last instructions before parent and child part lie between two entries.
    rows = unwind.readelf_rows(path, lambda start: address <= start < address + 16)
    return any(row.get("ra") == "u" for _, _, row in rows)


def test_openssl_assembly_that_keeps_its_frame_in_a_scratch_register():
    speed = [needs.tool("openssl"), "speed", "-seconds", "1", "-bytes", "8192"]
    line = "-r", 3999, "--", *repeated(*speed, "-evp", "aes-128-gcm")
    sampled(*line, until=lambda recorded: is_nearly_complete(recorded, 2000), terminate=True)


def test_v8_builtins_are_found_without_symbols():
    node = Path(needs.node()).resolve()
    unwind.output(needs.tool("strip"), "-o", "node", node)
    environment = os.environ | {"LD_LIBRARY_PATH": str(node.parents[1] / "lib")}
    script = "let n = 0; for (let i = 0; i < 1e7; i++) n += [i, 1].map(String).join().length"
    line = "-r", 3999, "--", *repeated("./node", "-e", script)
    sampled(*line, until=lambda r: is_nearly_complete(r, 3000), terminate=True, env=environment)


MARKS = "[stack error]", "[truncated stack]", "[unattributed: "


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.engines("ptrace", name=["cc1", "python3", "tsc", "gofmt", "xz"])
@pytest.mark.engines("perf", name=["sqlite3", "ripgrep", "xz"])
def test_stacks_are_complete(name):
    recorded = record_program(name, Path.cwd(), samples=2000, until=is_nearly_complete)
    roots = Counter()
    for stack, count in recorded.stacks("--root", "none", "--frames", "all").items():
        # A process on its way out has only the kernel's frames.
        if not stack[0].endswith("_[k]") and not stack[0].startswith(MARKS):
            roots[stack[0]] += count
    assert roots.total() >= 0.95 * recorded.info["complete_stacks"]
    files = mapped_files({process["exe"] for process in recorded.info["processes"]} - {""})
    assert [root for root in roots if not is_root(root, files)] == []
