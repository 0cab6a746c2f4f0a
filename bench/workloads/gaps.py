"""gaps.c under distinct Python frames. usage: gaps.py LIBRARY DEPTH SECONDS IDLE_THREADS"""

import ctypes
import sys
import threading
from typing import Any


def main(library: str, depth: str, seconds: str, idle_threads: str) -> None:
    never = threading.Event()
    for _ in range(int(idle_threads)):
        threading.Thread(target=never.wait, daemon=True).start()

    # PyDLL keeps the GIL, as a busy Python thread would.
    spin = ctypes.PyDLL(library).spin
    spin.argtypes = [ctypes.c_double]
    levels: dict[str, Any] = {"level_0": spin}
    for level in range(1, int(depth) + 1):
        exec(f"def level_{level}(seconds):\n    level_{level - 1}(seconds)", levels)
    levels[f"level_{depth}"](float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
