#include "collect/process/hosted_runtimes.h"

#include "base/alloc.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/process/process.h"
#include "runtime/probe.h"

static void release(struct hosted_runtime *runtime, u64 time_ns)
{
    if (runtime->instance)
        runtime->instance->ops->detach(runtime->instance);
    module_release(runtime->module, time_ns);
}

static struct hosted_runtime attach(const struct process *process, struct module *module,
                                    struct runtime_file *file, u64 bias)
{
    struct hosted_runtime runtime = { module_share(module), file, bias, NULL, false };
    if (!file->problem && (!file->needs_no_walk || file->ops->tasks) && !process->replay)
        runtime.instance = runtime_attach(file, module->elf, bias, process->root);
    runtime.is_pending = runtime.instance && file->ops->prepare;
    return runtime;
}

static bool is_walked(const struct hosted_runtime *runtime)
{
    return runtime->instance && !runtime->instance->problem && !runtime->file->needs_no_walk;
}

static void note_change(struct process *process)
{
    struct hosted_runtimes *hosted = process->hosted;
    struct runtime_set *set = &hosted->walkable;
    scoped(buffer_free) struct buffer titles = { 0 };
    set->configs.count = 0;
    for (u32 i = 0; i < hosted->count; i++) {
        struct runtime *instance = hosted->items[i].instance;
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it loses track of `count`.
        buffer_printf(&titles, "%s%s", i ? ", " : "", hosted->items[i].file->title);
        if (!is_walked(&hosted->items[i]) || hosted->items[i].is_pending ||
            set->configs.count == PROCESS_RUNTIME_LIMIT)
            continue;
        set->items[set->configs.count] = instance;
        set->configs.items[set->configs.count++] = instance->config;
    }
    runtime_configs_seal(&set->configs);
    free(hosted->titles);
    hosted->titles = text_copy(buffer_text(&titles));
    process->runtimes = set->configs.count ? set : NULL;
    process->row_is_current = false;
}

static bool is_mapped(const struct process *process, const struct hosted_runtime *runtime)
{
    for (size_t i = 0; i < process->space.current.count; i++) {
        const struct mapping *mapping = &process->space.current.items[i];
        if (mapping->module == runtime->module && mapping->bias == runtime->bias)
            return true;
    }
    return false;
}

static bool host(struct process *process, const struct mapping *mapping, struct runtime_file *file,
                 u64 time_ns)
{
    if (file->remapped_elf_addr && mapping->start - mapping->bias == file->remapped_elf_addr)
        return false;
    if (!process->hosted)
        process->hosted = alloc_new(struct hosted_runtimes);
    struct hosted_runtimes *hosted = process->hosted;
    u32 at = 0;
    while (at < hosted->count && hosted->items[at].file->id != file->id)
        at++;
    if (at == HOSTED_RUNTIME_LIMIT ||
        (at < hosted->count && is_mapped(process, &hosted->items[at])))
        return false;
    if (at < hosted->count)
        release(&hosted->items[at], time_ns);
    else
        hosted->count++;
    hosted->items[at] = attach(process, mapping->module, file, mapping->bias);
    note_change(process);
    return true;
}

bool process_host_runtimes(struct process *process, const struct mapping *mapping, u64 time_ns)
{
    bool has_changed = false;
    for (struct runtime_file *file = mapping->module ? mapping->module->runtimes : NULL; file;
         file = file->next)
        has_changed |= host(process, mapping, file, time_ns);
    return has_changed;
}

bool process_prepare_runtimes(struct process *process, struct memory *memory)
{
    bool has_changed = false;
    for (u32 i = 0; process->hosted && i < process->hosted->count; i++) {
        struct hosted_runtime *runtime = &process->hosted->items[i];
        if (runtime->is_pending && runtime->instance->ops->prepare(runtime->instance, memory)) {
            runtime->is_pending = false;
            has_changed = true;
        }
    }
    if (has_changed)
        note_change(process);
    return has_changed;
}

void process_inherit_runtimes(struct process *process, const struct process *parent)
{
    if (!parent->hosted)
        return;
    process->hosted = alloc_new(struct hosted_runtimes);
    process->hosted->count = parent->hosted->count;
    for (u32 i = 0; i < parent->hosted->count; i++) {
        const struct hosted_runtime *runtime = &parent->hosted->items[i];
        process->hosted->items[i] = attach(process, runtime->module, runtime->file, runtime->bias);
    }
    note_change(process);
}

void process_drop_runtimes(struct process *process)
{
    if (!process->hosted)
        return;
    for (u32 i = 0; i < process->hosted->count; i++)
        release(&process->hosted->items[i], process->end_ns);
    free(process->hosted->titles);
    free(take(process->hosted));
    process->runtimes = NULL;
}

u32 process_runtime_mask(const struct process *process)
{
    u32 mask = 0;
    for (u32 i = 0; process->hosted && i < process->hosted->count; i++) {
        const struct hosted_runtime *runtime = &process->hosted->items[i];
        mask |= is_walked(runtime) ? 1U << runtime->instance->config.runtime : 0;
    }
    return mask;
}

struct runtime *process_runtime_with_tasks(const struct process *process, u32 *next)
{
    while (process->hosted && *next < process->hosted->count) {
        const struct hosted_runtime *runtime = &process->hosted->items[(*next)++];
        struct runtime *instance = runtime->instance;
        if (instance && instance->ops->tasks && !instance->problem && !runtime->is_pending)
            return instance;
    }
    return NULL;
}

const char *process_runtime_titles(const struct process *process)
{
    return process->hosted ? process->hosted->titles : "native";
}
