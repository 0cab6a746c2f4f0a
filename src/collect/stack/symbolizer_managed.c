#include "collect/stack/symbolizer_managed.h"

#include "runtime/registry.h"

enum { CACHE_LIMIT = 3 << 14 };

struct known_frame {
    struct named_frame named; // Without its pointer.
    u32 first;
};

struct known_frames {
    struct map by_frame; // struct managed_frame -> struct known_frame
    u32_vector ids;
};

// Of one process.
struct frame_cache {
    u64 stamp; // Of the runtimes that it is for.
    struct known_frames by_runtime[RUNTIME_COUNT];
};

static void known_frames_free(struct known_frames *frames)
{
    map_free(&frames->by_frame);
    vector_free(&frames->ids);
}

static void clear_cache(void *state)
{
    struct frame_cache *cache = state;
    for (u32 id = 0; id < RUNTIME_COUNT; id++)
        known_frames_free(&cache->by_runtime[id]);
}

static const struct slot_type cache_slot = { sizeof(struct frame_cache), clear_cache, clear_cache };

static struct known_frames *cache_of(struct process *process, const struct runtime *runtime)
{
    struct frame_cache *cache = slots_get(&process->slots, &cache_slot);
    if (cache->stamp != process->runtimes->configs.stamp)
        clear_cache(cache);
    cache->stamp = process->runtimes->configs.stamp;
    struct known_frames *frames = &cache->by_runtime[runtime->config.runtime];
    if (!frames->by_frame.key_size || frames->by_frame.count >= CACHE_LIMIT) {
        known_frames_free(frames);
        frames->by_frame = map_of(struct managed_frame, struct known_frame);
    }
    return frames;
}

struct frame_row managed_frame_row(struct writer *writer, const char *language,
                                   const struct managed_symbol *symbol)
{
    struct function_row function = {
        .kind = FUNCTION_MANAGED,
        .flags = (symbol->is_coroutine ? FUNCTION_COROUTINE : 0) |
                 (symbol->is_plumbing ? FUNCTION_PLUMBING : 0),
        .name = writer_string(writer, *symbol->name ? symbol->name : "<no name>"),
        .file = writer_string(writer, symbol->file),
        .short_file = writer_string(writer, symbol->short_file),
        .first_line = symbol->first_line,
        .variant = symbol->variant,
        .revision = symbol->revision,
        .language = writer_string(writer, language),
    };
    return (struct frame_row){ writer_function(writer, function), function.file, symbol->line,
                               symbol->inlined_into ? FRAME_INLINED : 0 };
}

static struct frame_row stub_frame_row(struct writer *writer, const struct managed_symbol *symbol)
{
    struct function_row function = {
        .kind = FUNCTION_JIT,
        .flags = symbol->is_plumbing ? FUNCTION_PLUMBING : 0,
        .name = writer_string(writer, symbol->name),
        .module = writer_module(writer, (struct module_row){ writer_string(writer, "[jit]"), 0 }),
    };
    return (struct frame_row){ .function = writer_function(writer, function) };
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

static struct known_frame add_symbols(struct writer *writer, u32_vector *ids, const char *language,
                                      const struct managed_symbol *symbol)
{
    struct known_frame known = { .named.task_role = symbol->task_role, .first = (u32)ids->count };
    known.named.unset_bytes = symbol->unset_bytes;
    for (; symbol; symbol = symbol->inlined_into) {
        struct frame_row row = symbol->is_stub ? stub_frame_row(writer, symbol)
                                               : managed_frame_row(writer, language, symbol);
        vector_push(ids, writer_frame(writer, row));
        known.named.count++;
        if (symbol->is_stub || known.named.is_managed)
            continue;
        known.named.coroutine = symbol->is_coroutine ? row.function : 0;
        known.named.is_managed = true;
        known.named.is_sleep = symbol->is_sleep;
    }
    return known;
}

struct managed_namer managed_namer_of(struct symbolizer *symbolizer, struct process *process,
                                      struct runtime *runtime)
{
    return (struct managed_namer){ symbolizer, runtime, cache_of(process, runtime) };
}

struct named_frame managed_namer_name(const struct managed_namer *namer, struct memory *memory,
                                      const struct managed_frame *frame)
{
    struct symbolizer *symbolizer = namer->symbolizer;
    struct writer *writer = symbolizer->writer;
    struct runtime *runtime = namer->runtime;
    struct known_frames *frames = namer->frames;
    struct known_frame *known = map_insert(&frames->by_frame, frame, NULL);
    if (!known->named.count) {
        struct managed_symbol symbol = { 0 };
        if (!runtime->ops->symbolize(runtime, memory, frame, &symbol)) {
            symbolizer->lost_frame = lost_frame(writer, runtime->ops->name);
            return (struct named_frame){ &symbolizer->lost_frame, 1, .is_managed = true };
        }
        *known = add_symbols(writer, &frames->ids, runtime->ops->name, &symbol);
    }
    struct named_frame named = known->named;
    named.frames = &frames->ids.items[known->first];
    return named;
}
