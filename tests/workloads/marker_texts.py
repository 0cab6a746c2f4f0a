"""Writes each argument's file as a marker file, in a folder of that name, and announces it.

In the files, @N stands for N microseconds after the start.
"""

import mmap
import os
import re
import sys
import time
from pathlib import Path

start = time.monotonic_ns()
time.sleep(0.01)
for name in sys.argv[1:]:
    text = Path(name).read_bytes()
    path = Path(name + ".d") / f"marker-{os.getpid()}.txt"
    path.parent.mkdir()
    path.write_bytes(re.sub(rb"@(\d+)", lambda at: b"%d" % (start + int(at[1]) * 1000), text))
    with path.open("rb") as file:
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ).close()
