"""Prints the interpreter's own view of each code object in a part of its standard library."""

import binascii
import dis
import glob
import json
import os
import sys
import types
import warnings

warnings.simplefilter("ignore")


def codes(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            for inner in codes(constant):
                yield inner


def line_changes(code):
    """[(offset, line or 0)], wherever the line changes."""
    if hasattr(code, "co_lines"):
        starts = [(start, line) for start, end, line in code.co_lines() if start < end]
    else:
        starts = dis.findlinestarts(code)
    changes = []
    for start, line in starts:
        if not changes or changes[-1][1] != (line or 0):
            changes.append((start, line or 0))
    return changes


library = os.path.dirname(os.__file__)
paths = sorted(glob.glob(library + "/*.py") + glob.glob(library + "/asyncio/*.py"))
for path in paths[:: int(sys.argv[1])]:
    with open(path, "rb") as file:
        module = compile(file.read(), path, "exec")
    for code in codes(module):
        table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
        row = {
            "path": path,
            "name": code.co_name,
            "qualname": getattr(code, "co_qualname", None),
            "first_line": code.co_firstlineno,
            "size": len(code.co_code),
            "table": binascii.hexlify(table).decode(),
            "changes": line_changes(code),
        }
        print(json.dumps(row))
