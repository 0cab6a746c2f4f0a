"""Each way to allocate is counted once, in each thread and process, with its whole stack."""

import math
import os
from pathlib import Path

import pytest
from support import needs, pythons, system
from support.heaps import BROKEN, EXACT, MIB, broken_heap_stacks, bytes_under, heap_stacks
from support.record import WORKLOADS, compile_c, in_order, record
from support.scheduling import DEVIATIONS

pytestmark = pytest.mark.slow

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
ALLOCATORS = {
    "jemalloc": ("libjemalloc.so.2", "by_mallocx"),
    "tcmalloc": ("libtcmalloc_minimal.so.4", "by_tc_malloc"),
    "mimalloc": ("libmimalloc.so", "by_mi_malloc"),
}


def library(name):
    return LIBRARIES / name if (LIBRARIES / name).exists() else needs.lack(f"{name} is missing")


def check_entries(*command):
    """Returns the names of those that the program had."""
    made = record(*command, options=EXACT)
    told = {name: sizes for name, *sizes in map(str.split, made.stdout.splitlines())}
    # What the C library takes for its streams, and C++ for an exception, is small, and is left out.
    leaves = {"allocated": dict.fromkeys(told, 0), "live": dict.fromkeys(told, 0)}
    for column, (measure, sums) in enumerate(leaves.items()):
        for stack, size in heap_stacks(made, measure).items():
            name = next((frame for frame in stack if frame in told), None)
            if name and size >= MIB // 4:
                sums[name] += size
        assert sums == {name: int(sizes[column]) for name, sizes in told.items()}
    return set(told)


def test_each_entry_of_each_allocator_counts_once():
    plugin = compile_c("heap/plugin.cc", "-shared", "-fPIC", output="plugin.so", compiler="g++")
    libstdcxx = ["-w", "-Wl,--no-as-needed", "-lstdc++"]
    plain = compile_c("heap/entries.c", *libstdcxx)
    found = check_entries(plain, plugin)
    assert {"by_malloc", "by_new_aligned", "by_mremap", "by_handle", "by_plugin"} <= found
    assert not found & {entry for _, entry in ALLOCATORS.values()}

    for name, (file, entry) in ALLOCATORS.items():
        # Debian's mimalloc is built as C, and aborts where it would throw.
        setting = ["NEW_CANNOT_THROW=1"] if name == "mimalloc" else []
        setting += [f"LD_PRELOAD={library(file)}", f"ALLOCATOR={file}"]
        assert check_entries("env", *setting, plain, plugin) >= found | {entry}

    flags = "-w", "-Wl,--no-as-needed,-z,now", library("libjemalloc.so.2"), "-lstdc++"
    assert "by_mallocx" in check_entries(
        "env", "ALLOCATOR=libjemalloc.so.2", compile_c("heap/entries.c", *flags), plugin
    )
    assert "by_posix_memalign" in check_entries(
        compile_c("heap/entries.c", "-w", compiler="musl-gcc")
    )


@pytest.mark.engines("perf", "ptrace", "seccomp")
def test_threads_forks_and_execs_are_followed():
    made = record(compile_c("heap/family.c"), options=EXACT)
    assert made.stdout == ""
    alone = "parent fork raw_fork exec spawn system empty_environment last_program"
    expected = {f"in_{name}": MIB for name in alone.split()} | {"in_thread": 300 * MIB}
    assert bytes_under(made, "allocated", expected) == expected
    assert broken_heap_stacks(made) == []
    for stack in heap_stacks(made, "allocated"):
        if set(stack) & set(expected):
            assert stack[-1] in expected, "the sampler's own frames are left out"
            assert "main" in stack or stack[-1] == "in_thread"
    parent = "--pid", made.info["processes"][0]["pid"]
    assert bytes_under(made, "allocated", ["in_parent", "in_fork"], *parent)["in_fork"] == 0


def check_objects(*command, is_embedded=False, **options):
    """An embedded interpreter's objects are live at exit only if that comes soon enough."""
    interval = 8192
    made = record(
        *command, WORKLOADS / "heap/objects.py", options=["--memory-interval", interval], **options
    )
    told = {name: int(size) for name, size in map(str.split, made.stdout.splitlines())}
    # The loop's own integers are allocated and freed too, so only what is held is known.
    held = bytes_under(made, "peak" if is_embedded else "live", told)
    for name, size in told.items():
        if name == "freed" and not is_embedded:
            assert held[name] < size / 20
        else:
            error = DEVIATIONS * math.sqrt(interval * size)
            assert size - error < held[name] < size + error, name
    mixed = [
        s for s in heap_stacks(made, "allocated") if in_order(s, ["through_native_code", "small"])
    ]
    assert mixed and not any(stack[0] in BROKEN for stack in mixed)
    return mixed


@pytest.mark.engines("perf", "seccomp", version=["3.12"])
@pytest.mark.parametrize("version", ["3.6", "3.12", "3.14t", "3.15"])
def test_pythons_objects_count_once_with_mixed_stacks(version):
    mixed = check_objects(pythons.python(version))
    assert all(in_order(s, ["through_native_code", "builtin_sorted", "small"]) for s in mixed)


def test_python_with_another_allocator_or_loaded_late():
    python = pythons.python("debian")
    check_objects(python, "-X", "dev")
    check_objects(python, env={**os.environ, "PYTHONMALLOC": "malloc"})
    late = compile_c("heap/late_python.c"), library(system.LIBPYTHON)
    check_objects(*late, is_embedded=True)
