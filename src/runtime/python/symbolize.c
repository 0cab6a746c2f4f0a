#include "runtime/python/symbolize.h"

#include "runtime/python/asyncio/roles.h"

enum { CACHE_LIMIT = 3 << 14 };

static struct named_python_frame write_rows(struct writer *writer, const struct python_name *name)
{
    bool is_coroutine = asyncio_is_coroutine(name);
    struct function_row row = {
        .kind = FUNCTION_MANAGED,
        .flags = is_coroutine ? FUNCTION_COROUTINE : 0,
        .name = writer_string(writer, *name->name ? name->name : "<no name>"),
        .file = writer_string(writer, name->file),
        .short_file = writer_string(writer, name->short_file),
        .first_line = name->first_line,
        .variant = name->column,
        .revision = name->revision,
    };
    function_id function = writer_function(writer, row);
    return (struct named_python_frame){
        .frame = writer_frame(writer, (struct frame_row){ function, row.file, name->line, 0 }),
        .coroutine = is_coroutine ? function : 0,
        .role = asyncio_role_of(name),
    };
}

struct named_python_frame python_symbolize_frame(struct symbolizer *symbolizer,
                                                 struct process *process, struct memory *memory,
                                                 const struct python_frame *frame)
{
    struct map *cache = &process->python_frames;
    if (!cache->key_size || cache->count >= CACHE_LIMIT) {
        map_free(cache);
        *cache = map_of(struct python_frame, struct named_python_frame);
    }
    struct named_python_frame *known = map_insert(cache, frame, NULL);
    struct python_name name;
    if (!known->frame && python_name_frame(process->python, memory, frame, &name))
        *known = write_rows(symbolizer->writer, &name);
    if (known->frame)
        return *known;
    return (struct named_python_frame){ .frame = symbolizer_lost(symbolizer, FUNCTION_MANAGED, 0) };
}
