"""Sets up the scenes of tests/workloads/dump, and dumps them live or through a core."""

import contextlib
import json
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

from support import engines, needs, pythons
from support.cli import BUILD, STACKLINE, stackline_json
from support.listing import thread_files
from support.record import WORKLOADS, compile_c
from support.scheduling import thread_states

SCENES = WORKLOADS / "dump/scenes.py"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def native_program(*flags):
    def make(folder):
        folder.mkdir()
        compile_c("dump/scenes.c", "-g", *flags, output=folder / "scenes")

    source = WORKLOADS / "dump/scenes.c"
    recipe = f"{source}\n{source.read_text()}"  # The program holds the path of its source.
    return needs.cached("dump/scenes" + "".join(flags), recipe, make) / "scenes"


def allow_cores():
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))


@contextlib.contextmanager
def running(*command, **options):
    """The process, once its scene is set, with the scene's own account of it as `truth`."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, preexec_fn=allow_cores, **pipes, **options) as process:
        try:
            process.truth = json.loads(process.stdout.readline())
            yield process
        finally:
            process.kill()


def python_scene(version, *arguments):
    return running(pythons.python(version), SCENES, *arguments)


def native_scene(name, *flags):
    return running(native_program(*flags), name)


def eventually(look, seconds=60):
    """The first result of `look` that is true."""
    deadline = time.monotonic() + seconds
    while not (result := look()):
        assert time.monotonic() < deadline, "the scene never came about"
        time.sleep(0.01)
    return result


def thread_status(pid):
    """{tid: {key: value}}, without what others can change, like the user's count of signals."""
    field = r"\n(State|TracerPid|\w+_ctxt_switches):\t(.*)"
    return {tid: dict(re.findall(field, text)) for tid, text in thread_files(pid, "status").items()}


def wait_for_states(process, letters):
    eventually(lambda: set(thread_states(process.pid).values()) <= set(letters))


def settle(process):
    """Waits until all threads are asleep, and have been for longer than a wait for the GIL is."""

    def is_blocked():
        before = thread_status(process.pid)
        time.sleep(0.02)
        return before == thread_status(process.pid) and all(
            status["State"][0] not in "RD" for status in before.values()
        )

    eventually(is_blocked)
    return process.pid


def dump(process, *options):
    return stackline_json("dump", "-p", process.pid, *options)


def dump_without_perf(process, *options):
    prefix = engines.confined(BUILD, engines.NO_PERF, user=None)
    command = [*prefix, STACKLINE, "dump", "-j", "-p", str(process.pid), *options]
    return json.loads(subprocess.check_output(command, timeout=100))


def dump_core(core, *options):
    return stackline_json("dump", "-c", core, *options)


def gcore(process):
    command = [needs.tool("gdb"), "-nx", "-batch", "-readnever", "-p", str(process.pid)]
    subprocess.run([*command, "-ex", "gcore gcore"], capture_output=True, check=True, timeout=100)
    return Path("gcore")


def kernel_writes_cores_here():
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    return re.fullmatch(r"core[^/]*\n", pattern) and resource.getrlimit(resource.RLIMIT_CORE)[1]


def any_core(process):
    return kernel_core(process) if kernel_writes_cores_here() else gcore(process)


def kernel_core(process, kill_with=signal.SIGQUIT):
    if not kernel_writes_cores_here():
        needs.lack("kernel.core_pattern or ulimit -Hc keeps cores out of the current folder")
    if kill_with:
        os.kill(process.pid, kill_with)
    process.wait(100)
    return next(Path().glob("core*")).rename("kernel-core")


def by_name(threads):
    return {thread["thread_name"]: thread for thread in threads}


def names(thread, kind="native"):
    return [frame["name"] for frame in thread["frames"] if frame["kind"] == kind]


def python_lines(thread):
    """(file, line, unqualified name), innermost first."""
    frames = (frame for frame in thread["frames"] if frame["kind"] == "python")
    return [(f["filename"], f["line"], f["name"].rpartition(".")[2]) for f in frames]


def waits(threads, labels=None):
    """{waiter: (kind, owner)}, by their names or else by `labels`, which maps tids."""
    labels = labels or {thread["os_thread_id"]: thread["thread_name"] for thread in threads}
    return {
        labels[thread["os_thread_id"]]: (wait["kind"], labels.get(wait["owner"]))
        for thread in threads
        if (wait := thread["waits_for"])
    }


def deadlocks(threads):
    """The cycles, each as the set of its threads' names."""
    labels = {thread["os_thread_id"]: thread["thread_name"] for thread in threads}
    cycles = (thread["deadlock"] for thread in threads if thread["deadlock"])
    return {frozenset(labels[tid] for tid in cycle) for cycle in cycles}


def user_part(threads):
    """What a core and the live process have in common."""
    return {
        thread["os_thread_id"]: (
            [frame for frame in thread["frames"] if frame["kind"] != "kernel"],
            *(thread[key] for key in ("thread_id", "owns_gil", "waits_for", "deadlock")),
        )
        for thread in threads
    }
