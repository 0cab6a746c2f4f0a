"""Prints src/runtime/python/offsets_table.c, with the offsets that each CPython's own headers give.

    python tools/python_offsets.py PREFIX... > src/runtime/python/offsets_table.c

Each PREFIX is an installed CPython. With "+t" after it, its headers are read as a free-threaded
build reads them. tests/runtime/python/test_python_files.py says which ones the table has. They are
compiled for x86-64 and for arm64, whose mutexes are larger.
"""

import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path

ARM64_LIBRARIES = "/usr/aarch64-linux-gnu"

PROBE = """
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#if PY_MAJOR_VERSION == 2
#undef PY_MINOR_VERSION
#define PY_MINOR_VERSION 0
#endif
#if PY_MINOR_VERSION == 7
#include <internal/pystate.h>
#elif PY_MINOR_VERSION >= 8
#include <internal/pycore_pystate.h>
#endif
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif
#if PY_MAJOR_VERSION == 2
#include <longintrepr.h>
#endif
#ifdef Py_GIL_DISABLED
#define FREE_THREADED 1
#else
#define FREE_THREADED 0
#endif

#if PY_MAJOR_VERSION == 3
static int kind_shift(void)
{
    PyASCIIObject string = { 0 };
    string.state.kind = 1;
    unsigned bits;
    memcpy(&bits, &string.state, sizeof(bits));
    return __builtin_ctz(bits);
}
#endif

int main(void)
{
"""

# A field's value from each minor version of Python 3 on, where 2.7 counts as 0. "Type.member" is an
# offset, and all else is C.
Values = dict[int, str]


def frame(member: str) -> str:
    return f"_PyInterpreterFrame.{member}"


LAYOUT: dict[str, Values] = {
    "chain": {0: "0", 11: "1", 13: "2"},
    "free_threaded": {0: "FREE_THREADED"},
    "interpreter_next": {0: "PyInterpreterState.next"},
    "interpreter_threads": {
        0: "PyInterpreterState.tstate_head",
        11: "PyInterpreterState.threads.head",
    },
    "interpreter_gil": {12: "PyInterpreterState.ceval.gil"},
    "interpreter_main": {13: "PyInterpreterState.threads.main"},
    "gil_holder": {12: "struct _gil_runtime_state.last_holder"},
    "gil_locked": {12: "struct _gil_runtime_state.locked"},
    "object_type": {0: "PyObject.ob_type"},
    "object_length": {0: "PyVarObject.ob_size"},
    "type_name": {0: "PyTypeObject.tp_name"},
    "bytes_data": {0: "PyBytesObject.ob_sval"},
    "string_length": {0: "PyStringObject.ob_size", 4: "PyASCIIObject.length"},
    "string_ascii_data": {0: "PyStringObject.ob_sval", 4: "sizeof(PyASCIIObject)"},
    "string_data": {4: "sizeof(PyCompactUnicodeObject)"},
    "string_kind_shift": {4: "kind_shift()"},
    "has_byte_strings": {0: "1", 4: "0"},
    "state_previous": {4: "PyThreadState.prev"},
    "state_next": {0: "PyThreadState.next"},
    "state_interpreter": {0: "PyThreadState.interp"},
    "state_pthread_id": {0: "PyThreadState.thread_id"},
    "state_tid": {11: "PyThreadState.native_thread_id"},
    "state_frame": {0: "PyThreadState.frame", 11: "0", 13: "PyThreadState.current_frame"},
    "state_cframe": {10: "PyThreadState.cframe", 13: "0"},
    "state_base_frame": {15: "PyThreadState.base_frame"},
    "state_tracing": {0: "PyThreadState.tracing", 11: "0"},
    "cframe_frame": {11: "_PyCFrame.current_frame", 13: "0"},
    "frame_previous": {0: "PyFrameObject.f_back", 11: frame("previous")},
    "frame_code": {0: "PyFrameObject.f_code", 11: frame("f_code"), 13: frame("f_executable")},
    "frame_position": {0: "PyFrameObject.f_lasti", 11: frame("prev_instr"), 13: frame("instr_ptr")},
    "frame_owner": {11: frame("owner")},
    "frame_status": {4: "PyFrameObject.f_executing", 10: "PyFrameObject.f_stackdepth", 11: "0"},
    "frame_running": {4: "1", 10: "255", 11: "0"},
    "position_shift": {10: "1", 11: "0"},
    "code_size": {0: "sizeof(PyCodeObject)", 11: "PyCodeObject.co_code_adaptive"},
    "code_name": {0: "PyCodeObject.co_name", 11: "PyCodeObject.co_qualname"},
    "code_file": {0: "PyCodeObject.co_filename"},
    "code_lines": {0: "PyCodeObject.co_lnotab", 10: "PyCodeObject.co_linetable"},
    "code_first_line": {0: "PyCodeObject.co_firstlineno"},
    "code_version": {12: "PyCodeObject.co_version"},
    "code_first_traceable": {11: "PyCodeObject._co_firsttraceable"},
}

GIL_LAYOUT: dict[str, Values] = {
    "interpreter_code_count": {
        13: "PyInterpreterState.func_state.next_version",
        14: "PyInterpreterState._code_object_generation",
    },
}

FREE_THREADED_LAYOUT: dict[str, Values] = {
    "frame_copy": {14: frame("tlbc_index")},
    "code_copies": {14: "PyCodeObject.co_tlbc"},
    "copies_items": {14: "_PyCodeArray.entries"},
}

ROW: dict[str, Values] = {
    "minor": {0: "PY_MINOR_VERSION"},
    "runtime_size": {7: "sizeof(_PyRuntimeState)", 12: "0"},
    "runtime_interpreters": {7: "_PyRuntimeState.interpreters.head"},
    "runtime_holder": {7: "_PyRuntimeState.gilstate.tstate_current", 12: "0"},
    "interpreter_modules": {
        0: "PyInterpreterState.modules",
        12: "PyInterpreterState.imports.modules",
    },
    "object_size": {0: "sizeof(PyObject)"},
    "type_size": {0: "PyTypeObject.tp_basicsize"},
    "type_flags": {0: "PyTypeObject.tp_flags"},
    "type_dict_offset": {0: "PyTypeObject.tp_dictoffset"},
    "type_shared_keys": {11: "PyHeapTypeObject.ht_cached_keys"},
    "managed_dict": {11: "-24", 13: "MANAGED_DICT_OFFSET"},
    "dict_keys": {0: "PyDictObject.ma_table", 4: "PyDictObject.ma_keys"},
    "dict_mask": {0: "PyDictObject.ma_mask", 4: "0"},
    "dict_values": {4: "PyDictObject.ma_values"},
    "values_items": {11: "PyDictValues.values"},
    # Before 3.11 no installed header has the keys.
    "keys_size": {4: "8", 11: "PyDictKeysObject.dk_log2_size"},
    "keys_kind": {11: "PyDictKeysObject.dk_kind"},
    "keys_count": {6: "32", 11: "PyDictKeysObject.dk_nentries"},
    "keys_indices": {4: "32", 6: "40", 11: "PyDictKeysObject.dk_indices"},
}

INSIDE: dict[str, Values] = {
    "frame_locals": {0: "PyFrameObject.f_localsplus", 11: frame("localsplus")},
    "code_flags": {0: "PyCodeObject.co_flags"},
    "code_arguments": {0: "PyCodeObject.co_argcount"},
    "code_keywords": {4: "PyCodeObject.co_kwonlyargcount"},
    "code_locals": {0: "PyCodeObject.co_varnames", 11: "PyCodeObject.co_localsplusnames"},
    "code_cells": {0: "PyCodeObject.co_cellvars", 11: "0"},
    "code_free": {0: "PyCodeObject.co_freevars", 11: "0"},
    "code_kinds": {11: "PyCodeObject.co_localspluskinds"},
    "type_base": {0: "PyTypeObject.tp_base"},
    "tuple_items": {0: "PyTupleObject.ob_item"},
    "list_items": {0: "PyListObject.ob_item"},
    "dict_used": {0: "PyDictObject.ma_used"},
    "set_used": {0: "PySetObject.used"},
    "set_mask": {0: "PySetObject.mask"},
    "set_table": {0: "PySetObject.table"},
    "set_key": {0: "setentry.key"},
    "runtime_gil": {7: "_PyRuntimeState.ceval.gil", 12: "0"},
    "gil_size": {7: "sizeof(struct _gil_runtime_state)"},
}

AWAITS: dict[str, Values] = {
    "generator_frame": {11: "PyGenObject.gi_iframe"},
    "generator_state": {11: "PyGenObject.gi_frame_state"},
    "created": {11: "FRAME_CREATED"},
    "suspended": {11: "FRAME_SUSPENDED"},
    "delegating": {11: "FRAME_SUSPENDED", 13: "FRAME_SUSPENDED_YIELD_FROM"},
    "executing": {11: "FRAME_EXECUTING"},
    "frame_top": {11: frame("stacktop"), 14: frame("stackpointer")},
    "state_dict": {11: "PyThreadState.dict", 13: "0"},
    "state_loop": {13: "_PyThreadStateImpl.asyncio_running_loop", 14: "0"},
    "type_dealloc": {11: "PyTypeObject.tp_dealloc"},
    "method_self": {11: "PyMethodObject.im_self"},
    "function_name": {11: "PyFunctionObject.func_qualname"},
    "function_closure": {11: "PyFunctionObject.func_closure"},
}

# Where _Py_DebugOffsets has its word on a field. Most are there from 3.13.
PUBLISHED_LATER = {"interpreter_code_count": 14, "state_base_frame": 15}
PUBLISHED: dict[str, Values] = {
    name: {PUBLISHED_LATER.get(name, 13): f"_Py_DebugOffsets.{member}"}
    for name, member in {
        "runtime_interpreters": "runtime_state.interpreters_head",
        "interpreter_next": "interpreter_state.next",
        "interpreter_threads": "interpreter_state.threads_head",
        "interpreter_gil": "interpreter_state.ceval_gil",
        "interpreter_modules": "interpreter_state.imports_modules",
        "interpreter_code_count": "interpreter_state.code_object_generation",
        "state_size": "thread_state.size",
        "state_frame": "thread_state.current_frame",
        "state_base_frame": "thread_state.base_frame",
        "state_pthread_id": "thread_state.thread_id",
        "state_tid": "thread_state.native_thread_id",
        "frame_previous": "interpreter_frame.previous",
        "frame_position": "interpreter_frame.instr_ptr",
        "frame_owner": "interpreter_frame.owner",
        "code_name": "code_object.qualname",
        "code_first_line": "code_object.firstlineno",
        "code_size": "code_object.co_code_adaptive",
        "object_type": "pyobject.ob_type",
        "string_ascii_data": "unicode_object.asciiobject_size",
    }.items()
}

# What the walk takes for granted, from each minor version on.
ASSUMED: list[Values] = [
    {0: "offsetof(PyStringObject, ob_shash) == offsetof(PyStringObject, ob_size) + 8", 4: "1"},
    {0: "offsetof(PyIntObject, ob_ival) == sizeof(PyObject)", 4: "1"},
    {0: "offsetof(PyUnicodeObject, length) == sizeof(PyObject)", 4: "1"},
    {0: "offsetof(PyUnicodeObject, str) == sizeof(PyObject) + 8", 4: "1"},
    {0: "offsetof(PyDictEntry, me_key) == 8 && sizeof(PyDictEntry) == 24", 4: "1"},
    {4: "offsetof(PyASCIIObject, hash) == offsetof(PyASCIIObject, length) + 8"},
    {4: "offsetof(PyASCIIObject, state) == offsetof(PyASCIIObject, length) + 16"},
    {0: "offsetof(PyCellObject, ob_ref) == sizeof(PyObject)"},
    {0: "offsetof(PyFloatObject, ob_fval) == sizeof(PyObject)"},
    {0: "PyLong_SHIFT == 30 && sizeof(setentry) == 16"},
    {11: "offsetof(PyWeakReference, wr_object) == sizeof(PyObject)"},
    {11: "CO_COROUTINE == 0x80 && CO_ASYNC_GENERATOR == 0x200"},
    {11: "CO_FAST_CELL == 0x40 && CO_FAST_FREE == 0x80"},
    {11: "FRAME_OWNED_BY_GENERATOR == 1 && DICT_KEYS_GENERAL == 0"},
    {11: "offsetof(_PyCFrame, previous) == offsetof(_PyCFrame, current_frame) + 8", 13: "1"},
    {11: "Py_TPFLAGS_MANAGED_DICT == 16"},
    {12: "FRAME_OWNED_BY_CSTACK == 3", 14: "FRAME_OWNED_BY_INTERPRETER == 3"},
    {12: "offsetof(struct _gil_runtime_state, locked) <= 28"},
    {13: "Py_TPFLAGS_INLINE_VALUES == 4"},
]


def expression(values: Values, minor: int, otherwise: str) -> str:
    text = next((values[since] for since in reversed(values) if since <= minor), otherwise)
    struct, dot, member = text.partition(".")
    return f"offsetof({struct}, {member})" if dot else text


def probe(version: str) -> Iterator[str]:
    """The C program that prints a row. `version` is like 2.7, 3.7m or 3.14t."""
    minor = 0 if version == "2.7" else int(version[2:].rstrip("mt"))
    layout = LAYOUT | (FREE_THREADED_LAYOUT if version.endswith("t") else GIL_LAYOUT)
    if version.endswith("t"):
        yield "#define Py_GIL_DISABLED 1"
    yield PROBE
    for values in ASSUMED:
        yield f'_Static_assert({expression(values, minor, "1")}, "");'
    parts = {
        "row": ROW,
        "layout": layout,
        "inside": INSIDE,
        "awaits": AWAITS,
        "published": PUBLISHED,
    }
    for part, fields in parts.items():
        for name, values in fields.items():
            yield f'printf("{part} {name} %ld\\n", (long)({expression(values, minor, "0")}));'
    yield "}"


def run_probe(prefix: str, compiler: str, *emulator: str) -> list[list[str]]:
    """A part, a name and a value for each field."""
    include = next(Path(prefix.removesuffix("+t")).glob("include/python[23].*/Python.h")).parent
    version = include.name.removeprefix("python") + ("t" if prefix.endswith("+t") else "")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "probe")
        paths = [f"-I{include}", f"-I{include}/internal", f"-I{include}/internal/mimalloc"]
        command = [compiler, "-w", *paths, "-x", "c", "-", "-o", str(program)]
        subprocess.run(command, input="\n".join(probe(version)), text=True, check=True)
        output = subprocess.check_output([*emulator, program], text=True)
    return [line.split() for line in output.splitlines()]


def measure(prefix: str) -> dict[str, list[str]]:
    """The initialisers of each part of a row, without those that are 0."""
    on_arm64 = run_probe(prefix, "aarch64-linux-gnu-gcc", "qemu-aarch64", "-L", ARM64_LIBRARIES)
    parts: dict[str, list[str]] = {}
    for (part, name, value), (*_, other) in zip(run_probe(prefix, "gcc"), on_arm64, strict=True):
        if value != other:
            parts.setdefault(part, []).append(f".{name}~=~BY_PROCESSOR({value},~{other}),")
        elif value != "0":
            parts.setdefault(part, []).append(f".{name}~=~{value},")
    return parts


def wrapped(initialisers: list[str], indent: int) -> str:
    margin = " " * indent
    text = textwrap.fill(
        " ".join(initialisers), 100, initial_indent=margin, subsequent_indent=margin
    )
    return text.replace("~", " ")


def row(prefix: str) -> Iterator[str]:
    parts = measure(prefix)
    yield "    {"
    yield wrapped(parts.pop("row"), 8)
    for part, initialisers in parts.items():
        yield f"        .{part} = {{\n{wrapped(initialisers, 12)}\n        }},"
    yield "    },"


def main(*prefixes: str) -> None:
    print("// Generated by tools/python_offsets.py from each version's headers. Do not edit.")
    print('#include "runtime/python/offsets.h"\n\n#include "arch/select.h"\n\n// clang-format off')
    print("const struct python_row python_rows[] = {")
    for prefix in prefixes:
        print("\n".join(row(prefix)))
    print("};\n// clang-format on\n\nconst size_t python_row_count = array_count(python_rows);")


if __name__ == "__main__":
    main(*sys.argv[1:])
