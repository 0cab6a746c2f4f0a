#include "collect/stack/symbolizer_managed.h"

#include "runtime/registry.h"

enum { CACHE_LIMIT = 3 << 14 };

// Of one process.
struct frame_cache {
    u64 stamp;                            // Of the runtimes that it is for.
    struct map by_runtime[RUNTIME_COUNT]; // struct managed_frame -> struct named_frame
};

static void clear_cache(void *state)
{
    struct frame_cache *cache = state;
    for (u32 id = 0; id < RUNTIME_COUNT; id++)
        map_free(&cache->by_runtime[id]);
}

static const struct slot_type cache_slot = { sizeof(struct frame_cache), clear_cache, clear_cache };

static struct map *cache_of(struct process *process, const struct runtime *runtime)
{
    struct frame_cache *cache = slots_get(&process->slots, &cache_slot);
    if (cache->stamp != process->runtimes->configs.stamp)
        clear_cache(cache);
    cache->stamp = process->runtimes->configs.stamp;
    struct map *frames = &cache->by_runtime[runtime->config.runtime];
    if (!frames->key_size || frames->count >= CACHE_LIMIT) {
        map_free(frames);
        *frames = map_of(struct managed_frame, struct named_frame);
    }
    return frames;
}

struct frame_row managed_frame_row(struct writer *writer, const char *language,
                                   const struct managed_symbol *symbol)
{
    struct function_row function = {
        .kind = FUNCTION_MANAGED,
        .flags = symbol->is_coroutine ? FUNCTION_COROUTINE : 0,
        .name = writer_string(writer, *symbol->name ? symbol->name : "<no name>"),
        .file = writer_string(writer, symbol->file),
        .short_file = writer_string(writer, symbol->short_file),
        .first_line = symbol->first_line,
        .variant = symbol->variant,
        .revision = symbol->revision,
        .language = writer_string(writer, language),
    };
    return (struct frame_row){ writer_function(writer, function), function.file, symbol->line, 0 };
}

static frame_id lost_frame(struct writer *writer, const char *language)
{
    struct function_row function = {
        .kind = FUNCTION_MANAGED,
        .flags = FUNCTION_LOST,
        .name = writer_string(writer, "[lost symbol]"),
        .language = writer_string(writer, language),
    };
    return writer_frame(writer,
                        (struct frame_row){ .function = writer_function(writer, function) });
}

struct named_frame symbolizer_managed_frame(struct symbolizer *symbolizer, struct process *process,
                                            struct runtime *runtime, struct memory *memory,
                                            const struct managed_frame *frame)
{
    struct named_frame *known = map_insert(cache_of(process, runtime), frame, NULL);
    if (known->frame)
        return *known;
    struct managed_symbol symbol;
    if (!runtime->ops->symbolize(runtime, memory, frame, &symbol))
        return (struct named_frame){ .frame = lost_frame(symbolizer->writer, runtime->ops->name) };
    struct frame_row row = managed_frame_row(symbolizer->writer, runtime->ops->name, &symbol);
    *known = (struct named_frame){
        .frame = writer_frame(symbolizer->writer, row),
        .coroutine = symbol.is_coroutine ? row.function : 0,
        .task_role = symbol.task_role,
    };
    return *known;
}
