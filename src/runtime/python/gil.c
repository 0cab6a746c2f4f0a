#include "runtime/python/gil.h"

#include <semaphore.h>

#include "base/text.h"
#include "runtime/python/internal.h"
#include "runtime/python/objects.h"

enum { INTERPRETER_LIMIT = 256 };

// From 3.4 to 3.6 the parts are static variables.
static bool add_part(void *context, const struct elf_symbol *symbol)
{
    static const char *const parts[] = { "gil_cond", "gil_mutex", "switch_cond", "switch_mutex" };

    struct python *python = context;
    u64 start = python->bias + symbol->elf_addr;
    for (size_t i = 0; i < array_count(parts); i++) {
        if (text_starts_with(symbol->name, parts[i]))
            vector_push(&python->gils, (struct text_range){ start, start + symbol->size });
    }
    return true;
}

static void add_gil(struct python *python, u64 address)
{
    vector_push(&python->gils,
                (struct text_range){ address, address + python->file->row.inside.gil_size });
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

// It is made with the first thread, and anew after a fork.
static void find_semaphore(struct python *python, struct memory *memory)
{
    u64 gil = 0;
    if (!memory_read(memory, python->bias + python->file->gil_pointer_addr, &gil, sizeof(gil)) ||
        !gil)
        return;
    python->gils.count = 0;
    vector_push(&python->gils, (struct text_range){ gil, gil + sizeof(sem_t) });
}

static void find_gils(struct runtime *runtime, struct memory *memory)
{
    struct python *python = python_of(runtime);
    const struct python_row *row = &python->file->row;
    if (python->process.layout.interpreter_gil) {
        find_through_interpreters(python, memory);
        return;
    }
    if (python->file->gil_pointer_addr) {
        find_semaphore(python, memory);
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

static bool has_address(const struct runtime *runtime, u64 address)
{
    return text_ranges_hold(&python_of(runtime)->gils, address);
}

// In Python 3 each wait has a timeout, but the thread then waits again.
static bool find_wait(struct runtime *runtime, struct memory *memory, u64 futex,
                      struct lock_wait *out)
{
    struct python *python = python_of(runtime);
    const struct python_config *process = &python->process;
    find_gils(runtime, memory);
    for (size_t i = 0; i < python->gils.count; i++) {
        struct text_range gil = python->gils.items[i];
        u64 slot = process->layout.interpreter_gil ? gil.start + process->layout.gil_holder
                                                   : process->holder_address;
        if (slot && futex >= gil.start && futex < gil.end) {
            *out = (struct lock_wait){ .kind = LOCK_GIL, .owner_form = OWNER_STATE, .owner = slot };
            return true;
        }
    }
    return false;
}

static u64 read_owner(const struct runtime *runtime, struct memory *memory, u64 slot)
{
    struct python_heap heap = { &python_of(runtime)->file->row, memory };
    return python_read_field(&heap, python_read_field(&heap, slot, 0),
                             heap.row->layout.state_pthread_id);
}

const struct gil_ops python_gil = { find_gils, has_address, find_wait, read_owner, "take_gil" };
