"""ELF files of a few kilobytes."""

import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import needs

BUILD_ID = bytes(range(1, 21))


@functools.cache
def compiled(*arguments, compiler="gcc", page=16):
    """subject.c, and any other source of this folder, as a library."""
    here = Path(__file__).parent
    small = "-shared", "-fPIC", "-nostdlib", f"-Wl,-z,max-page-size={page},-z,norelro"
    same = f"-fdebug-prefix-map={here}=/src", f"-Wl,--build-id=0x{BUILD_ID.hex()}"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "subject.so")
        line = [needs.tool(compiler), "-O2", *small, *same, "subject.c", *arguments, "-o", output]
        subprocess.run(line, cwd=here, check=True)
        return output.read_bytes()


def mapped():
    """What the seeds of cores and of perf.data have mapped. Its code is in its first page."""
    return compiled("-Wl,-z,noseparate-code", page=4096)


def go(version):
    return compiled("-s", "-fno-asynchronous-unwind-tables", f"-DGO={version}", "go_table.S")


def for_unwind():
    bare = "-fno-asynchronous-unwind-tables"
    yield compiled("-s")
    yield compiled("-s", "-fcf-protection", "-Wl,--no-eh-frame-hdr", "-fno-omit-frame-pointer")
    yield compiled(bare, "-g1")
    yield compiled(bare)
    yield compiled(bare, "-s", "-O0")
    yield go(20)
    for minor in 6, 11, 13:
        yield compiled(f"-DMINOR={minor}", "interpreter.c")


def for_symbols():
    yield compiled("-fcf-protection")
    yield compiled("-gdwarf-3")
    yield compiled("-gdwarf-5")
    yield compiled("-gdwarf-5", "-ffunction-sections", compiler="clang")
    yield compiled("-g1", "-gz")
    yield go(18)
    yield go(20)


@functools.cache
def split():
    """{name: content} of subject.c as a library, its .dwo file, and a package of that."""
    compiler = needs.tool("clang")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(Path(__file__).with_name("subject.c"), Path(folder, "split.c"))
        flags = "-O2", "-fPIC", "-g", "-gsplit-dwarf", f"-fdebug-prefix-map={folder}=/"
        for line in [
            [compiler, *flags, "-c", "split.c"],
            [compiler, "-shared", "-nostdlib", "split.o", "-o", "split.so"],
            [needs.tool("llvm-dwp"), "split.dwo", "-o", "split.dwp"],
        ]:
            subprocess.run(line, cwd=folder, check=True, timeout=60)
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def for_split_dwarf():
    return split()["split.dwo"], split()["split.dwp"]
