"""The Rubies that the tests run, and what their own backtraces allow."""

import functools
import json
import re
import subprocess
from pathlib import Path

from support import needs, system
from support.record import WORKLOADS

SCRIPTS = WORKLOADS / "ruby"
CRATE = "rbspy-ruby-structs", "0.55.0"
DEBIAN = system.RUBY  # It is stripped.
NEWEST = "4.0.6"
# From 4.0 on, backtraces give these the line of their caller, as if they were written in C.
BUILT_IN = {"each", "times", "tap", "loop", "then", "map"}


def prefix(release):
    if release == DEBIAN:
        return Path(needs.tool("/usr/bin/ruby")).parents[1]
    return needs.conda(f"ruby-{release}", f"ruby={release}")


def library(release):
    [path] = prefix(release).glob(f"lib/{'*/' * (release == DEBIAN)}libruby*.so.{release}")
    return path


def stripped(release):
    def make(folder):
        (folder / "lib").mkdir(parents=True)
        (folder / "lib/ruby").symlink_to(prefix(release) / "lib/ruby")
        (folder / "share").symlink_to(prefix(release) / "share")
        needs.install([needs.tool("strip"), "-o", folder / "lib/libruby.so", library(release)])

    return needs.cached(f"ruby/{release}-stripped", "lib", make) / "lib/libruby.so"


def bindings():
    """The folder that src/runtime/ruby/offsets.py reads."""
    return needs.crate(*CRATE)


def with_library(path, release):
    """What goes before a command, for it to use a copy of that release's library."""
    return ["env", f"LD_PRELOAD={path}", f"LD_LIBRARY_PATH={library(release).parent}"]


def interpreter(version):
    """`version` is a release, perhaps with -stripped, -yjit or -zjit after it."""
    release, _, variant = version.partition("-")
    command = [prefix(release) / "bin/ruby", "-W0", "-Eutf-8"]
    if variant == "stripped":
        return with_library(stripped(release), release) + command
    return command + ([f"--{variant}", f"--{variant}-call-threshold=2"] if variant else [])


def command(script, *arguments, version=NEWEST):
    return [*interpreter(version), "--disable-gems", SCRIPTS / script, *arguments]


def bare(name):
    """Without the class, which backtraces lack before Ruby 3.4."""
    return re.sub(r"(^| )[A-Z#]\S*[#.](?=\S+$)", r"\1", name)


def as_backtrace(frames):
    """[(name, line)] from the root on. Ruby gives a C method the line of its caller."""
    line = 0
    return [(bare(name), line := own_line or line) for name, own_line in frames]


def as_new_backtrace(frames, built_in=()):
    """The same from 3.4 on, where a name has its class, and a handler is part of its method."""
    result = []
    for name, line in frames:
        if name.startswith(("rescue in ", "ensure in ")):
            name, _ = result.pop()
        elif result and (not line or bare(name) in built_in):
            line = result[-1][1]
        result.append((name, line))
    return result


def has_classes(backtrace):
    return any("#" in name for name, *_ in backtrace)


def agrees(frames, backtrace):
    theirs = [(name, line) for name, line, _ in backtrace]
    if not has_classes(backtrace):
        return as_backtrace(frames) == theirs
    shows_built_in = any(path.startswith("<internal:") for _, _, path in backtrace if path)
    return as_new_backtrace(frames, () if shows_built_in else BUILT_IN) == theirs


@functools.cache
def traced_calls(version):
    release = version.partition("-")[0]
    output = subprocess.check_output(command("calls.rb", "truth", version=release), timeout=60)
    return [[tuple(frame) for frame in stack] for stack in json.loads(output)]


@functools.cache
def possible_calls(version):
    return {(*stack[:-1], bare(stack[-1][0])) for stack in traced_calls(version)}


def traced_form(frames, version):
    if version < "3.4":
        return as_backtrace(frames)
    return as_new_backtrace(frames, BUILT_IN if version >= "4.0" else ())


def is_possible(frames, version):
    """Whether a turn of calls.rb ever has these callers, at these lines, and this leaf."""
    *callers, (leaf, _) = traced_form(frames, version)
    return (*callers, bare(leaf)) in possible_calls(version)
