// Reads the zones and labels that the stackline package shows of a task: see
// stackline/strand_layout.h.
#include <string.h>

#include "runtime/python/asyncio/internal.h"
#include "stackline/strand_layout.h"

u64 asyncio_read_clock(const struct look *look)
{
    return python_read_field(&look->present, look->asyncio->clock_address, 0);
}

static bool read_notice(const struct python_heap *heap, u64 address, struct strand_notice *out)
{
    return address && memory_read(heap->memory, address, out, sizeof(*out)) &&
           out->magic == STRAND_MAGIC && out->zone_count <= STRAND_MAX_ZONES &&
           out->maker_count <= STRAND_MAX_ZONES && out->labels_size <= STRAND_MAX_LABEL_BYTES;
}

// Appends what the notice points at. False unless the notice still stands afterwards.
static bool add_data(struct look *look, const struct python_heap *heap, u64 address,
                     const struct strand_notice *notice, struct task_annotations *out)
{
    u64 words[2 * STRAND_MAX_ZONES + STRAND_MAX_LABEL_BYTES / sizeof(u64)];
    u32 event_count = notice->zone_count + notice->maker_count;
    size_t size = event_count * sizeof(u64) + notice->labels_size;
    struct strand_notice now;
    if (!look_spend(&look->steps_left, size / sizeof(u64)) ||
        (size && !memory_read(heap->memory, notice->data_address, words, size)) ||
        !read_notice(&look->present, address, &now) || memcmp(&now, notice, sizeof(now)) != 0)
        return false;

    struct task_list *tasks = look->out;
    *out = (struct task_annotations){
        .first_event = (u32)tasks->events.count,
        .zone_count = notice->zone_count,
        .maker_count = notice->maker_count,
        .labels_offset = (u32)tasks->labels.count,
        .labels_size = notice->labels_size,
        .has_own_labels = notice->has_scope || notice->labels_size,
    };
    vector_resize(&tasks->events, out->first_event + event_count);
    if (event_count)
        memcpy(tasks->events.items + out->first_event, words, event_count * sizeof(u64));
    buffer_add(&tasks->labels, &words[event_count], notice->labels_size);
    return true;
}

// All tasks of a loop have the same, and it does not change while that runs.
static struct task_annotations read_around(struct look *look, u64 address)
{
    if (!look->arounds.key_size)
        look->arounds = map_of(u64, struct task_annotations);
    bool added;
    struct task_annotations *scope = map_insert(&look->arounds, &address, &added);
    struct strand_notice notice;
    if (added && read_notice(&look->present, address, &notice) &&
        notice.changed_at != STRAND_CHANGING)
        add_data(look, &look->present, address, &notice, scope);
    return *scope;
}

bool asyncio_read_scope(struct look *look, const struct python_heap *heap, u64 task, u64 clock,
                        struct chain *chain)
{
    if (!look->source->wants_scopes)
        return true;
    u64 *hint = &look->asyncio->keys.strand;
    u64 strand = python_attribute(heap, task, STRAND_ATTRIBUTE, hint);
    // It may have got one since its page was read, if the program uses the package at all.
    if (!strand)
        return heap == &look->present || !look->asyncio->clock_address ||
               !python_attribute(&look->present, task, STRAND_ATTRIBUTE, hint);
    u64 address = strand + look->row->object_size;
    struct strand_notice notice;
    if (!read_notice(heap, address, &notice) || notice.task_address != task)
        return heap == &look->present; // Then it is of another release of the package.
    look->asyncio->clock_address = notice.clock_address;
    // One that runs matters only to the tasks of its groups, for which its last notice will do.
    if ((chain->state != TASK_RUNNING && notice.changed_at > clock) ||
        !add_data(look, heap, address, &notice, &chain->scope))
        return false;
    struct task_annotations around = read_around(look, notice.around_address);
    chain->scope.first_around = around.first_event;
    chain->scope.around_count = around.zone_count;
    return true;
}
