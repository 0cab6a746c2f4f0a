#include "export/common/stack_table.h"

static const char no_frames[] = "[no frames]";

struct builder {
    struct stack_table *table;
    enum stack_detail detail;
    struct map frame_ids, stack_ids;
    u32_vector pending;
};

// The selection may have hidden the frame that held an inlined one.
static bool can_host(struct function_row caller, struct function_row inlined)
{
    return caller.kind == inlined.kind && caller.module && caller.module == inlined.module;
}

static u32 add_frame(struct builder *builder, u32 caller, frame_id id)
{
    struct stack_table *table = builder->table;
    const struct tables *tables = table->profile->tables;
    struct frame_row row = tables->frames.items[id];
    struct function_row function = tables->functions.items[row.function];

    struct table_frame frame = { .function = row.function };
    if (builder->detail == DETAIL_FULL || function.kind == FUNCTION_MANAGED) {
        frame.file = row.file ? row.file : function.file;
        frame.line = row.line;
    }
    if (builder->detail == DETAIL_FULL && row.flags & FRAME_INLINED &&
        can_host(stack_table_function(table, caller), function))
        frame.host = caller;

    u32 *known = map_insert(&builder->frame_ids, &frame, NULL);
    if (!*known) {
        *known = (u32)table->frames.count;
        vector_push(&table->frames, frame);
        vector_push(&table->recorded_frames, id);
    }
    return *known;
}

static u32 add_call(struct builder *builder, u32 parent, frame_id id)
{
    struct stack_table *table = builder->table;
    struct table_stack stack = {
        .parent = parent,
        .frame = add_frame(builder, table->stacks.items[parent].frame, id),
    };
    u32 *known = map_insert(&builder->stack_ids, &stack, NULL);
    if (!*known) {
        *known = (u32)table->stacks.count;
        vector_push(&table->stacks, stack);
    }
    return *known;
}

static void add_stack(struct builder *builder, stack_id id)
{
    const struct stack_row *rows = builder->table->profile->tables->stacks.items;
    u32 *known = builder->table->by_stack_id.items;
    if (!id)
        known[0] = add_call(builder, 0, 0);

    for (; id && !known[id]; id = rows[id].parent)
        vector_push(&builder->pending, id);
    for (u32 stack = id ? known[id] : 0; builder->pending.count;) {
        id = builder->pending.items[--builder->pending.count];
        stack = known[id] = add_call(builder, stack, rows[id].frame);
    }
}

void stack_table_build(struct stack_table *table, const struct profile *profile,
                       enum stack_detail detail)
{
    *table = (struct stack_table){ .profile = profile };
    vector_resize(&table->frames, 1);
    vector_resize(&table->stacks, 1);
    vector_resize(&table->recorded_frames, 1);
    vector_resize(&table->by_stack_id, profile->tables->stacks.count);

    struct builder builder = {
        .table = table,
        .detail = detail,
        .frame_ids = map_of(struct table_frame, u32),
        .stack_ids = map_of(struct table_stack, u32),
    };
    for (size_t i = 0; i < profile->totals.count; i++)
        add_stack(&builder, profile->totals.items[i].stack);
    map_free(&builder.frame_ids);
    map_free(&builder.stack_ids);
    vector_free(&builder.pending);
}

void stack_table_free(struct stack_table *table)
{
    vector_free(&table->frames);
    vector_free(&table->stacks);
    vector_free(&table->recorded_frames);
    vector_free(&table->by_stack_id);
}

void stack_table_frames(const struct stack_table *table, u32 stack, u32_vector *out)
{
    out->count = 0;
    for (; stack; stack = table->stacks.items[stack].parent)
        vector_push(out, table->stacks.items[stack].frame);
    for (size_t i = 0; i < out->count / 2; i++) {
        u32 inner = out->items[i];
        out->items[i] = out->items[out->count - 1 - i];
        out->items[out->count - 1 - i] = inner;
    }
}

struct function_row stack_table_function(const struct stack_table *table, u32 frame)
{
    function_id function = table->frames.items[frame].function;
    return function ? table->profile->tables->functions.items[function]
                    : (struct function_row){ .kind = FUNCTION_MARK };
}

const char *stack_table_kind(const struct stack_table *table, u32 frame)
{
    return function_kind_text(table->profile->tables, stack_table_function(table, frame));
}

const char *stack_table_name(const struct stack_table *table, u32 frame)
{
    if (!table->frames.items[frame].function)
        return no_frames;
    return profile_function_title(table->profile, table->frames.items[frame].function);
}

const char *stack_table_label(const struct stack_table *table, u32 frame, struct buffer *scratch)
{
    scratch->count = 0;
    if (table->frames.items[frame].function)
        profile_frame_label(table->profile, table->recorded_frames.items[frame], scratch);
    else
        buffer_add_text(scratch, no_frames);
    return buffer_text(scratch);
}
