"""A recorder keeps no mount busy, and no deleted file's space, once their users have gone."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import engines, needs
from support.agents import agent
from support.cli import STACKLINE, samples, stackline_json
from support.record import WORKLOADS, Recorded, compile_c, running, wait_for
from support.scheduling import stopped_when_idle

LARGE = "-DBALLAST=40000000"
CALL_LINE = 1 + (WORKLOADS / "mounted.c").read_text().split("\n").index(
    "    program_work(seconds);"
)


class Shell:
    """A shell that is being recorded, in a mount namespace where root mounts and unmounts."""

    def __init__(self, process):
        self.process = self.recorder = process
        self.pid = int(self.run("echo $$")[0])
        self.mounted = Path("disk").resolve()
        self.mounted.mkdir()

    def start(self, line):
        print(f"{line}; echo status $?", file=self.process.stdin, flush=True)

    def await_end(self):
        lines = []
        while not (text := self.process.stdout.readline()).startswith("status "):
            assert text, "the shell has ended"
            lines.append(text.strip())
        assert text == "status 0\n", lines
        return lines

    def run(self, line):
        self.start(line)
        return self.await_end()

    def park(self, line):
        self.start(line)
        assert self.process.stdout.readline() == "parked\n"

    @contextlib.contextmanager
    def ended_unheard(self):
        """The parked program ends, and the recorder hears of it only after the block. Nor is it in
        one of its reads meanwhile, which would keep the mount busy as any reader's does."""
        with stopped_when_idle(self.recorder):
            print(file=self.process.stdin, flush=True)
            self.await_end()
            yield

    def run_and_unmount(self, line):
        self.park(line)
        with self.ended_unheard():
            self.unmount()

    def as_root(self, *command):
        enter = [needs.tool("nsenter"), "-m", "-t", str(self.pid)]
        result = subprocess.run([*enter, *command], capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stderr

    def mount(self, *files, at=None):
        self.as_root("mount", "-t", "tmpfs", "none", at or self.mounted)
        for file in files:
            shutil.copy(file, f"/proc/{self.pid}/root{at or self.mounted}")

    def unmount(self, at=None):
        self.as_root("umount", at or self.mounted)

    def end(self):
        self.process.stdin.close()
        self.process.stdout.read()
        assert self.process.wait(timeout=60) == 0


@contextlib.contextmanager
def shell(*recorder):
    needs.root()
    command = engines.in_current_way([*recorder, "sh"], STACKLINE)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([needs.tool("unshare"), "-m", *command], **pipes) as process:
        try:
            made = Shell(process)
            yield made
            made.end()
        finally:
            process.kill()


def recorded_shell():
    return shell(STACKLINE, "record", "-o", "test.sl", "--")


def assert_named(path="test.sl", module="mounted", function="program_work"):
    """All samples in that file have their names, and whole stacks."""
    found = [s for s in samples(path) if any(module in frame.module for frame in s.frames)]
    working = [s for s in found if function in s.stack]
    assert len(working) >= 5
    assert len(working) >= 0.8 * len(found)
    assert {s.status for s in working} == {"complete"}
    assert not [s.stack for s in found if "[lost symbol]" in s.stack]
    return working


@pytest.mark.engines("perf", "ptrace")
@pytest.mark.parametrize("flags", [[], [LARGE]], ids=["small", "large"])
def test_a_program(flags):
    program = compile_c("mounted.c", "-g", *flags)
    with recorded_shell() as sh:
        sh.mount(program)
        sh.run_and_unmount("disk/mounted 0.2")
    working = assert_named()
    if not flags:
        assert all("busy_for" in s.stack for s in working)


def test_lines_that_were_out_of_reach_are_left_out_with_a_warning():
    program = compile_c("mounted.c", "-g", LARGE)
    # Puts the debug data far from the tables, and so into chunks of its own.
    Path("filler").write_bytes(bytes(1 << 20))
    subprocess.run(["objcopy", "--add-section", ".filler=filler", program], check=True)
    with recorded_shell() as sh:
        sh.mount(program)
        sh.run_and_unmount("disk/mounted 0.05")
    working = assert_named()
    if not all("busy_for" in s.stack for s in working):
        assert any("so some lines" in text for text in Recorded("test.sl").info["warnings"])
    lines = {f.source.rpartition("/")[2] for s in working for f in s.frames if f.label == "main"}
    assert lines <= {"", f"mounted.c:{CALL_LINE}"}


def test_a_library_that_was_unloaded():
    program = compile_c("mounted.c", output="host")
    library = compile_c("mounted.c", "-DLIBRARY", "-shared", "-fPIC", output="libmounted.so")
    with recorded_shell() as sh:
        sh.mount(library)
        sh.park(f"{program} 0.1 disk/libmounted.so disk")
        with sh.ended_unheard():
            assert not os.listdir(f"/proc/{sh.pid}/root{sh.mounted}")
    assert_named(module="libmounted", function="library_work")


def test_a_debug_file_beside_the_program():
    program = compile_c("mounted.c", "-g")
    subprocess.run(["objcopy", "--only-keep-debug", program, "mounted.debug"], check=True)
    subprocess.run(["objcopy", "-S", "--add-gnu-debuglink=mounted.debug", program], check=True)
    with recorded_shell() as sh:
        sh.mount(program, "mounted.debug")
        sh.park("disk/mounted 0.2")
        wait_for(lambda: Recorded("test.sl").count("busy_for"))
        with sh.ended_unheard():
            sh.unmount()
    assert all("busy_for" in s.stack for s in assert_named())


@pytest.mark.parametrize("namespace", ["", "unshare -m"])
def test_a_root_folder(namespace):
    program = compile_c("mounted.c", "-static")
    script = f"mount -t tmpfs none disk && cp {program} disk && chroot disk /mounted 0.1"
    with recorded_shell() as sh:
        sh.park(f"{namespace} sh -c '{script} && umount disk && test ! -e disk/mounted'")
        with sh.ended_unheard():
            pass
    assert_named()


@pytest.mark.engines("perf", kind=["dump"])
@pytest.mark.parametrize("kind", ["map", "dump"])
def test_the_files_of_a_jit(kind):
    program = compile_c("jit/tiny_jit.c", "-fno-omit-frame-pointer")
    with recorded_shell() as sh:
        at = "/tmp" if kind == "map" else sh.mounted
        sh.mount(program, at=at)
        sh.run(f"(cd {at} && ./tiny_jit {kind} 1)")
        with stopped_when_idle(sh.recorder):
            sh.unmount(at)
    assert Recorded("test.sl").count("main", "generated_loop") > 100


def test_marker_files():
    program = compile_c("markers.c")
    with recorded_shell() as sh:
        sh.mount()
        sh.run(f"(cd disk && {program} mapped)")
        with stopped_when_idle(sh.recorder):
            sh.unmount()
    info = stackline_json("info", "test.sl")
    warned = any("last lines may be missing" in text for text in info["warnings"])
    assert info["zones"] == 16 or warned


def test_the_agent():
    program = compile_c("mounted.c")
    with shell() as sh, agent("-p", sh.pid, "--dir", "history", "-r", "499") as watcher:
        sh.recorder = watcher.process
        sh.mount(program)
        sh.run_and_unmount("disk/mounted 0.2")
        assert watcher.stop() == 0
    assert_named("history")


@pytest.mark.slow
def test_top():
    program = compile_c("mounted.c")
    with shell() as sh:
        command = STACKLINE, "top", "--plain", "-p", str(sh.pid)
        with running(*command, stdout=subprocess.PIPE) as top:
            sh.recorder = top
            top.stdout.readline()
            sh.mount(program)
            sh.run_and_unmount("disk/mounted 0.2")
            wait_for(lambda: "program_work" in top.stdout.readline())


@pytest.mark.slow
def test_a_program_may_be_overwritten_and_gives_its_space_back_when_deleted():
    program = compile_c("mounted.c")
    with recorded_shell() as sh:
        sh.park("./mounted 0.05")
        maps = Path(f"/proc/{sh.process.pid}/maps")
        wait_for(lambda: str(program) in maps.read_text())
        with sh.ended_unheard():
            os.close(os.open(program, os.O_WRONLY))  # Not "text file busy".
            program.unlink()
        wait_for(lambda: str(program) not in maps.read_text(), timeout=20)
