#include "recording/tables.h"

// The row's id, which is `next_id` if the row is new.
static u32 row_id(struct map *ids, const void *row, size_t next_id)
{
    bool added;
    u32 *id = map_insert(ids, row, &added);
    if (added)
        *id = (u32)next_id;
    return *id;
}

void tables_init(struct tables *tables)
{
    *tables = (struct tables){
        .module_ids = map_of(struct module_row, u32),
        .function_ids = map_of(struct function_row, u32),
        .frame_ids = map_of(struct frame_row, u32),
        .stack_ids = map_of(struct stack_row, u32),
    };
    tables_add_module(tables, (struct module_row){ 0 });
    tables_add_function(tables, (struct function_row){ 0 });
    tables_add_frame(tables, (struct frame_row){ 0 });
    tables_add_stack(tables, 0, 0);
}

void tables_free(struct tables *tables)
{
    interner_free(&tables->strings);
    vector_free(&tables->modules);
    vector_free(&tables->functions);
    vector_free(&tables->frames);
    vector_free(&tables->stacks);
    map_free(&tables->module_ids);
    map_free(&tables->function_ids);
    map_free(&tables->frame_ids);
    map_free(&tables->stack_ids);
}

module_id tables_add_module(struct tables *tables, struct module_row module)
{
    module_id id = row_id(&tables->module_ids, &module, tables->modules.count);
    if (id == tables->modules.count)
        vector_push(&tables->modules, module);
    return id;
}

function_id tables_add_function(struct tables *tables, struct function_row function)
{
    function_id id = row_id(&tables->function_ids, &function, tables->functions.count);
    if (id == tables->functions.count)
        vector_push(&tables->functions, function);
    return id;
}

frame_id tables_add_frame(struct tables *tables, struct frame_row frame)
{
    frame_id id = row_id(&tables->frame_ids, &frame, tables->frames.count);
    if (id == tables->frames.count)
        vector_push(&tables->frames, frame);
    return id;
}

stack_id tables_add_stack(struct tables *tables, stack_id parent, frame_id frame)
{
    struct stack_row stack = { parent, frame };
    stack_id id = row_id(&tables->stack_ids, &stack, tables->stacks.count);
    if (id == tables->stacks.count)
        vector_push(&tables->stacks, stack);
    return id;
}

frame_id tables_add_named_frame(struct tables *tables, enum function_kind kind, u32 flags,
                                const char *name, string_id file)
{
    struct function_row function = {
        .kind = kind,
        .flags = flags,
        .name = interner_add_text(&tables->strings, name),
        .file = file,
    };
    struct frame_row frame = { .function = tables_add_function(tables, function), .file = file };
    return tables_add_frame(tables, frame);
}

void tables_stack_frames(const struct tables *tables, stack_id stack, u32_vector *out)
{
    out->count = 0;
    for (; stack; stack = tables->stacks.items[stack].parent)
        vector_push(out, tables->stacks.items[stack].frame);
    for (size_t i = 0; i < out->count / 2; i++) {
        frame_id inner = out->items[i];
        out->items[i] = out->items[out->count - 1 - i];
        out->items[out->count - 1 - i] = inner;
    }
}
