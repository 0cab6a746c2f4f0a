#include "engine/heap/coverage.h"

#include "base/text.h"

struct module_verdict {
    bool is_known;
    bool has_own_heap;
};

static const struct slot_type verdict_slot = { .size = sizeof(struct module_verdict) };

// The first static is past the dynamic symbols.
static bool seek_malloc(void *found, const struct elf_symbol *symbol)
{
    *(bool *)found = !symbol->unit && text_equal(symbol->name, "malloc");
    return !symbol->unit && !*(bool *)found;
}

static bool has_own_heap(struct module *module)
{
    struct module_verdict *verdict = slots_get(&module->slots, &verdict_slot);
    if (verdict->is_known)
        return verdict->has_own_heap;
    bool defines_malloc = false;
    if (module->is_program && module->elf)
        elf_file_each_symbol(module->elf, seek_malloc, &defines_malloc);
    // The launchers of the JVM and of .NET load their runtimes late.
    const char *name = text_base_name(module->path);
    bool is_launcher = text_equal(name, "libjli.so") || text_equal(name, "libhostfxr.so");
    verdict->is_known = true;
    return verdict->has_own_heap = defines_malloc || module->is_go_program || is_launcher;
}

bool heap_is_its_own(const struct process *process)
{
    u32 runtimes = process_runtime_mask(process);
    bool is_own = runtimes & JIT_RUNTIMES;
    for (size_t i = 0; i < process->space.current.count; i++) {
        struct module *module = process->space.current.items[i].module;
        is_own |= module && has_own_heap(module);
    }
    return is_own && !(runtimes & 1 << RUNTIME_PYTHON);
}
