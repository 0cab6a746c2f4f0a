"""Prints offsets_table.c, with a row for each Ruby.

    python src/runtime/ruby/offsets.py RUBY... > src/runtime/ruby/offsets_table.c

Each RUBY is an installed interpreter with its headers and its shared library. The offsets come from
the header that it installs for MJIT, which has the VM's own structs. What no header has is found by
calling the library.
"""

import json
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path

BODY = "struct rb_iseq_constant_body"

# "Type.member" is an offset, and all else is C.
LAYOUT = {
    "vm_ractors": "rb_vm_t.ractor.set",
    "vm_lock_owner": "rb_vm_t.ractor.sync.lock_owner",
    "vm_roots": "rb_vm_t.mark_object_ary",
    "vm_heap": "rb_vm_t.objspace",
    "ractor_link": "rb_ractor_t.vmlr_node",
    "ractor_threads": "rb_ractor_t.threads.set",
    "ractor_gvl_owner": "rb_ractor_t.threads.gvl.owner",
    "thread_name": "rb_thread_t.name",
    "last_operator_id": "tLAST_OP_ID",
    "attached_id": "id__attached__",
    "thread_size": "END(rb_thread_t, tid)",
    "thread_ractor": "rb_thread_t.ractor",
    "thread_context": "rb_thread_t.ec",
    "thread_pthread_id": "rb_thread_t.thread_id",
    "thread_tid": "rb_thread_t.tid",
    "context_size": "END(rb_execution_context_t, machine.stack_maxsize)",
    "context_stack": "rb_execution_context_t.vm_stack",
    "context_stack_words": "rb_execution_context_t.vm_stack_size",
    "context_frame": "rb_execution_context_t.cfp",
    "context_native_top": "rb_execution_context_t.machine.stack_start",
    "context_native_size": "rb_execution_context_t.machine.stack_maxsize",
    "frame_size": "sizeof(rb_control_frame_t)",
    "frame_pc": "rb_control_frame_t.pc",
    "frame_iseq": "rb_control_frame_t.iseq",
    "frame_env": "rb_control_frame_t.ep",
    "iseq_body": "rb_iseq_t.body",
    "body_size": f"END({BODY}, insns_info)",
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
    "line_size": "sizeof(struct iseq_insn_info_entry)",
    "line_events": "struct iseq_insn_info_entry.events",
    "method_definition": "rb_callable_method_entry_t.def",
    "method_owner": "rb_callable_method_entry_t.owner",
    "definition_size": "END(rb_method_definition_t, original_id)",
    "definition_function": "rb_method_definition_t.body.cfunc.func",
    "definition_id": "rb_method_definition_t.original_id",
    "class_extension": "struct RClass.ptr",
    "class_serial": "struct RClass.class_serial",
    "extension_variables": "rb_classext_t.iv_tbl",
    "table_count": "st_table.entries_bound",
    "table_entries": "st_table.entries",
    "heap_collecting_bit": "collecting_bit()",
    "root_symbols": "root_index(is_symbol_table)",
    "root_class": "root_index(is_object_class)",
}

# What walk/objects.h and walk/state.h take for granted.
ASSUMED = [
    "sizeof(struct RString) == 40 && sizeof(struct RArray) == 40 && sizeof(struct RClass) <= 40",
    "RUBY_T_CLASS == 2 && RUBY_T_MODULE == 3 && RUBY_T_STRING == 5 && RUBY_T_ARRAY == 7",
    "RUBY_T_IMEMO == 0x1a && RUBY_T_MASK == 0x1f && RUBY_FL_USHIFT == 12 && IMEMO_MASK == 15",
    "imemo_svar == 2 && imemo_ment == 6 && imemo_iseq == 7 && RUBY_FL_SINGLETON == 1 << 12",
    "RSTRING_NOEMBED == 1 << 13 && RSTRING_EMBED_LEN_MASK == 31 << 14",
    "RARRAY_EMBED_FLAG == 1 << 13 && RARRAY_EMBED_LEN_MASK == 3 << 15",
    "offsetof(struct RString, as.heap.len) == 16 && offsetof(struct RString, as.heap.ptr) == 24",
    "offsetof(struct RArray, as.heap.len) == 16 && offsetof(struct RArray, as.heap.ptr) == 32",
    "offsetof(struct vm_svar, cref_or_me) == 8 && offsetof(rb_thread_t, lt_node) == 0",
    "offsetof(struct iseq_insn_info_entry, line_no) == 0 && RUBY_EVENT_LINE == 1",
    "VM_ENV_DATA_INDEX_ME_CREF == -2 && VM_ENV_DATA_INDEX_SPECVAL == -1",
    "VM_FRAME_MAGIC_MASK == 0x7fff0001 && VM_FRAME_MAGIC_METHOD == 0x11110001",
    "VM_FRAME_MAGIC_BLOCK == 0x22220001 && VM_FRAME_MAGIC_CLASS == 0x33330001",
    "VM_FRAME_MAGIC_TOP == 0x44440001 && VM_FRAME_MAGIC_CFUNC == 0x55550001",
    "VM_FRAME_MAGIC_IFUNC == 0x66660001 && VM_FRAME_MAGIC_EVAL == 0x77770001",
    "VM_FRAME_MAGIC_RESCUE == 0x78880001 && VM_FRAME_FLAG_FINISH == 0x20",
    "VM_ENV_FLAG_LOCAL == 2 && RUBY_ID_SCOPE_SHIFT == 4 && PATHOBJ_REALPATH == 1",
    "VM_INSN_INFO_TABLE_IMPL == 2",
]

PROBE = """
#define END(type, member) ((offsetof(type, member) + sizeof(((type *)0)->member) + 7) & ~7)

// Gives rb_during_gc() a heap with one bit set, until it says yes.
static long collecting_bit(void)
{
    static rb_vm_t vm;
    rb_vm_t *real = ruby_current_vm_ptr;
    ruby_current_vm_ptr = &vm;
    for (long bit = 0; bit < 256; bit++) {
        unsigned char heap[4096] = { 0 };
        heap[bit / 8] = 1 << bit % 8;
        vm.objspace = (void *)heap;
        if (rb_during_gc()) {
            ruby_current_vm_ptr = real;
            return bit;
        }
    }
    abort();
}

static int is_symbol_table(VALUE root)
{
    VALUE first = RB_TYPE_P(root, T_ARRAY) ? rb_ary_entry(root, 0) : Qnil;
    return RB_TYPE_P(first, T_ARRAY) && RARRAY_LEN(first) == 2 * 512 &&
           rb_ary_entry(first, 2 * '+') == rb_id2str('+');
}

static int is_object_class(VALUE root)
{
    return root == rb_cObject;
}

static long root_index(int (*is_wanted)(VALUE))
{
    VALUE roots = rb_ary_entry(ruby_current_vm_ptr->mark_object_ary, 0);
    for (long i = 0; i < RARRAY_LEN(roots); i++)
        if (is_wanted(rb_ary_entry(roots, i)))
            return i;
    abort();
}

int main(void)
{
    ruby_init();
    if (!(RBASIC(rb_str_new_static("", 0))->flags & ~RBASIC(rb_str_buf_new(99))->flags & 1 << 30))
        abort(); // RUBY_STRING_STATIC
"""


def expression(text: str) -> str:
    struct, dot, member = text.partition(".")
    return f"offsetof({struct}, {member})" if dot and "(" not in text else text


def probe(header: Path) -> Iterator[str]:
    """The C program that prints a layout."""
    yield f'#include "{header}"'
    yield PROBE
    for assumption in ASSUMED:
        yield f'_Static_assert({assumption}, "");'
    for name, text in LAYOUT.items():
        yield f'printf(".{name}~=~%ld, ", (long)({expression(text)}));'
    yield "}"


def row(ruby: str) -> str:
    ask = [ruby, "-rjson", "-e", "puts RbConfig::CONFIG.to_json"]
    config = json.loads(subprocess.run(ask, capture_output=True, text=True, check=True).stdout)
    version = config["RUBY_PROGRAM_VERSION"]
    header = Path(config["rubyarchhdrdir"], f"rb_mjit_min_header-{version}.h")
    libraries = [f"-L{config['libdir']}", f"-Wl,-rpath,{config['libdir']}"]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "probe")
        command = ["gcc", "-w", "-O1", "-fPIC", "-x", "c", "-", "-o", str(program), *libraries]
        command.append(f"-l{config['RUBY_SO_NAME']}")
        subprocess.run(command, input="\n".join(probe(header)), text=True, check=True)
        fields = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    margin = " " * 8
    layout = textwrap.fill(fields, 100, initial_indent=margin, subsequent_indent=margin)
    return (
        f'    {{ "{version}", "{config["target_cpu"]}", {{\n{layout.replace("~", " ")}\n    }} }},'
    )


def main(*rubies: str) -> None:
    print("// Generated by offsets.py from each version's headers. Do not edit.")
    print('#include "runtime/ruby/offsets.h"\n\n// clang-format off')
    print("const struct ruby_row ruby_rows[] = {")
    for ruby in rubies:
        print(row(ruby))
    print("};\n// clang-format on\n\nconst size_t ruby_row_count = array_count(ruby_rows);")


if __name__ == "__main__":
    main(*sys.argv[1:])
