"""The workloads for native stacks, built in each way that changes what there is to unwind with."""

import hashlib
import os

from support import needs
from support.cli import ROOT
from support.readers import go, old_go
from support.unwind import output

WORKLOADS = ROOT / "tests/workloads"
NO_TABLES = "-fno-asynchronous-unwind-tables"
C_BUILDS = {
    "plain": "gcc",
    "static": "gcc -static",
    "debug_frame": f"gcc -g {NO_TABLES}",
    "compressed_debug_frame": f"gcc -g -gz {NO_TABLES}",
    "no_tables": f"gcc {NO_TABLES}",
    "frame_pointers": f"gcc {NO_TABLES} -fno-omit-frame-pointer",
    "stripped": "gcc -s",
    "musl": "musl-gcc",
    "musl_static": "musl-gcc -static",
    "lld": "gcc -fuse-ld=lld",
    "mold": "gcc -fuse-ld=mold",
}
# Whether it uses the old Go and cgo, and its flags.
GO_BUILDS = {
    "plain": (False, False, []),
    "stripped": (False, False, ["-ldflags=-s -w"]),
    "cgo_pie": (False, True, ["-buildmode=pie", "-ldflags=-w"]),
    "old": (True, False, []),
    "old_cgo_pie": (True, True, ["-buildmode=pie", "-ldflags=-w"]),
}


def built(name, build, recipe, make):
    """Checkouts share the cache, so each version of a source gets a folder of its own."""
    version = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    return needs.cached(f"{name}/{build}-{version}", recipe, make) / name


def c_frames(build):
    source = WORKLOADS / "native_frames.c"
    compiler, *flags = C_BUILDS[build].split()
    needs.tool({"lld": "ld.lld", "mold": "mold"}.get(build, compiler))
    command = [compiler, "-O2", "-fno-builtin-labs", "-pthread", *flags, source]

    def make(folder):
        folder.mkdir()
        output(*command, "-o", folder / "native_frames")

    recipe = C_BUILDS[build] + source.read_text() + (WORKLOADS / "single_step.h").read_text()
    return built("native_frames", build, recipe, make)


def go_frames(build):
    old, cgo, flags = GO_BUILDS[build]
    compiler = old_go() if old else go()
    sources = WORKLOADS / "go_frames"
    environment = os.environ | {"CGO_ENABLED": str(int(cgo)), "GOTOOLCHAIN": "local", "CC": "gcc"}
    environment.pop("GOROOT", None)

    def make(folder):
        command = [compiler, "build", "-buildvcs=false", *flags, "-o", folder / "go_frames"]
        output(*command, cwd=sources, env=environment)

    texts = [path.read_text() for path in sorted(sources.iterdir())]
    recipe = str([output(compiler, "version", env=environment), cgo, flags, texts])
    return built("go_frames", build, recipe, make)
