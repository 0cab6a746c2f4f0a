"""Fibers, text that was moved, libraries in archives, and hand-written assembly."""

import os
import struct
import zipfile
from pathlib import Path
from unittest import mock

import pytest
from support import dumps, needs
from support.cli import samples
from support.record import WORKLOADS, compile_c, running
from support.replay import sampled, stack_in_dump, stack_in_sample

pytestmark = pytest.mark.slow

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
PARKED = {"env": {**os.environ, "ODD_PARK": "1"}}
CHAIN = ("outer", "inner")


def library(name):
    path = LIBRARIES / name
    return path if path.exists() else needs.lack(f"{name} is not installed")


def up_to(leaf, stacks):
    """{(is_whole, names from the root to `leaf`)}, without the marks of an error."""
    return {
        (s.is_whole, tuple(n for n in s.names[: s.names.index(leaf) + 1] if n != "[stack error]"))
        for s in stacks
        if leaf in s.names
    }


def record(*target, leaf="inner", count=20):
    until = lambda recorded: recorded.count(leaf) >= count  # noqa: E731
    path = sampled(*target, until=until).path
    return up_to(leaf, map(stack_in_sample, samples(path, "--frames", "all", "--root", "none")))


def attached(*command):
    with running(*command, stdin=-1, stdout=-1) as process:
        process.stdout.readline()
        return record("-p", process.pid)


def dumped(*command, core_options=()):
    """What dump finds in the process, and in each kind of core."""
    with dumps.running(*command, **PARKED) as process:
        dumps.settle(process)
        threads = dumps.dump(process) + dumps.dump_core(dumps.gcore(process), *core_options)
        if dumps.kernel_writes_cores_here():
            threads += dumps.dump_core(dumps.kernel_core(process), *core_options)
    stacks = [stack for stack in map(stack_in_dump, threads) if "inner" in stack.names]
    assert len(stacks) == 2 + bool(dumps.kernel_writes_cores_here()), threads
    return up_to("inner", stacks)


def assert_whole(found, *tail):
    [(is_whole, names)] = found
    assert is_whole
    assert (names[0], names[-len(tail) :]) == ("_start", tail)


FIBERS = {
    "ucontext": "returns",
    "boost": "in_boost",
    "exit_function": "returns",
    "exit_stub": "returns",
    "zero": "exits",
    "garbage": "yields",
}


def fibers(scene):
    boost = ["-Wl,--no-as-needed", library("libboost_context.so")] if scene == "boost" else []
    return compile_c("fibers.c", *boost), scene


@pytest.mark.engines("perf", "ptrace", scene=["ucontext", "zero"])
@pytest.mark.parametrize("scene", FIBERS)
def test_a_fibers_entry_is_a_root(scene):
    assert record("--", *fibers(scene)) == {(True, (FIBERS[scene], *CHAIN))}


@pytest.mark.parametrize("scene", FIBERS)
def test_a_fibers_entry_is_a_root_in_a_dump(scene):
    assert dumped(*fibers(scene)) == {(True, (FIBERS[scene], *CHAIN))}


@pytest.mark.parametrize(
    "scene", ["smashed", "smashed_thread", "smashed_with_function", "smashed_in_fiber"]
)
def test_a_corrupt_return_address_makes_no_root(scene):
    assert {is_whole for is_whole, _ in dumped(*fibers(scene))} == {False}


MOVES = {
    "mremap": ["mremap"],
    "copy": ["copy", "library"],
    "memfd": ["memfd"],
    "part": ["part"],
    "library": ["mremap", "library"],
    "with_header": ["mremap", "-Wl,-z,noseparate-code", "-no-pie"],
    "lld": ["memfd", "library", "-fuse-ld=lld"],
    "other_code": ["other_code", "library"],
}
COPIES = [move for move in MOVES if move != "other_code"]


def moved_text(move):
    how, *rest = MOVES[move]
    flags = [flag for flag in rest if flag != "library"]
    command = [compile_c("moved_text.c", *flags), how]
    if "library" in rest:
        flags += ["-shared", "-fPIC", "-DLIBRARY"]
        command.append(compile_c("moved_text.c", *flags, output="moved.so"))
    return command


@pytest.mark.engines("perf", "ptrace", move=["mremap", "copy"])
@pytest.mark.parametrize("move", COPIES)
def test_moved_text_keeps_its_names_and_rules(move):
    assert_whole(record("--", *moved_text(move)), "main", "run", *CHAIN)


@pytest.mark.engines("perf", "ptrace", move=["memfd", "with_header"])
@pytest.mark.parametrize("move", ["memfd", "library", "with_header"])
def test_text_that_was_moved_earlier_does_too(move):
    assert_whole(attached(*moved_text(move)), "main", "run", *CHAIN)


@pytest.mark.parametrize("move", COPIES)
def test_moved_text_does_in_a_dump(move):
    assert_whole(dumped(*moved_text(move)), "main", "run", *CHAIN)


def test_other_code_in_place_of_a_library_gets_none_of_its_names():
    command = moved_text("other_code")
    for _, names in attached(*command) | dumped(*command):
        assert names[-3:] == ("[jit code]", *CHAIN)


def from_zip(prefix=b""):
    """The command. The archive has a packed member, and two libraries on page boundaries."""
    offsets = []
    Path("app.zip").write_bytes(prefix)
    with zipfile.ZipFile("app.zip", "a") as archive:
        archive.writestr("packed", bytes(9999), zipfile.ZIP_DEFLATED)
        for name in ("first", "second"):
            flags = ["-shared", "-fPIC", "-nostdlib", f"-DLIBRARY={name}", f"-Wl,-e,{name}"]
            image = compile_c("from_zip.c", *flags, output=name).read_bytes()
            info = zipfile.ZipInfo(f"lib/lib{name}.so")
            is_wide = len(image) > zipfile.ZIP64_LIMIT
            padding = -(archive.fp.tell() + 30 + len(info.filename) + 4 + 20 * is_wide) % 4096
            info.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            archive.writestr(info, image)
            offsets.append(archive.fp.tell() - len(image))
            Path(name).unlink()
    assert not any(offset % 4096 for offset in offsets)
    return [compile_c("from_zip.c"), "app.zip", *map(str, offsets)]


@pytest.mark.engines("perf", "ptrace")
def test_libraries_in_a_zip_are_named_and_whole():
    assert_whole(record("--", *from_zip()), "main", "first", "second", *CHAIN)
    modules = {frame.module for sample in samples("test.sl") for frame in sample.frames}
    assert any(module.endswith("libsecond.so") for module in modules)


@pytest.mark.parametrize("kind", ["zip64", "after_a_program"])
def test_libraries_in_a_zip_are_in_a_dump(kind):
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 99 if kind == "zip64" else zipfile.ZIP64_LIMIT):
        command = from_zip(b"" if kind == "zip64" else Path("/bin/true").read_bytes())
    found = dumped(*command, core_options=["--sysroot", "/"])
    assert_whole(found, "main", "first", "second", *CHAIN)


def assert_all_under(caller, *command, **options):
    """Whatever is outside the C library's own calls must have come through `caller`."""
    until = lambda recorded: recorded.info["samples"] > 1500  # noqa: E731
    recorded = sampled("-r", 4999, "--", *command, until=until, **options)
    reasons = recorded.info["reasons"].keys()
    assert reasons <= {"beyond the copy of the stack"}, recorded.broken_stacks()
    assert recorded.count("_start", "main", caller) > 0.9 * recorded.info["samples"]


@pytest.mark.engines("perf", hidden=[""])
@pytest.mark.parametrize("hidden", ["", ":~0x80100"], ids=["native", "without_adx"])
def test_openssls_multiplication_is_whole(hidden):
    environment = {**os.environ, **({"OPENSSL_ia32cap": hidden} if hidden else {})}
    program = compile_c("montgomery.c", library("libcrypto.so.3"))
    assert_all_under("power", program, env=environment)


@pytest.mark.engines("perf")
def test_the_habits_of_simd_assembly_are_followed():
    assert_all_under("run_kernels", compile_c("run_kernels.c", WORKLOADS / "kernels.S"))
