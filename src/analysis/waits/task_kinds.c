#include "analysis/waits/task_kinds.h"

#include "base/text.h"

#define GOROUTINE_ROOT "runtime.goexit"
#define VIRTUAL_THREAD_ROOT "jdk.internal.vm.Continuation.enter"

static bool is_greenlet_module(const struct tables *tables, module_id module)
{
    const char *path = tables_text(tables, tables->modules.items[module].path);
    return text_starts_with(text_base_name(path), "_greenlet.");
}

u32 task_kinds_of(const struct recording *recording)
{
    const struct tables *tables = &recording->tables;
    u32 kinds = 0;
    for (size_t id = 1; id < tables->functions.count; id++) {
        struct function_row function = tables->functions.items[id];
        const char *name = tables_text(tables, function.name);
        kinds |= function.flags & FUNCTION_COROUTINE ? TASKS_COROUTINES : 0;
        kinds |= text_equal(name, GOROUTINE_ROOT) ? TASKS_GOROUTINES : 0;
        kinds |= text_equal(name, VIRTUAL_THREAD_ROOT) ? TASKS_VIRTUAL_THREADS : 0;
    }
    for (module_id id = 1; id < tables->modules.count; id++)
        kinds |= is_greenlet_module(tables, id) ? TASKS_GREENLETS : 0;
    return kinds;
}

const char *task_kinds_title(const struct recording *recording)
{
    switch (task_kinds_of(recording)) {
    case TASKS_COROUTINES:
        return recording_language(recording).tasks;
    case TASKS_GREENLETS:
        return "greenlets";
    case TASKS_GOROUTINES:
        return "goroutines";
    case TASKS_VIRTUAL_THREADS:
        return "virtual threads";
    default:
        return "tasks";
    }
}

#define UNSEEN(tasks) "Suspended " tasks " cannot be seen: their waits show only as idle threads."

const char *task_kinds_unseen(const struct recording *recording)
{
    static const struct {
        const char *function, *runtime; // How the name of either starts.
        const char *sentence;
    } known[] = {
        { "tokio::runtime::", NULL, UNSEEN("tasks of tokio") },
        { "kotlinx.coroutines.", NULL, UNSEEN("coroutines of Kotlin") },
        { "System.Runtime.CompilerServices.Async", NULL, UNSEEN("async methods of .NET") },
        { "Async::", NULL, UNSEEN("fibers of Ruby") },
        { "unrolled_run", NULL, UNSEEN("tasks of Trio") },
        { NULL, "javascript", UNSEEN("async functions of JavaScript") },
        { NULL, "beam", UNSEEN("processes of the BEAM") },
    };
    const struct tables *tables = &recording->tables;
    for (size_t id = 1; id < tables->functions.count; id++) {
        struct function_row function = tables->functions.items[id];
        for (size_t i = 0; i < array_count(known); i++) {
            if (known[i].function
                    ? text_starts_with(tables_text(tables, function.name), known[i].function)
                    : text_equal(tables_text(tables, function.language), known[i].runtime))
                return known[i].sentence;
        }
    }
    return NULL;
}

bool task_is_greenlet_root(const struct tables *tables, frame_id frame)
{
    return is_greenlet_module(tables, tables_frame_function(tables, frame).module);
}

size_t task_first_frame(const struct tables *tables, const u32_vector *frames, bool has_greenlets)
{
    for (size_t i = 0; i < frames->count; i++) {
        struct function_row function = tables_frame_function(tables, frames->items[i]);
        const char *name = tables_text(tables, function.name);
        if (has_greenlets && function.kind == FUNCTION_MANAGED)
            return text_ends_with(name, "Hub.run") ? frames->count : i;
        if (text_equal(name, VIRTUAL_THREAD_ROOT))
            return i;
        if (!text_equal(name, GOROUTINE_ROOT) || i + 1 == frames->count)
            continue;
        name = tables_text(tables, tables_frame_function(tables, frames->items[i + 1]).name);
        bool is_runtime = text_starts_with(name, "runtime.") && !text_equal(name, "runtime.main");
        return is_runtime ? frames->count : i + 1;
    }
    return frames->count;
}
