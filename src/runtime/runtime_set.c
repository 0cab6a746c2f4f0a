#include "runtime/runtime_set.h"

#include "runtime/api/tasks.h"

const struct runtime_configs *runtime_set_configs(const struct runtime_set *set)
{
    static const struct runtime_configs none;
    return set ? &set->configs : &none;
}

struct runtime *runtime_set_find(const struct runtime_set *set, u32 id)
{
    for (u32 i = 0; set && i < set->configs.count; i++) {
        if (set->items[i]->config.runtime == id)
            return set->items[i];
    }
    return NULL;
}

struct runtime *runtime_set_with_gil(const struct runtime_set *set)
{
    for (u32 i = 0; set && i < set->configs.count; i++) {
        if (set->items[i]->ops->gil)
            return set->items[i];
    }
    return NULL;
}

struct runtime *runtime_set_with_event_loops(const struct runtime_set *set)
{
    for (u32 i = 0; set && i < set->configs.count; i++) {
        if (set->items[i]->ops->tasks && set->items[i]->ops->tasks->native_role)
            return set->items[i];
    }
    return NULL;
}

struct runtime *runtime_set_with_fixed_frames(const struct runtime_set *set)
{
    for (u32 i = 0; set && i < set->configs.count; i++) {
        if (set->items[i]->ops->jit_frame_size)
            return set->items[i];
    }
    return NULL;
}

bool runtime_set_has_jit(const struct runtime_set *set)
{
    return runtime_configs_have_jit(runtime_set_configs(set));
}

bool runtime_set_has_chain(const struct runtime_set *set)
{
    for (u32 i = 0; set && i < set->configs.count; i++) {
        if (!set->items[i]->ops->stepper && !set->items[i]->ops->has_only_labels)
            return true;
    }
    return false;
}

bool runtime_set_has_frames(const struct runtime_set *set)
{
    return runtime_set_has_chain(set) || runtime_set_has_jit(set);
}

const char *runtime_set_thread_name(const struct runtime_set *set, struct memory *memory,
                                    u64 thread_pointer)
{
    const char *name = NULL;
    for (u32 i = 0; set && !name && i < set->configs.count; i++) {
        struct runtime *runtime = set->items[i];
        if (runtime->ops->thread_name)
            name = runtime->ops->thread_name(runtime, memory, thread_pointer);
    }
    return name;
}

struct managed_outcome runtime_outcome(const struct runtime *runtime,
                                       const struct managed_outcome outcomes[PROCESS_RUNTIME_LIMIT])
{
    for (u32 i = 0; runtime && i < PROCESS_RUNTIME_LIMIT; i++) {
        if (outcomes[i].runtime == runtime->config.runtime)
            return outcomes[i];
    }
    return (struct managed_outcome){ 0 };
}
