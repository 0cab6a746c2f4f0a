// Finds the two functions that the merge needs, the eval loop and the garbage collector, also in a
// stripped file. An optimised build moves their cold paths elsewhere, and those parts count too.
#include "arch/code_search.h"
#include "base/cursor.h"
#include "base/text.h"
#include "runtime/api/function_parts.h"
#include "runtime/python/internal.h"

// Whether `name` is `function`, or a compiler's variant of it like function.lto_priv.0.
static bool is_variant(const char *name, const char *function)
{
    return text_starts_with(name, function) && strcspn(name, ".") == strlen(function);
}

static void add_function_at(struct python_file *file, text_ranges *ranges, u64 elf_addr)
{
    u64 start, end;
    if (unwind_table_function(file->unwind, elf_addr, &start, &end))
        function_parts_add(ranges, start, end);
}

static bool note_symbol(void *context, const struct elf_symbol *symbol)
{
    struct python_file *file = context;
    const char *name = symbol->name;
    u64 end = symbol->elf_addr + symbol->size;
    if (symbol->type != STT_FUNC)
        return true;
    if (is_variant(name, file->row.minor < 6 ? "PyEval_EvalFrameEx" : "_PyEval_EvalFrameDefault"))
        function_parts_add(&file->eval, symbol->elf_addr, end);
    // Some releases of 3.14 collect in _PyGC_Collect itself.
    else if (file->row.minor < 10
                 ? is_variant(name, "collect")
                 : is_variant(name, "gc_collect_main") || is_variant(name, "_PyGC_Collect"))
        function_parts_add(&file->collector, symbol->elf_addr, end);
    return true;
}

// Where the gc__start probe is, in a build with DTrace support.
static u64 collector_probe(struct elf_file *elf)
{
    static const char probe[] = "python\0gc__start";
    struct bytes notes = elf_file_section(elf, ".note.stapsdt").data;
    const u8 *name = notes.size ? memmem(notes.data, notes.size, probe, sizeof(probe)) : NULL;
    // Three addresses come before the names, and the probe's own is the first.
    struct cursor in = cursor_at(notes, name ? (u64)(name - notes.data) - 24 : notes.size);
    return cursor_u64(&in);
}

// Where code loads the address of a text that ends in `ending`.
static u64 reference_to_text(struct python_file *file, const char *ending)
{
    struct elf_section constants = elf_file_section(file->elf, ".rodata");
    struct bytes data = constants.data;
    const u8 *text = data.size ? memmem(data.data, data.size, ending, strlen(ending) + 1) : NULL;
    if (!text)
        return 0;
    while (text > data.data && text[-1])
        text--;
    u64 wanted = constants.elf_addr + (u64)(text - data.data);

    struct bytes code = elf_file_bytes_at(file->elf, file->text.start);
    return code_find_reference(code, file->text.start, wanted);
}

static void find_stripped_collector(struct python_file *file)
{
    u64 inside = collector_probe(file->elf);
    if (!inside)
        inside = reference_to_text(file, "gc: collecting generation %d...\n");
    if (inside)
        add_function_at(file, &file->collector, inside);
}

void python_find_landmarks(struct python_file *file)
{
    if (file->landmarks_found)
        return;
    file->landmarks_found = true;
    elf_file_each_symbol(file->elf, note_symbol, file);
    if (!file->collector.count)
        find_stripped_collector(file);
    function_parts_complete(file->elf, file->unwind, &file->eval);
    function_parts_complete(file->elf, file->unwind, &file->collector);
}
