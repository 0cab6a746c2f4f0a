"""Native stacks as gdb has them."""

import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from support import needs

SCRIPT = """
import json
gdb.execute("set backtrace past-main on")
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame = gdb.newest_frame()
    while frame:
        if frame.type() != gdb.TAILCALL_FRAME:
            source = frame.find_sal()
            line = source.line if source.symtab else 0
            inlined = frame.type() == gdb.INLINE_FRAME
            print("frame", json.dumps([thread.ptid[1], frame.name() or "?", line, inlined]))
        frame = frame.older()
"""


class Frame(NamedTuple):
    name: str
    line: int
    inlined: bool


def backtraces(process):
    """{tid: [Frame]}, innermost first. The line is 0 where gdb knows none."""
    return backtraces_by(needs.tool("gdb"), "-p", str(process.pid))


def backtraces_in_core(program, core, sysroot):
    """The same, for any processor."""
    return backtraces_by(
        needs.tool("gdb-multiarch"), "-iex", f"set sysroot {sysroot}", program, core
    )


def backtraces_by(gdb, *target):
    Path("frames.py").write_text(SCRIPT)
    command = [gdb, "-nx", "-batch", *target, "-x", "frames.py"]
    output = subprocess.check_output(command, text=True, timeout=100, stderr=subprocess.DEVNULL)
    stacks = {}
    for tid, *frame in map(json.loads, re.findall(r"^frame (.*)", output, re.MULTILINE)):
        stacks.setdefault(tid, []).append(Frame(*frame))
    return stacks
