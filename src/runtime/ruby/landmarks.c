// Finds the VM's variables and rb_vm_exec(). From 3.3 on no build exports them, so in a stripped
// file the code of functions that are exported must lead there.
#include "arch/code_search.h"
#include "base/cursor.h"
#include "binary/elf/elf_code.h"
#include "runtime/api/function_parts.h"
#include "runtime/ruby/internal.h"

enum { IDS_OFFSET = 16 }; // In ruby_global_symbols.
enum { MAX_PREDEFINED_IDS = 512 };

static struct bytes code_of(const struct ruby_file *file, const struct elf_symbol *function)
{
    struct bytes code = elf_file_bytes_at(file->elf, function->elf_addr);
    code.size = min_u64(code.size, function->size);
    return code;
}

// rb_during_gc() goes from the VM's pointer to the VM, to the heap, and to a bit. It starts at the
// GOT if that pointer is exported. A collector that is a module of its own has other code.
static void read_collector(struct ruby_file *file, const struct ruby_symbols *symbols)
{
    struct ruby_config *config = &file->config;
    struct getter flag =
        code_read_getter(code_of(file, &symbols->during_gc), symbols->during_gc.elf_addr);
    if (flag.load_count < 3 || flag.shift != RUBY_HEAP_COLLECTING_BIT)
        return;
    if (!config->vm_pointer && flag.load_count == 3)
        config->vm_pointer = flag.variable;
    config->heap.vm_heap = flag.offsets[flag.load_count - 2];
    config->heap.flags = flag.offsets[flag.load_count - 1];

    struct getter count =
        code_read_getter(code_of(file, &symbols->gc_count), symbols->gc_count.elf_addr);
    u16 counts_before = config->layout.series < 30 ? 6 * 8 : 7 * 8;
    if (count.load_count && count.offsets[count.load_count - 1] > counts_before) {
        config->heap.count = count.offsets[count.load_count - 1];
        config->heap.minor_count = config->heap.count - counts_before;
    }
}

// It starts as the number of predefined IDs, and two tables that are yet to be made.
static bool is_global_symbols(void *context, u64 elf_addr)
{
    const struct ruby_file *file = context;
    struct cursor in = cursor_over(elf_file_bytes_at(file->elf, elf_addr));
    u64 last_id = cursor_u64(&in), by_name = cursor_u64(&in), by_id = cursor_u64(&in);
    return !in.failed && last_id > file->config.layout.last_operator_id &&
           last_id < MAX_PREDEFINED_IDS && !by_name && !by_id;
}

// Both functions end by calling it.
static struct text_range find_exec(const struct ruby_file *file, struct unwind_table *unwind,
                                   const struct ruby_symbols *symbols)
{
    u64 callee = code_last_callee(code_of(file, &symbols->eval), symbols->eval.elf_addr);
    struct text_range range;
    if (!callee || !unwind ||
        callee !=
            code_last_callee(code_of(file, &symbols->eval_main), symbols->eval_main.elf_addr) ||
        !unwind_table_function(unwind, callee, &range.start, &range.end) || range.start != callee)
        return (struct text_range){ 0 };
    return range;
}

bool ruby_find_landmarks(struct ruby_file *file, struct unwind_table *unwind,
                         const struct ruby_symbols *symbols)
{
    file->config.vm_pointer = symbols->vm_pointer.elf_addr;
    read_collector(file, symbols);

    u64 global_symbols = symbols->global_symbols.elf_addr;
    if (!global_symbols) {
        u64 start = symbols->id_to_string.elf_addr;
        struct code_segment code = elf_code_segment(file->elf, start);
        global_symbols = code_find_variable(&code, start, is_global_symbols, file);
    }
    file->config.ids_pointer = global_symbols + IDS_OFFSET;

    struct text_range exec = { symbols->exec.elf_addr,
                               symbols->exec.elf_addr + symbols->exec.size };
    if (!symbols->exec.size)
        exec = find_exec(file, unwind, symbols);
    function_parts_add(&file->exec, exec.start, exec.end);
    if (unwind)
        function_parts_complete(file->elf, unwind, &file->exec);
    if (ruby_publishes_early(&file->config.layout)) {
        struct code_segment code = elf_code_segment(file->elf, exec.start);
        file->pushing = ruby_find_pushes(&code, &file->config.layout);
    }
    return file->config.vm_pointer && global_symbols && file->exec.count;
}
