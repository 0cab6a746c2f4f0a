#include "engine/heap/coverage.h"

#include "base/text.h"
#include "heap/layout.h"

struct module_traits {
    bool is_known;
    bool is_library;
    bool has_own_heap;
};

static const struct slot_type traits_slot = { .size = sizeof(struct module_traits) };

// The first static is past the dynamic symbols.
static bool seek_malloc(void *found, const struct elf_symbol *symbol)
{
    *(bool *)found = !symbol->unit && text_equal(symbol->name, "malloc");
    return !symbol->unit && !*(bool *)found;
}

static const struct module_traits *traits_of(struct module *module)
{
    struct module_traits *traits = slots_get(&module->slots, &traits_slot);
    if (traits->is_known)
        return traits;
    const char *name = text_base_name(module->path);
    bool defines_malloc = false;
    if (module->is_program && module->elf)
        elf_file_each_symbol(module->elf, seek_malloc, &defines_malloc);
    // The launchers of the JVM and of .NET load their runtimes late.
    *traits = (struct module_traits){
        .is_known = true,
        .is_library = text_starts_with(name, HEAP_LIBRARY_NAME),
        .has_own_heap = defines_malloc || module->is_go_program || text_equal(name, "libjli.so") ||
                        text_equal(name, "libhostfxr.so"),
    };
    return traits;
}

static struct module_traits traits_of_all(const struct process *process)
{
    struct module_traits all = { 0 };
    for (size_t i = 0; i < process->space.current.count; i++) {
        struct module *module = process->space.current.items[i].module;
        const struct module_traits *traits = module ? traits_of(module) : NULL;
        all.is_library |= traits && traits->is_library;
        all.has_own_heap |= traits && traits->has_own_heap;
    }
    return all;
}

bool heap_is_its_own(const struct process *process)
{
    u32 runtimes = process_runtime_mask(process);
    return !(runtimes & 1 << RUNTIME_PYTHON) &&
           (runtimes & JIT_RUNTIMES || traits_of_all(process).has_own_heap);
}

bool heap_is_sampled(const struct process *process)
{
    return traits_of_all(process).is_library && !heap_is_its_own(process);
}
