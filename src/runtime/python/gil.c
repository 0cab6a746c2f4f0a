#include "runtime/python/gil.h"

#include "base/text.h"
#include "runtime/python/internal.h"

enum { INTERPRETER_LIMIT = 256 };

// In 3.6 the parts are static variables.
static bool add_part(void *context, const struct elf_symbol *symbol)
{
    static const char *const parts[] = { "gil_cond", "gil_mutex", "switch_cond", "switch_mutex" };

    struct python *python = context;
    u64 start = python->bias + symbol->elf_addr;
    for (size_t i = 0; i < array_count(parts); i++) {
        if (text_equal(symbol->name, parts[i]))
            vector_push(&python->gils, (struct code_range){ start, start + symbol->size });
    }
    return true;
}

static void add_gil(struct python *python, u64 address)
{
    vector_push(&python->gils,
                (struct code_range){ address, address + python->file->row.inside.gil_size });
}

// From 3.12 each interpreter points to a GIL, which may be its own.
static void find_through_interpreters(struct python *python, struct memory *memory)
{
    const struct python_layout *layout = &python->process.layout;
    u64 interpreter = 0;
    if (!memory_read(memory, python->process.interpreters_address, &interpreter, sizeof(u64)) ||
        !interpreter)
        return;
    python->gils.count = 0;
    for (size_t i = 0; interpreter && i < INTERPRETER_LIMIT; i++) {
        u64 gil = 0;
        if (memory_read(memory, interpreter + layout->interpreter_gil, &gil, sizeof(gil)) && gil)
            add_gil(python, gil);
        if (!memory_read(memory, interpreter + layout->interpreter_next, &interpreter, sizeof(u64)))
            return;
    }
}

void python_find_gils(struct python *python, struct memory *memory)
{
    const struct python_row *row = &python->file->row;
    if (python->process.layout.interpreter_gil) {
        find_through_interpreters(python, memory);
        return;
    }
    if (python->gils_are_fixed)
        return;
    python->gils_are_fixed = true;
    if (row->inside.runtime_gil)
        add_gil(python, python->process.runtime_address + row->inside.runtime_gil);
    else
        elf_file_each_symbol(python->file->elf, add_part, python);
}

bool python_is_gil_address(const struct python *python, u64 address)
{
    return code_ranges_hold(&python->gils, address);
}
