"""The build with AddressSanitizer and UBSan, which also holds the fuzzers."""

import fcntl
import functools
import os
import subprocess

from support import needs
from support.cli import BUILD, ROOT

FOLDER = ROOT / "build/sanitized"
IN_USE = BUILD.name == FOLDER.name  # Whether the tests are running against it.


@functools.cache
def build(*targets):
    """Brings these CMake targets up to date, or all, and returns the folder."""
    options = ["-DSTACKLINE_SANITIZE=ON", "-DSTACKLINE_TESTS=ON", "-DSTACKLINE_WERROR=OFF"]
    configure = ["cmake", "-S", ROOT, "-B", FOLDER, "-G", "Ninja", *options]
    environment = {**os.environ, "CC": needs.tool("clang")}
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        steps = [] if (FOLDER / "build.ninja").exists() else [configure]
        for step in [*steps, ["ninja", "-C", FOLDER, *targets]]:
            result = subprocess.run(step, capture_output=True, text=True, env=environment)
            assert result.returncode == 0, result.stdout[-4000:] + result.stderr
    return FOLDER


if __name__ == "__main__":
    print(build())
