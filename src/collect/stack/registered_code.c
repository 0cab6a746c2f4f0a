#include "collect/stack/registered_code.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtime/jit/gdb_jit.h"

enum { LIST_LIMIT = 4 };

#define SEARCH_INTERVAL_NS (100 * NS_PER_MS)

struct registered_code {
    struct gdb_jit lists[LIST_LIMIT];
    u32 list_count;
    u64 next_search_ns, read_ns;
    struct jit_table table; // Is set up with the first list.
};

static void free_registered(void *state)
{
    struct registered_code *code = state;
    for (u32 i = 0; i < code->list_count; i++)
        gdb_jit_free(&code->lists[i]);
    if (code->list_count)
        jit_table_free(&code->table);
}

static const struct slot_type registered_slot = { .size = sizeof(struct registered_code),
                                                  .destroy = free_registered };

// Of a module: the elf_addr of its descriptor, or 0.
static const struct slot_type descriptor_slot = { .size = sizeof(u64) };

static bool find_descriptor(void *elf_addr, const struct elf_symbol *symbol)
{
    if (symbol->size != GDB_JIT_DESCRIPTOR_BYTES || !text_equal(symbol->name, GDB_JIT_SYMBOL))
        return true;
    *(u64 *)elf_addr = symbol->elf_addr;
    return false;
}

static u64 descriptor_in(struct module *module)
{
    u64 *elf_addr = slots_find(&module->slots, &descriptor_slot);
    if (elf_addr)
        return *elf_addr;
    elf_addr = slots_add(&module->slots, &descriptor_slot);
    if (!elf_file_was_rewritten(module->elf))
        elf_file_each_symbol(module->elf, find_descriptor, elf_addr);
    elf_file_drop_pages(module->elf);
    return *elf_addr;
}

static void find_lists(struct registered_code *code, struct process *process)
{
    for (size_t i = 0; i < process->space.current.count && code->list_count < LIST_LIMIT; i++) {
        const struct mapping *mapping = &process->space.current.items[i];
        u64 elf_addr = mapping->module && mapping->module->elf ? descriptor_in(mapping->module) : 0;
        bool is_new = elf_addr != 0;
        for (u32 j = 0; j < code->list_count; j++)
            is_new &= code->lists[j].descriptor != mapping->bias + elf_addr;
        if (!is_new)
            continue;
        if (!code->list_count)
            jit_table_init(&code->table);
        code->lists[code->list_count++].descriptor = mapping->bias + elf_addr;
    }
}

static void refresh(struct registered_code *code, struct process *process,
                    const struct raw_sample *sample)
{
    if (sample->time_ns >= code->next_search_ns) {
        code->next_search_ns = sample->time_ns + SEARCH_INTERVAL_NS;
        if (!process->jit)
            jit_names_refresh(process_jit(process));
        if (!jit_names_present(process->jit))
            find_lists(code, process);
    }
    if (!code->list_count || sample->time_ns < code->read_ns)
        return;
    struct live_memory live;
    code->read_ns = clock_now_ns();
    for (u32 i = 0; i < code->list_count; i++)
        gdb_jit_read(&code->lists[i], raw_sample_present(sample, &live), code->read_ns,
                     &code->table);
}

frame_id registered_code_frame(struct writer *writer, struct process *process,
                               const struct raw_sample *sample, u64 address)
{
    if (process->jit && jit_names_present(process->jit))
        return 0;
    struct registered_code *code = slots_get(&process->slots, &registered_slot);
    if (sample->present || !(process->replay || process->end_ns))
        refresh(code, process, sample);
    struct jit_symbol symbol;
    if (!code->list_count || jit_table_full(&code->table) ||
        jit_table_find(&code->table, address, sample->time_ns, &symbol) != JIT_NAMED)
        return 0;
    struct function_row function = {
        .kind = FUNCTION_JIT,
        .name = writer_string(writer, symbol.name),
        .module = writer_module(writer, (struct module_row){ writer_string(writer, "[jit]"), 0 }),
    };
    return writer_frame(writer,
                        (struct frame_row){ .function = writer_function(writer, function) });
}
