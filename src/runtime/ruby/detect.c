// Recognises CRuby by what a file holds, and settles which offsets apply to it.
#include <string.h>

#include "base/text.h"
#include "runtime/ruby/internal.h"

enum wanted { WANT_VERSION, WANT_PLATFORM, WANT_INIT, WANT_VM_POINTER, WANT_EXEC, WANT_COUNT };

static const char *const wanted_names[WANT_COUNT] = {
    [WANT_VERSION] = "ruby_version", [WANT_PLATFORM] = "ruby_platform",
    [WANT_INIT] = "ruby_init",       [WANT_VM_POINTER] = "ruby_current_vm_ptr",
    [WANT_EXEC] = "rb_vm_exec",
};

static bool note_symbol(void *context, const struct elf_symbol *symbol)
{
    struct elf_symbol *found = context;
    for (size_t i = 0; i < WANT_COUNT && symbol->name[0] == 'r'; i++)
        if (!found[i].elf_addr && text_equal(symbol->name, wanted_names[i]))
            found[i] = *symbol;
    return true;
}

// Extensions need the interpreter's symbols, so every build exports them.
static bool may_hold_ruby(struct elf_file *elf)
{
    static const char name[] = "ruby_version";
    struct bytes exported = elf_file_section(elf, ".dynstr").data;
    return exported.size && memmem(exported.data, exported.size, name, sizeof(name));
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

static char *describe_unknown(const char *version, const char *processor)
{
    struct buffer text = { 0 };
    buffer_add_text(&text, "stackline knows Ruby ");
    for (size_t i = 0; i < ruby_row_count; i++)
        buffer_printf(&text, "%s on %s, ", ruby_rows[i].version, ruby_rows[i].processor);
    buffer_printf(&text, "and not %s on %s", version, processor);
    char *problem = text_copy(buffer_text(&text));
    buffer_free(&text);
    return problem;
}

// NULL, or why the frames cannot be walked.
static char *choose_offsets(struct ruby_file *file, const char *version, const char *processor)
{
    if (!*version)
        return text_copy("its version cannot be told");
    for (size_t i = 0; i < ruby_row_count; i++)
        if (text_equal(ruby_rows[i].version, version) &&
            text_equal(ruby_rows[i].processor, processor))
            file->row = &ruby_rows[i];
    if (!file->row)
        return describe_unknown(version, processor);
    if (!file->vm_pointer_addr || !file->exec_size)
        return text_copy("it was built without MJIT and stripped, which hides its VM's symbols");
    return NULL;
}

struct runtime_file *ruby_probe(struct elf_file *elf, struct unwind_table *unwind)
{
    if (!may_hold_ruby(elf))
        return NULL;
    struct elf_symbol symbols[WANT_COUNT] = { 0 };
    elf_file_each_symbol(elf, note_symbol, symbols);
    // A program that links libruby may define copies of its data, but not of its functions.
    if (!symbols[WANT_VERSION].elf_addr || !symbols[WANT_INIT].size)
        return NULL;

    char version[16], processor[16];
    read_constant(elf, &symbols[WANT_VERSION], "0123456789.", version, sizeof(version));
    read_constant(elf, &symbols[WANT_PLATFORM], "0123456789_abcdefghijklmnopqrstuvwxyz", processor,
                  sizeof(processor));
    struct ruby_file *file = alloc_new(struct ruby_file);
    file->elf = elf;
    file->vm_pointer_addr = symbols[WANT_VM_POINTER].elf_addr;
    file->exec_addr = symbols[WANT_EXEC].elf_addr;
    file->exec_size = symbols[WANT_EXEC].size;
    file->base.title = text_format("ruby%s%s", *version ? " " : "", version);
    file->base.problem = choose_offsets(file, version, processor);
    return &file->base;
}
