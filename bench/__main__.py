"""Runs the benchmarks: each module named bench_NAME has a `run()` that prints its table."""

import importlib
import os
import pkgutil
import platform
import re
import sys
from pathlib import Path


def main(chosen: list[str]) -> int:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    names = [m.name.removeprefix("bench_") for m in modules if m.name.startswith("bench_")]
    for name in chosen:
        if name not in names:
            print(f"no benchmark {name}; there are: {', '.join(names)}", file=sys.stderr)
            return 2

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    print(f"{processor}, {os.cpu_count()} cores, Linux {platform.release()}")
    for name in chosen or names:
        print(f"\n## {name}\n", flush=True)
        importlib.import_module(f"bench.bench_{name}").run()
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
