// Recognises CRuby by what a file holds, and settles which offsets apply to it.
#include <string.h>

#include "arch/abi.h"
#include "base/text.h"
#include "runtime/api/exports.h"
#include "runtime/ruby/internal.h"

enum { MAX_COLLECTOR_FUNCTIONS = 512 };

#define WANT(member, name)                          \
    {                                               \
        name, offsetof(struct ruby_symbols, member) \
    }

static const struct {
    const char *name;
    size_t offset;
} wanted[] = {
    WANT(version, "ruby_version"),
    WANT(platform, "ruby_platform"),
    WANT(init, "ruby_init"),
    WANT(vm_pointer, "ruby_current_vm_ptr"),
    WANT(global_symbols, "ruby_global_symbols"),
    WANT(exec, "rb_vm_exec"),
    WANT(during_gc, "rb_during_gc"),
    WANT(gc_count, "rb_gc_count"),
    WANT(id_to_string, "rb_id2str"),
    WANT(eval, "rb_iseq_eval"),
    WANT(eval_main, "rb_iseq_eval_main"),
};

static bool note_symbol(void *context, const struct elf_symbol *symbol)
{
    struct ruby_symbols *symbols = context;
    if (symbol->type == STT_FUNC && symbols->collector.count < MAX_COLLECTOR_FUNCTIONS &&
        (text_starts_with(symbol->name, "gc_") ||
         text_starts_with(symbol->name, "garbage_collect")))
        vector_push(&symbols->collector,
                    (struct text_range){ symbol->elf_addr, symbol->elf_addr + symbol->size });
    for (size_t i = 0; i < array_count(wanted) && symbol->name[0] == 'r'; i++) {
        struct elf_symbol *found = (struct elf_symbol *)((char *)context + wanted[i].offset);
        if (!found->elf_addr && text_equal(symbol->name, wanted[i].name))
            *found = *symbol;
    }
    return true;
}

// The start of a constant string, as far as it has only the characters in `accepted`.
static void read_constant(struct elf_file *elf, const struct elf_symbol *symbol,
                          const char *accepted, char *out, size_t size)
{
    struct bytes bytes = elf_file_bytes_at(elf, symbol->elf_addr);
    memset(out, 0, size);
    if (symbol->elf_addr && bytes.size)
        memcpy(out, bytes.data, min_u64(bytes.size, size - 1));
    out[strspn(out, accepted)] = 0;
}

static const struct ruby_row *row_of(u32 series, u32 patch)
{
    for (const struct ruby_row *row = ruby_rows; row < ruby_rows + ruby_row_count; row++)
        if (row->layout.series == series && patch >= row->first_patch && patch <= row->last_patch)
            return row;
    return NULL;
}

static char *describe_unknown(u32 series, const char *version)
{
    const struct ruby_row *last = NULL;
    for (const struct ruby_row *row = ruby_rows; row < ruby_rows + ruby_row_count; row++)
        last = row->layout.series == series ? row : last;
    if (last)
        return text_format("stackline knows Ruby %u.%u up to %u.%u.%u, and not %s", series / 10,
                           series % 10, series / 10, series % 10, last->last_patch, version);
    u32 oldest = ruby_rows[0].layout.series, newest = ruby_rows[ruby_row_count - 1].layout.series;
    return text_format("stackline knows Ruby %u.%u to %u.%u, and not %s", oldest / 10, oldest % 10,
                       newest / 10, newest % 10, version);
}

struct ruby_layout ruby_layout_of(const struct ruby_row *row)
{
    struct ruby_layout layout = row->layout;
    layout.thread_size = 8 + (u8)max_u64(layout.thread_context, layout.thread_status);
    if (!layout.thread_native)
        layout.thread_size = (u8)max_u64(layout.thread_size, 8 + layout.native_tid);
    layout.context_size = 8 + layout.context_native_size;
    layout.body_size = 8 + layout.body_parent;
    return layout;
}

// NULL, or why the frames cannot be walked.
static char *choose_offsets(struct ruby_file *file, const char *version, const char *processor)
{
    char *rest;
    u64 major = strtoul(version, &rest, 10);
    u64 minor = strtoul(rest + (*rest == '.'), &rest, 10);
    if (*rest != '.')
        return text_copy("its version cannot be told");
    u32 series = major < 10 && minor < 10 ? (u32)(10 * major + minor) : 0;
    const struct ruby_row *row = row_of(series, (u32)min_u64(strtoul(rest + 1, NULL, 10), 256));
    if (!row)
        return describe_unknown(series, version);
    if (!text_equal(processor, PROCESSOR_UNAME))
        return text_format("stackline knows Ruby on " PROCESSOR_UNAME ", and not on %s", processor);
    file->config.layout = ruby_layout_of(row);
    return NULL;
}

struct runtime_file *ruby_probe(struct elf_file *elf, struct unwind_table *unwind)
{
    // Extensions need the interpreter's symbols, so every build exports them.
    if (!exports_mention(elf, "ruby_version"))
        return NULL;
    struct ruby_symbols symbols = { 0 };
    elf_file_each_symbol(elf, note_symbol, &symbols);
    // A program that links libruby may define copies of its data, but not of its functions.
    if (!symbols.version.elf_addr || !symbols.init.size) {
        vector_free(&symbols.collector);
        return NULL;
    }

    char version[16], processor[16];
    read_constant(elf, &symbols.version, "0123456789.", version, sizeof(version));
    read_constant(elf, &symbols.platform, "0123456789_abcdefghijklmnopqrstuvwxyz", processor,
                  sizeof(processor));
    struct ruby_file *file = alloc_new(struct ruby_file);
    file->elf = elf;
    file->collector = symbols.collector;
    file->base.title = text_format("ruby%s%s", *version ? " " : "", version);
    file->base.problem = choose_offsets(file, version, processor);
    if (!file->base.problem && !ruby_find_landmarks(file, unwind, &symbols))
        file->base.problem = text_copy("it is stripped, and its code does not lead to the VM");
    return &file->base;
}
