"""Works through much of the standard library, so that few samples have the same stack.

usage: library_tour.py SECONDS
"""

import ast
import difflib
import io
import itertools
import json
import pprint
import sys
import time
import tokenize
import zlib
from pathlib import Path


def work_on(source: str) -> None:
    tokens = [token[:2] for token in tokenize.generate_tokens(io.StringIO(source).readline)]
    zlib.compress(json.dumps(tokens, indent=1).encode())
    pprint.pformat(tokens[:300])
    written = ast.unparse(ast.parse(source))
    list(difflib.unified_diff(source.splitlines(), written.splitlines()))


end = time.monotonic() + float(sys.argv[1])
for path in itertools.cycle(sorted(Path(ast.__file__).parent.glob("*.py"))):
    if time.monotonic() > end:
        break
    if path.stat().st_size < 40_000:
        work_on(path.read_text(encoding="utf-8"))
