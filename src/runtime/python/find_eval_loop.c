// Finds the two functions that the join needs, the eval loop and the garbage collector, also in a
// stripped file. An optimised build moves their cold paths elsewhere, and those parts count too.
#include "arch/code_search.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/python/internal.h"

enum { MAX_PARTS = 64, MAX_FUNCTION_SIZE = 4 << 20 };

// Whether `name` is `function`, or a compiler's variant of it like function.lto_priv.0.
static bool is_variant(const char *name, const char *function)
{
    return text_starts_with(name, function) && strcspn(name, ".") == strlen(function);
}

static void add_range(text_ranges *ranges, u64 start, u64 end)
{
    if (start < end && ranges->count < MAX_PARTS && !text_ranges_hold(ranges, start))
        vector_push(ranges, (struct text_range){ start, end });
}

static void add_function_at(struct python_file *file, text_ranges *ranges, u64 elf_addr)
{
    u64 start, end;
    if (unwind_table_function(file->unwind, elf_addr, &start, &end))
        add_range(ranges, start, end);
}

static bool note_symbol(void *context, const struct elf_symbol *symbol)
{
    struct python_file *file = context;
    const char *name = symbol->name;
    u64 end = symbol->elf_addr + symbol->size;
    if (symbol->type != STT_FUNC)
        return true;
    if (is_variant(name, "_PyEval_EvalFrameDefault"))
        add_range(&file->eval, symbol->elf_addr, end);
    // Some releases of 3.14 collect in _PyGC_Collect itself.
    else if (file->row.minor < 10
                 ? is_variant(name, "collect")
                 : is_variant(name, "gc_collect_main") || is_variant(name, "_PyGC_Collect"))
        add_range(&file->collector, symbol->elf_addr, end);
    return true;
}

static struct unwind_rule rule_at(struct python_file *file, u64 elf_addr, unwind_rows *rows)
{
    unwind_table_rows(file->unwind, elf_addr, elf_addr + 1, rows);
    return rows->count ? rows->items[0].rule : (struct unwind_rule){ 0 };
}

// A jump stays in the function if the frame is built at both ends, and in the same way. That also
// weeds out the bytes that only look like a jump.
static bool is_inner_jump(struct python_file *file, u64 from, u64 to, unwind_rows *rows)
{
    struct unwind_rule source = rule_at(file, from, rows);
    struct unwind_rule target = rule_at(file, to, rows);
    return source.kind != RULE_NONE && !rule_is_frameless(&source) &&
           !memcmp(&source, &target, sizeof(source));
}

// With frame pointers all rules are alike, so a part must also be jumped to at its very start or
// more than once.
static void add_parts(struct python_file *file, text_ranges *ranges)
{
    scoped(vector_release) unwind_rows rows = { 0 };
    scoped(map_free) struct map reached = map_of(u64, u8);
    for (size_t i = 0; i < ranges->count; i++) {
        struct text_range part = ranges->items[i];
        struct bytes code = elf_file_bytes_at(file->elf, part.start);
        code.size = min_u64(min_u64(part.end - part.start, code.size), MAX_FUNCTION_SIZE);
        for (struct far_jump jump = { 0 }; code_next_far_jump(code, part.start, &jump);) {
            u64 target = jump.to;
            u64 start, end;
            if (target < file->text.start || target >= file->text.end ||
                text_ranges_hold(ranges, target) ||
                !unwind_table_function(file->unwind, target, &start, &end) ||
                !is_inner_jump(file, jump.from, target, &rows))
                continue;
            u8 *count = map_insert(&reached, &start, NULL);
            if (target == start || ++*count == 3)
                add_range(ranges, start, end);
        }
    }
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
    add_parts(file, &file->eval);
    add_parts(file, &file->collector);
}
