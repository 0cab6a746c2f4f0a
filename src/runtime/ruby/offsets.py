"""Prints offsets_table.c, with a row for each run of releases that have the same layout.

    python src/runtime/ruby/offsets.py CRATE > src/runtime/ruby/offsets_table.c

From 3.3 on, Ruby installs no header with the VM's structs, and distributions ship no debug data for
them. CRATE is the folder of rbspy-ruby-structs from crates.io, which has what bindgen makes of the
headers of every release on x86-64 Linux. They are laid out again with the sizes that the C
library's types have on arm64. The tests compare the result with the headers that older releases
install.
"""

import itertools
import re
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

OLDEST, NEWEST = (2, 7), (4, 0)
BODY = "rb_iseq_constant_body"
CONTEXT = "rb_execution_context_struct"
CLASS = "RClass_and_rb_classext_t"

# The first of a field's members that a release has. Without any, the field is 0.
MEMBERS = {
    "vm_threads": "rb_vm_struct.living_threads",
    "vm_ractors": "rb_vm_struct.ractor.set",
    "vm_ractor_count": "rb_vm_struct.ractor.cnt",
    "vm_lock_owner": "rb_vm_struct.ractor.sync.lock_owner",
    "vm_shapes": "rb_vm_struct.shape_list",
    "ractor_link": "rb_ractor_struct.vmlr_node",
    "ractor_threads": "rb_ractor_struct.threads.set",
    "gvl_owner": "rb_ractor_struct.threads.sched.running rb_ractor_struct.threads.gvl.owner "
    "rb_vm_struct.gvl.owner",
    "thread_name": "rb_thread_struct.name",
    "thread_ractor": "rb_thread_struct.ractor",
    "thread_context": "rb_thread_struct.ec",
    "thread_native": "rb_thread_struct.nt",
    "native_pthread_id": "rb_native_thread.thread_id rb_thread_struct.thread_id",
    "native_tid": "rb_native_thread.tid rb_thread_struct.tid",
    "context_stack": f"{CONTEXT}.vm_stack",
    "context_stack_words": f"{CONTEXT}.vm_stack_size",
    "context_frame": f"{CONTEXT}.cfp",
    "context_native_top": f"{CONTEXT}.machine.stack_start",
    "context_native_size": f"{CONTEXT}.machine.stack_maxsize",
    "frame_pc": "rb_control_frame_struct.pc",
    "frame_iseq": "rb_control_frame_struct.iseq",
    "frame_env": "rb_control_frame_struct.ep",
    "iseq_body": "rb_iseq_struct.body",
    "body_length": f"{BODY}.iseq_size",
    "body_code": f"{BODY}.iseq_encoded",
    "body_path": f"{BODY}.location.pathobj",
    "body_label": f"{BODY}.location.label",
    "body_first_line": f"{BODY}.location.first_lineno",
    "body_column": f"{BODY}.location.code_location.beg_pos.column",
    "body_last_line": f"{BODY}.location.code_location.end_pos.lineno",
    "body_lines": f"{BODY}.insns_info.body",
    "body_line_count": f"{BODY}.insns_info.size",
    "body_ranks": f"{BODY}.insns_info.succ_index_table",
    "body_parent": f"{BODY}.parent_iseq",
    "line_events": "iseq_insn_info_entry.events",
    "method_definition": "rb_method_entry_struct.def",
    "method_owner": "rb_method_entry_struct.owner",
    "definition_function": "rb_method_definition_struct.body.cfunc.func",
    "definition_id": "rb_method_definition_struct.original_id",
    "class_name": f"{CLASS}.classext.classpath",
    "class_attached": f"{CLASS}.classext.as_.singleton_class.attached_object",
}
SIZES = {"frame_size": "rb_control_frame_struct", "line_size": "iseq_insn_info_entry"}
CONSTANTS = {
    "last_operator_id": "tLAST_OP_ID",
    "attached_id": "id__attached__",
    "singleton_flag": "RUBY_FL_SINGLETON",
    "old_flags": "RUBY_FL_PROMOTED",
}
# What walk/ takes for granted in all releases.
ASSUMED = {
    "RString.as_.heap.ptr": 24,
    "RArray.as_.heap.len": 16,
    "RArray.as_.heap.ptr": 32,
    "st_table.entries_bound": 40,
    "st_table.entries": 48,
    "vm_svar.cref_or_me": 8,
    "rb_vm_struct.self_": 0,
    f"{BODY}.type_": 0,
    "iseq_insn_info_entry.line_no": 0,
}
ASSUMED_CONSTANTS = {"imemo_svar": 2, "imemo_ment": 6, "imemo_iseq": 7, "ISEQ_TYPE_EVAL": 6}

SCALARS = {
    1: "u8 i8 bool c_char c_schar c_uchar",
    2: "u16 i16 c_short c_ushort",
    4: "u32 i32 f32 c_int c_uint",
    8: "u64 i64 f64 usize isize c_long c_ulong c_longlong c_ulonglong",
}

ARM64_WORDS = {"pthread_mutex_t": 6, "pthread_attr_t": 8, "jmp_buf": 39, "sigjmp_buf": 39}


class Shape(NamedTuple):
    size: int
    alignment: int
    members: dict[str, tuple[int, str]]  # The offset and the type of each.


class Bindings:
    """Lays out the types of one release as a C compiler would."""

    def __init__(self, text: str, words: dict[str, int]) -> None:
        self.text = text
        self.aliases = dict(re.findall(r"^pub type (\w+) =\s+(.*?);$", text, re.M | re.S))
        # The bindings were made with sigsetjmp(), but builds use the compiler's own.
        self.aliases["rb_jmpbuf_t"] = "[u64; 5]"
        self.aliases |= {name: f"[u64; {count}]" for name, count in words.items()}
        pattern = r"^((?:#\[[^\n]*\n)*)pub (struct|union) (\w+) \{\n(.*?)^\}"
        self.records = {found[2]: found for found in re.findall(pattern, text, re.M | re.S)}
        self.shapes = {
            name: Shape(size, size, {}) for size, names in SCALARS.items() for name in names.split()
        }

    def shape(self, name: str) -> Shape:
        if name not in self.shapes:
            self.shapes[name] = self.lay_out(name.removeprefix("::std::os::raw::"))
        return self.shapes[name]

    def lay_out(self, name: str) -> Shape:
        if name in self.shapes or name in self.aliases:
            return self.shape(self.aliases.get(name, name))
        if name.startswith(("*", "::std::option::Option")):
            return self.shape("u64")
        if storage := re.fullmatch(r"__BindgenBitfieldUnit<(.*)>", name):
            return self.shape(storage[1])
        if array := re.fullmatch(r"\[(.*); (\d+)(usize)?\]", name):
            item = self.shape(array[1])
            return Shape(item.size * int(array[2]), item.alignment, {})
        attributes, kind, _, body = self.records[name]
        size, alignment, members = 0, int([1, *re.findall(r"align\((\d+)", attributes)][-1]), {}
        for member, of_type in re.findall(
            r"^    (?:pub )?(\w+):\s+(.*?[^\s]),\n(?=    \w|\Z)", body, re.M | re.S
        ):
            shape = self.shape(of_type)
            step = 1 if "packed" in attributes else shape.alignment
            offset = 0 if kind == "union" else round_up(size, step)
            members[member] = offset, of_type
            size, alignment = max(size, offset + shape.size), max(alignment, step)
        return Shape(round_up(size, alignment), alignment, members)

    def offset(self, path: str) -> int | None:
        name, *members = path.split(".")
        total = 0
        for member in members:
            if name not in self.records | self.aliases or member not in self.shape(name).members:
                return None
            offset, name = self.shape(name).members[member]
            total += offset
        return total

    def constant(self, name: str) -> int:
        found = re.search(rf"^pub const \w+_{name}: \w+ = (\d+);", self.text, re.M)
        return int(found[1]) if found else 0


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def layout_of(bindings: Bindings) -> dict[str, int]:
    assert {path: bindings.offset(path) for path in ASSUMED} == ASSUMED
    assert {name: bindings.constant(name) for name in ASSUMED_CONSTANTS} == ASSUMED_CONSTANTS
    layout = {}
    for field, paths in MEMBERS.items():
        offsets = (bindings.offset(path) for path in paths.split())
        layout[field] = next((offset for offset in offsets if offset is not None), 0)
    if not layout["native_tid"]:
        layout["thread_status"] = bindings.offset("rb_thread_struct._bitfield_1") or 0
    layout |= {field: bindings.shape(name).size for field, name in SIZES.items()}
    layout |= {field: bindings.constant(name) for field, name in CONSTANTS.items()}
    return {field: value for field, value in layout.items() if value}


def on_both_processors(text: str) -> dict[str, str]:
    bindings = Bindings(text, {})
    assert bindings.shape("pthread_mutex_t").size == 40, "made on another processor"
    others = layout_of(Bindings(text, ARM64_WORDS))
    return {
        field: str(value) if value == others[field] else f"BY_PROCESSOR({value},~{others[field]})"
        for field, value in layout_of(bindings).items()
    }


def layouts(crate: Path) -> dict[tuple[int, ...], dict[str, str]]:
    """By release, in order."""
    files = {tuple(map(int, re.findall(r"\d+", p.name))): p for p in crate.glob("src/ruby_*.rs")}
    wanted = sorted(release for release in files if OLDEST <= release[:2] <= NEWEST)
    return {release: on_both_processors(files[release].read_text()) for release in wanted}


def table(by_release: dict[tuple[int, ...], dict[str, str]]) -> str:
    lines = ["// Generated by offsets.py from each release's headers. Do not edit."]
    lines += [
        '#include "runtime/ruby/offsets.h"',
        "",
        '#include "arch/select.h"',
        "",
        "// clang-format off",
    ]
    lines += ["const struct ruby_row ruby_rows[] = {"]

    def run_of(numbered: tuple[int, tuple[int, ...]]) -> object:
        index, (major, minor, patch) = numbered
        return major, minor, patch - index, by_release[major, minor, patch]

    for _, run in itertools.groupby(enumerate(by_release), run_of):
        releases = [release for _, release in run]
        major, minor, patch = releases[0]
        fields = " ".join(f".{name}~=~{value}," for name, value in by_release[releases[0]].items())
        wrapped = textwrap.fill(fields, 100, initial_indent=" " * 8, subsequent_indent=" " * 8)
        lines += [f"    {{ {patch}, {releases[-1][2]}, {{", f"        .series = {major}{minor},"]
        lines += [wrapped.replace("~", " "), "    } },"]
    lines += [
        "};",
        "// clang-format on",
        "",
        "const size_t ruby_row_count = array_count(ruby_rows);",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(table(layouts(Path(sys.argv[1]))), end="")
