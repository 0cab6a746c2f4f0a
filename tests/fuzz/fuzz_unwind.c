// An ELF file, as a source of unwind rules: .eh_frame, .debug_frame, .gopclntab and machine code.
// It may also pass for a runtime.
#include "arch/fiber_code.h"
#include "arch/unwind_rows.h"
#include "base/scope.h"
#include "binary/elf/elf_code.h"
#include "binary/unwind/frame_height.h"
#include "fuzz.h"
#include "runtime/probe.h"
#include "runtime/v8/builtin_names.h"

enum { CODE_LIMIT = 2048, SEGMENT_LIMIT = 8, HEIGHT_STRIDE = 199 };

static void check_rows(struct unwind_table *table, u64 start, u64 end)
{
    scoped(vector_release) unwind_rows rows = { 0 };
    unwind_table_rows(table, start, end, &rows);
    fuzz_check(rows.count > 0 && rows.items[0].elf_addr == start);
    fuzz_check(vector_last(&rows).elf_addr < end);
    for (size_t i = 1; i < rows.count; i++) {
        fuzz_check(rows.items[i - 1].elf_addr < rows.items[i].elf_addr);
        fuzz_check(!unwind_rule_equal(&rows.items[i - 1].rule, &rows.items[i].rule));
    }
    u64 middle = start + (end - start) / 2, first, last;
    if (unwind_table_function(table, middle, &first, &last))
        fuzz_check(first <= middle && middle < last);
}

static bool ends_nowhere(void *context, u64 elf_addr)
{
    return false;
}

static void check_heights(struct elf_file *file, struct unwind_table *table, u64 start, u64 end)
{
    for (u64 at = start; at < end && end - at > HEIGHT_STRIDE; at += HEIGHT_STRIDE) {
        struct frame_height height = frame_height_find(file, table, at, REGISTER_FP);
        struct code_segment code = elf_code_segment(file, at);
        struct function_ends ends = { ends_nowhere, NULL };
        if (at == start && fiber_code_never_returns(&code, at, ends, 256))
            fiber_code_switches(&code, at, ends);
        fuzz_check(!height.is_known || (height.least >= 0 && height.least <= height.most));
    }
}

static void look_for_runtimes(struct elf_file *elf, struct unwind_table *table)
{
    struct runtime_file *first = runtime_files_probe(elf, table);
    for (struct runtime_file *file = first; file; file = file->next) {
        if (!runtime_file_is_walked(file))
            continue;
        struct runtime *runtime = runtime_attach(file, elf, 0, NULL);
        if (file->ops->classify)
            file->ops->classify(runtime, elf->entry);
        file->ops->detach(runtime);
    }
    runtime_files_free(first);

    struct builtin_names names = { 0 };
    fuzz_use_text(builtin_names_find(&names, elf, UINT32_MAX, 0) ?: "");
    builtin_names_free(&names);
}

void fuzz_one(struct bytes input)
{
    struct elf_file *file;
    if (!fuzz_succeeded(elf_file_from_bytes(input, &file)))
        return;
    struct unwind_table *table = unwind_table_new(file);
    for (size_t i = 0; i < min_u64(file->segments.count, SEGMENT_LIMIT); i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        u64 start = segment->elf_addr, end = start + min_u64(segment->memory_size, CODE_LIMIT);
        if (segment->type == PT_LOAD && segment->flags & PF_X && start < end) {
            check_rows(table, start, end);
            check_heights(file, table, start, end);
        }
    }
    look_for_runtimes(file, table);
    fuzz_use_text(unwind_table_problem(table) ?: "");
    unwind_table_free(table);
    elf_file_close(file);
}
