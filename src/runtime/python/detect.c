// Recognises CPython by what a file holds, and settles which offsets apply to it.
#include <stdio.h>

#include "arch/code_search.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/exports.h"
#include "runtime/python/internal.h"

enum wanted {
    WANT_RUNTIME,
    WANT_VERSION,
    WANT_GET_VERSION,
    WANT_CODE_TYPE,
    WANT_CODE_COUNT,
    WANT_GET_INTERPRETERS,
    WANT_CURRENT_STATE,
    WANT_TRACED_REFERENCES,
    WANT_FREE_THREADED,
    WANT_HAS_THREADS,
    WANT_NARROW_UNICODE,
    WANT_COUNT,
};

static const char *const wanted_names[WANT_COUNT] = {
    [WANT_RUNTIME] = "_PyRuntime",
    [WANT_VERSION] = "Py_Version",
    [WANT_GET_VERSION] = "Py_GetVersion",
    [WANT_CODE_TYPE] = "PyCode_Type",
    [WANT_CODE_COUNT] = "_Py_next_func_version",
    [WANT_GET_INTERPRETERS] = "PyInterpreterState_Head",
    [WANT_CURRENT_STATE] = "_PyThreadState_Current",
    [WANT_TRACED_REFERENCES] = "_Py_ForgetReference",
    [WANT_FREE_THREADED] = "_Py_DecRefShared",
    [WANT_HAS_THREADS] = "PyEval_ThreadsInitialized",
    [WANT_NARROW_UNICODE] = "PyUnicodeUCS2_FromString",
};

struct version {
    unsigned major, minor, micro;
    bool free_threaded;
};

static bool note_symbol(void *context, const struct elf_symbol *symbol)
{
    struct elf_symbol *found = context;
    if (!text_starts_with(symbol->name + (symbol->name[0] == '_'), "Py"))
        return true;
    for (size_t i = 0; i < WANT_COUNT; i++)
        if (!found[i].elf_addr && text_equal(symbol->name, wanted_names[i]))
            found[i] = *symbol;
    return true;
}

static bool may_hold_python(struct elf_file *elf)
{
    static const char name[] = "PyCode_Type";
    if (elf_file_section(elf, ".PyRuntime").handle || exports_mention(elf, name))
        return true;
    struct bytes others = elf_file_section(elf, ".strtab").data;
    return others.size && memmem(others.data, others.size, name, sizeof(name));
}

// The _Py_DebugOffsets at the start of _PyRuntime; empty before 3.13.
static struct bytes debug_offsets(const struct python_file *file)
{
    struct bytes bytes = elf_file_bytes_at(file->elf, file->runtime_addr);
    bool present = file->runtime_addr && bytes.size >= 24 && !memcmp(bytes.data, "xdebugpy", 8);
    return present ? bytes : (struct bytes){ 0 };
}

static u64 word_at(struct bytes bytes, u64 offset)
{
    struct cursor in = cursor_at(bytes, offset);
    return cursor_u64(&in);
}

static struct version version_from_hex(u64 hex)
{
    return (struct version){ hex >> 24 & 0xff, hex >> 16 & 0xff, hex >> 8 & 0xff, false };
}

static bool version_from_text(struct bytes bytes, struct version *out)
{
    char text[16] = "";
    if (bytes.size)
        memcpy(text, bytes.data, min_u64(bytes.size, sizeof(text) - 1));
    struct version version = { 0 };
    if ((text[0] != '2' && text[0] != '3') ||
        sscanf(text, "%1u.%2u.%2u", &version.major, &version.minor, &version.micro) != 3)
        return false;
    *out = version;
    return true;
}

// Before 3.11 the version is only a string, which Py_GetVersion() refers to.
static struct version version_from_code(const struct elf_file *elf,
                                        const struct elf_symbol *function)
{
    struct version version = { 0 };
    struct bytes code = elf_file_bytes_at(elf, function->elf_addr);
    for (u64 at = 0; at + 4 <= min_u64(min_u64(function->size, 512), code.size); at++) {
        struct cursor in = cursor_at(code, at);
        u32 operand = cursor_u32(&in);
        u64 relative = function->elf_addr + at + 4 + (u64)(s32)operand;
        if (version_from_text(elf_file_bytes_at(elf, relative), &version) ||
            version_from_text(elf_file_bytes_at(elf, operand), &version))
            break;
    }
    return version;
}

static struct version find_version(const struct python_file *file, const struct elf_symbol *symbols)
{
    struct bytes published = debug_offsets(file);
    struct version version;
    if (published.size) {
        version = version_from_hex(word_at(published, 8));
        version.free_threaded = word_at(published, 16);
        return version;
    }
    if (symbols[WANT_VERSION].elf_addr)
        version = version_from_hex(
            word_at(elf_file_bytes_at(file->elf, symbols[WANT_VERSION].elf_addr), 0));
    else
        version = version_from_code(file->elf, &symbols[WANT_GET_VERSION]);
    version.free_threaded = symbols[WANT_FREE_THREADED].elf_addr;
    return version;
}

static struct bytes code_of(const struct elf_file *elf, const struct elf_symbol *function)
{
    struct bytes code = elf_file_bytes_at(elf, function->elf_addr);
    code.size = min_u64(code.size, function->size);
    return code;
}

// Before 3.7 there is no _PyRuntime, but static variables, which small functions give away.
static void find_variables(struct python_file *file, const struct elf_symbol *symbols)
{
    const struct elf_symbol *head = &symbols[WANT_GET_INTERPRETERS];
    file->interpreters_addr = code_returned_variable(code_of(file->elf, head), head->elf_addr);
    file->runtime_addr = file->interpreters_addr;
    file->holder_addr = symbols[WANT_CURRENT_STATE].elf_addr;
    if (file->row.minor != PYTHON_2)
        return;
    const struct elf_symbol *test = &symbols[WANT_HAS_THREADS];
    file->gil_pointer_addr = code_tested_variable(code_of(file->elf, test), test->elf_addr);
    file->row.inside.unicode_width = symbols[WANT_NARROW_UNICODE].elf_addr ? 2 : 4;
}

static bool is_row_of(const struct python_row *row, struct version version)
{
    if (row->minor == PYTHON_2)
        return version.major == 2 && version.minor == 7;
    return version.major == 3 && version.minor == row->minor &&
           version.free_threaded == row->layout.free_threaded;
}

static const struct python_row *find_row(struct version version, u64 runtime_size)
{
    const struct python_row *best = NULL;
    for (size_t i = 0; i < python_row_count; i++) {
        const struct python_row *row = &python_rows[i];
        if (is_row_of(row, version) && (!best || row->runtime_size == runtime_size))
            best = row;
    }
    return best;
}

// Patch releases and build options move the fields of the runtime, interpreter and thread states,
// and for those the file is right. The walk needs more of the other structs than is published, so
// if they differ, the rest cannot be trusted.
static bool adopt_published(struct python_row *row, struct bytes offsets)
{
    const struct python_published *at = &row->published;
    struct python_layout *layout = &row->layout;
    const struct {
        u16 at;
        u8 ours;
    } fixed[] = {
        { at->frame_previous, layout->frame_previous },
        { at->frame_position, layout->frame_position },
        { at->frame_owner, layout->frame_owner },
        { at->code_name, layout->code_name },
        { at->code_first_line, layout->code_first_line },
        { at->code_size, layout->code_size },
        { at->object_type, layout->object_type },
        { at->string_ascii_data, layout->string_ascii_data },
    };
    for (size_t i = 0; i < array_count(fixed); i++)
        if (word_at(offsets, fixed[i].at) != fixed[i].ours)
            return false;

    u64 frame = word_at(offsets, at->state_frame);
    u64 base_frame = at->state_base_frame ? word_at(offsets, at->state_base_frame) : 0;
    u64 pthread_id = word_at(offsets, at->state_pthread_id);
    u64 tid = word_at(offsets, at->state_tid);
    if (max_u64(max_u64(frame, base_frame), max_u64(pthread_id, tid)) > 240)
        return false;
    layout->state_frame = (u8)frame;
    layout->state_base_frame = (u8)base_frame;
    layout->state_pthread_id = (u8)pthread_id;
    layout->state_tid = (u8)tid;
    layout->interpreter_next = (u32)word_at(offsets, at->interpreter_next);
    u32 threads = (u32)word_at(offsets, at->interpreter_threads);
    layout->interpreter_main += threads - layout->interpreter_threads;
    layout->interpreter_threads = threads;
    if (layout->interpreter_code_count && at->interpreter_code_count)
        layout->interpreter_code_count = (u32)word_at(offsets, at->interpreter_code_count);
    layout->interpreter_gil = (u32)word_at(offsets, at->interpreter_gil);
    row->interpreter_modules = (u32)word_at(offsets, at->interpreter_modules);
    if (row->awaits.state_loop) // It is the first word after the public struct.
        row->awaits.state_loop = (u16)word_at(offsets, at->state_size);
    row->runtime_interpreters = (u32)word_at(offsets, at->runtime_interpreters);
    return true;
}

static void set_read_sizes(struct python_layout *layout)
{
    u64 last = max_u64(layout->state_pthread_id, layout->state_tid);
    last = max_u64(last, max_u64(layout->state_frame, layout->state_base_frame));
    layout->state_size = (u8)(max_u64(last, layout->state_cframe) + 8);
    layout->frame_size = (u8)max_u64(layout->frame_position + 4, layout->frame_status + 1);
}

// NULL, or why the frames cannot be walked.
static char *choose_offsets(struct python_file *file, struct version version,
                            const struct elf_symbol *symbols, u64 runtime_size)
{
    if (!version.major)
        return text_copy("its version cannot be told, since its symbols were removed");
    const struct python_row *row = find_row(version, runtime_size);
    if (!row)
        return text_format("stackline knows CPython 2.7 and 3.4 to 3.15, and not %u.%u",
                           version.major, version.minor);
    if (symbols[WANT_TRACED_REFERENCES].elf_addr && version.minor < 13)
        return text_copy("it was built with Py_TRACE_REFS, which changes every object's layout");
    file->row = *row;
    if (version.minor >= 13 && !adopt_published(&file->row, debug_offsets(file)))
        return text_format("its structs differ from those of the released 3.%u", version.minor);
    set_read_sizes(&file->row.layout);

    if (row->minor <= 6) {
        find_variables(file, symbols);
    } else {
        file->interpreters_addr = file->runtime_addr + file->row.runtime_interpreters;
        if (row->runtime_holder && row->runtime_size == runtime_size)
            file->holder_addr = file->runtime_addr + row->runtime_holder;
    }
    return file->runtime_addr ? NULL : text_copy("its list of interpreters cannot be found");
}

struct runtime_file *python_probe(struct elf_file *elf, struct unwind_table *unwind)
{
    if (!may_hold_python(elf))
        return NULL;
    struct elf_symbol symbols[WANT_COUNT] = { 0 };
    elf_file_each_symbol(elf, note_symbol, symbols);
    struct elf_section section = elf_file_section(elf, ".PyRuntime");
    // A program that links libpython may define copies of its data, but not of its functions.
    if (!section.handle && !(symbols[WANT_GET_VERSION].size && symbols[WANT_CODE_TYPE].elf_addr))
        return NULL;

    const struct elf_symbol *runtime = &symbols[WANT_RUNTIME];
    struct python_file *file = alloc_new(struct python_file);
    file->elf = elf;
    file->unwind = unwind;
    file->text = text_range_of(elf);
    file->runtime_addr = runtime->elf_addr ? runtime->elf_addr : section.elf_addr;
    file->code_type_addr = symbols[WANT_CODE_TYPE].elf_addr;
    file->code_count_addr = symbols[WANT_CODE_COUNT].elf_addr;

    struct version version = find_version(file, symbols);
    file->common.title =
        !version.major ? text_copy("python")
                       : text_format("python %u.%u.%u%s", version.major, version.minor,
                                     version.micro, version.free_threaded ? " free-threaded" : "");
    file->common.problem =
        choose_offsets(file, version, symbols, runtime->elf_addr ? runtime->size : section.size);
    return &file->common;
}

void python_free_file(struct runtime_file *common)
{
    struct python_file *file = (struct python_file *)common;
    vector_free(&file->eval);
    vector_free(&file->collector);
    free(file);
}
