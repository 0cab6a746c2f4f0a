"""Parses 110 files of Python's library and keeps the trees. Prints the seconds that it took."""

import ast
import sys
import time
from pathlib import Path

start = time.perf_counter()
paths = sorted(Path(ast.__file__).parent.glob("*.py"))[:110]
trees = [ast.parse(path.read_text(encoding="utf-8")) for path in paths]
print(f"took {time.perf_counter() - start}", file=sys.stderr)
