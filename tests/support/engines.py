"""Runs a test on other engines than bpf, and as an ordinary user.

A test that is marked `engines("perf", "ptrace")` runs once for each and once for bpf. Keywords
narrow the further runs to some of its parameters: `engines("perf", build=["plain"])`. With
`only=True` there is no run for bpf. Otherwise a test that runs on perf leaves ptrace to
`./dev test full`. During a run, stackline(), record(), recording() and running()
start their commands in that way.
"""

import contextlib
import os
import stat
from pathlib import Path

from support import needs

USER = 65534
NO_PERF = ["bpf", "perf_event_open"]

# Name: what `record` gets before its other options, and the forbidden calls. The tests count on
# one rate.
WAYS = {
    "perf": (["--engine", "perf"], []),
    "ptrace": (["--engine", "ptrace", "-r", "999"], []),
    "auto": (["-r", "999"], []),  # perf, and ptrace for Python.
    "seccomp": (["-r", "999"], NO_PERF),  # ptrace as in a container: Python frames alone.
    "pause": (["-r", "999", "--pause"], NO_PERF),
}

current = "bpf"
scratch = None  # The folder that holds every test's own.


@contextlib.contextmanager
def using(name):
    global current
    if name in ("perf", "ptrace", "auto") and setting("perf_event_paranoid") > 2:
        needs.lack("kernel.perf_event_paranoid forbids perf events")
    earlier, current = current, name
    try:
        yield
    finally:
        current = earlier


def setting(name, default=0):
    path = Path("/proc/sys/kernel") / name
    return int(path.read_text()) if path.exists() else default


def need_rights():
    if current == "bpf":
        needs.root()


def need_attach():
    if current not in ("bpf", "perf") and setting("yama/ptrace_scope") > 0:
        needs.lack("Yama forbids tracing what is not a child")


def closed_ancestor(folder):
    return next((p for p in reversed(folder.parents) if not p.stat().st_mode & stat.S_IXOTH), None)


def confined(build, forbidden=(), user=USER):
    """What to put before a command. The checkout, the cache and the tests' folders may lie where
    that user cannot go, so they are mounted where it can."""
    prefix = [build / "tests/bin/tool_confine"]
    calls = [word for call in forbidden for word in ("--forbid", call)]
    if os.geteuid() != 0 or user is None:
        return [*prefix, *calls, "--"]

    scratch.chmod(0o1777)
    for folder in scratch.iterdir():
        if not folder.is_symlink():
            folder.chmod(0o777)
    wanted = [Path(__file__).parents[2], build, needs.CACHE, scratch]
    hidden = {f: closed_ancestor(f) for f in (f.resolve() for f in wanted if f.exists())}
    hidden = {folder: cover for folder, cover in hidden.items() if cover}
    prefix += [word for cover in set(hidden.values()) for word in ("--cover", cover)]
    prefix += [word for folder in hidden for word in ("--reveal", folder)]
    return [*prefix, *calls, "--user", str(user), "--"]


def in_current_way(command, stackline):
    """Only recorders and their targets are confined, so that reading a recording stays quick."""
    command = list(map(str, command))
    if current == "bpf":
        return command
    options, forbidden = WAYS[current]
    if str(stackline) in command:
        after = command.index(str(stackline)) + 2
        if command[after - 1] not in ("record", "top", "agent"):
            return command
        if "-p" in command[after:] and "--" not in command:
            need_attach()
        command[after:after] = options
    return [*map(str, confined(stackline.parent, forbidden)), *command]
