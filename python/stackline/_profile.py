"""Has the running process recorded. src/cli/record/control.h has the protocol."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

from ._labels import labels

PR_SET_PTRACER = 0x59616D61
ZONE_VARIABLE = "STACKLINE_RECORDER"


class ProfileError(RuntimeError):
    """The recorder could not start, or could not write the recording."""


def find_program() -> str:
    """That of the same installation if there is one, since the two must be of one version."""
    site = Path(__file__).resolve().parent.parent
    places = [site / "bin/stackline"]  # After pip install --target.
    if (site.parent / "CMakeCache.txt").exists():
        places.append(site.parent / "stackline")
    if site.name.endswith("-packages") and len(site.parents) > 2:
        places.append(site.parents[2] / "bin/stackline")
    for place in places:
        if place.is_file() and os.access(place, os.X_OK):
            return str(place)
    found = shutil.which("stackline")
    if found is None:
        raise ProfileError("the program stackline is neither beside this package nor on PATH")
    return found


def allow_reading(pid: int) -> None:
    """Under Yama only ancestors may read a process, and the one that it names."""
    with contextlib.suppress(OSError):
        scope = Path("/proc/sys/kernel/yama/ptrace_scope").read_text()
        if scope.strip() == "1" and os.geteuid():
            ctypes.CDLL(None).prctl(PR_SET_PTRACER, *map(ctypes.c_ulong, (pid, 0, 0, 0)))


def has_pymalloc() -> bool:
    is_mimalloc = "t" in sys.abiflags or "mimalloc" in os.environ.get("PYTHONMALLOC", "")
    return sys.getallocatedblocks() > 0 and not is_mimalloc


class Recorder:
    """One run of `stackline record` on this process."""

    def __init__(self, options: list[str]) -> None:
        self.pid = os.getpid()
        self.heap: ctypes.PyDLL | None = None
        self.has_set_variable = False
        with labels(stackline="starting"):  # A first use makes the memory that zones go through,
            pass  # so the recorder finds that at its start.
        self.messages = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts until close)
        self.control, theirs = socket.socketpair()
        self.control.settimeout(None)  # The program may have set a default.
        theirs.setblocking(True)
        try:
            with theirs:
                fd = theirs.fileno()
                command = [find_program(), "record", f"--pid={self.pid}", f"--control-fd={fd}"]
                subprocess.run(
                    [*command, *options],
                    stdin=subprocess.DEVNULL,
                    stdout=self.messages,
                    stderr=self.messages,
                    pass_fds=[fd],
                    check=False,
                )
            self.start()
        except BaseException:
            self.close()
            raise

    def start(self) -> None:
        pid = self.receive()
        if pid.isdigit():
            allow_reading(int(pid))
            self.control.sendall(b"\0")
        state, *details = self.receive().split(b" ", 3)
        if state != b"ready":
            raise self.failure()
        address, *heap = details
        if ZONE_VARIABLE not in os.environ:  # For the programs that the block starts.
            os.environ[ZONE_VARIABLE] = address.decode()
            self.has_set_variable = True
        if not heap:
            return
        settings, library = heap
        self.heap = ctypes.PyDLL(os.fsdecode(library))
        self.heap.stackline_heap_attach.restype = ctypes.c_bool
        if not self.heap.stackline_heap_attach(settings, ctypes.c_bool(has_pymalloc())):
            warnings.warn(
                "stackline cannot sample this process's allocations, as under another recorder's "
                "--memory. The recording has the growth of its RSS.",
                RuntimeWarning,
                stacklevel=4,
            )

    def receive(self) -> bytes:
        """The next message, which is empty if the recorder has gone."""
        return b"".join(iter(lambda: self.control.recv(1).strip(b"\0"), b""))

    def printed(self) -> str:
        self.messages.seek(0)
        return self.messages.read().decode(errors="replace")

    def failure(self) -> ProfileError:
        return ProfileError(self.printed().strip() or "the recorder has died")

    def stop(self) -> str:
        """Returns what the recorder has printed."""
        if self.heap is not None:
            self.heap.stackline_heap_detach()
        with contextlib.suppress(OSError):
            self.control.shutdown(socket.SHUT_WR)
        if self.receive() != b"done 0":
            raise self.failure()
        return self.printed()

    def close(self) -> None:
        if self.has_set_variable:
            os.environ.pop(ZONE_VARIABLE, None)
        self.control.close()
        self.messages.close()


class profile:
    """Records this process, with its threads and children, for as long as a `with` block lasts.

    A `path` with the ending of an export, such as .html, gets that format. Unless `quiet`, the
    summary goes to sys.stderr; it is in `summary` either way.
    """

    _samples_heap = False  # Any block does: the process has only one set of hooks.

    def __init__(
        self,
        path: str | os.PathLike[str] = "stackline.sl",
        *,
        idle: bool = False,
        memory: bool = False,
        rate: int | None = None,
        quiet: bool = False,
    ) -> None:
        self.path = Path(path)
        self.summary = ""
        self._memory = memory
        self._quiet = quiet
        # As a Path it has lost its "./", which would make standard output of a file named "-".
        self._options = [f"--output={'./-' if self.path == Path('-') else self.path}"]
        self._options += ["--idle"] * idle + ["--memory"] * memory
        self._options += [] if rate is None else [f"--rate={rate}"]
        self._recorder: Recorder | None = None

    def __enter__(self) -> profile:
        if self._recorder is not None:
            raise ProfileError("this profile is being recorded already")
        if self._memory and profile._samples_heap:
            raise ProfileError("only one profile at a time can have memory=True")
        self._recorder = Recorder(self._options)
        profile._samples_heap |= self._memory
        return self

    def __exit__(self, *exception: object) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder is None:
            return
        profile._samples_heap &= not self._memory
        with contextlib.closing(recorder):
            if recorder.pid != os.getpid():  # The child of a fork leaves the block too.
                return
            self.summary = recorder.stop()
        if not self._quiet:
            sys.stderr.write(self.summary)
