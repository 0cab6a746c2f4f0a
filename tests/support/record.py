"""Builds and records workloads."""

import contextlib
import re
import subprocess
import time
from pathlib import Path

from support import engines, needs
from support.cli import ROOT, STACKLINE, folded, stackline, stackline_json

WORKLOADS = ROOT / "tests/workloads"


# One that names no file, and puts nothing of the folder into the program.
PLAIN_FLAG = re.compile(r"-([fDO][\w=-]+|static|shared|no-pie|rdynamic|ldl|lm)")
compiled = {}  # {command: program}


def compile_c(source, *flags, output=None, compiler="gcc"):
    """Builds a file of tests/workloads, optimised and without frame pointers, in this folder."""
    output = Path(output or Path(source).stem).resolve()
    command = [needs.tool(compiler), "-O2", "-fomit-frame-pointer", "-pthread", WORKLOADS / source]
    key = *command, *flags
    if key in compiled:
        output.unlink(missing_ok=True)
        output.write_bytes(compiled[key])
        output.chmod(0o755)
        return output
    subprocess.run([*command, "-o", output, *flags], check=True, timeout=120)
    if command[-1].is_relative_to(WORKLOADS) and all(PLAIN_FLAG.fullmatch(str(f)) for f in flags):
        compiled[key] = output.read_bytes()
    return output


class Recorded:
    def __init__(self, path, result=None):
        self.path = Path(path)
        self.stdout = result and result.stdout
        self.stderr = result and result.stderr
        self.info = stackline_json("info", self.path)

    def stacks(self, *options):
        """{(root, ..., leaf): samples}"""
        return folded(self.path, *options)

    def count(self, *names, options=()):
        """The samples whose stacks have frames of these names in this order, root first."""
        stacks = self.stacks(*options).items()
        return sum(count for stack, count in stacks if in_order(stack, names))

    @property
    def complete_share(self):
        return self.info["complete_stacks"] / self.info["samples"]

    def broken_stacks(self):
        """For the message of a failed assertion."""
        stacks = self.stacks("--frames", "all", "--root", "none").items()
        marks = ("[stack error]", "[truncated stack]")
        broken = sorted(((n, stack) for stack, n in stacks if stack[0] in marks), reverse=True)
        return "\n".join(f"{count} {';'.join(stack[:6])}" for count, stack in broken[:12])


def function_of(frame):
    """A frame's name, without the file and line of a Python frame."""
    return frame.rpartition(" (")[0] if frame.endswith(")") and " (" in frame else frame


def in_order(stack, names):
    rest = map(function_of, stack)
    return all(name in rest for name in names)


def record(*command, options=(), output="test.sl", **run_options):
    """Records a command. `run_options` go to stackline(), and so may hold `status` and `env`."""
    engines.need_rights()
    result = stackline("record", "-o", output, *options, "--", *command, **run_options)
    return Recorded(output, result)


def is_being_confined(pid):
    """Until that is over it is root's, and an ordinary user's recorder cannot attach."""
    return Path(f"/proc/{pid}/comm").read_bytes() == b"tool_confine\n"


@contextlib.contextmanager
def running(*command, **options):
    """A process that does not outlive the block."""
    command = engines.in_current_way(command, STACKLINE)
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            wait_for(lambda: process.poll() is not None or not is_being_confined(process.pid))
            yield process
        finally:
            process.kill()


def wait_for(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.005)


@contextlib.contextmanager
def recording(*arguments, output="test.sl", **options):
    """`stackline record ARGUMENTS` as a process, from the moment that it is sampling."""
    engines.need_rights()
    Path(output).unlink(missing_ok=True)
    options.setdefault("stderr", subprocess.PIPE)
    with running(STACKLINE, "record", "-o", output, *arguments, **options) as recorder:
        wait_for(lambda: Path(output).exists() or recorder.poll() is not None)
        yield recorder
