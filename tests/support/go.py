"""Go's compiler."""

import os
import subprocess

from support import readers


def go_build(source, *flags):
    """Builds ./program, and returns what the compiler said."""
    command = [readers.go(), "build", "-o", "program", *flags, source]
    env = os.environ | {"GOTOOLCHAIN": "local"}
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=550)
    assert result.returncode == 0, result.stderr
    return result.stderr
