"""Go's compiler."""

import os
import subprocess

from support import needs, readers
from support.record import WORKLOADS

LABELS = WORKLOADS / "go_labels"
# Whether the compiler is 1.19, which keeps labels in a map; whether it has cgo; and its flags.
LABEL_BUILDS = {
    "stripped": (False, False, ["-ldflags=-s -w"]),
    "cgo-pie": (False, True, ["-buildmode=pie"]),
    "library": (False, True, ["-buildmode=c-shared"]),
    "old": (True, True, []),
}


def go_build(source, *flags):
    """Builds ./program, and returns what the compiler said."""
    command = [readers.go(), "build", "-o", "program", *flags, source]
    env = os.environ | {"GOTOOLCHAIN": "local"}
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=550)
    assert result.returncode == 0, result.stderr
    return result.stderr


def go_labels(build):
    """The workload with labels, and its version of Go."""
    is_old, has_cgo, flags = LABEL_BUILDS[build]
    compiler = readers.old_go() if is_old else readers.go()
    environment = os.environ | {"CGO_ENABLED": str(int(has_cgo)), "GOTOOLCHAIN": "local"}
    environment.pop("GOROOT", None)
    environment["CC"] = "gcc"

    def make(folder):
        command = [compiler, "build", "-buildvcs=false", *flags, "-o", folder / "program"]
        needs.install(command, cwd=LABELS, env=environment)

    texts = [path.read_text() for path in sorted(LABELS.iterdir())]
    version = subprocess.check_output([compiler, "version"], env=environment, text=True)
    built = needs.cached(f"go_labels/{build}", str([version, flags, texts]), make) / "program"
    return built, version.split()[2].removeprefix("go")
