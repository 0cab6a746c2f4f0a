#include "collect/task_scopes.h"

#include "base/cursor.h"
#include "collect/stack/sample_labels.h"
#include "stackline/strand_layout.h"

struct task_scope {
    scope_id outer_zones, zones; // Without its own, and with them.
    u32 labels_from;             // The index of the task whose labels it has.
};

static zone_event_id write_event(const struct task_scopes *scopes, u64 address)
{
    struct strand_event event;
    u8 texts[STRAND_MAX_EVENT_BYTES];
    struct writer *writer = scopes->writer;
    if (!memory_read(scopes->memory, address, &event, sizeof(event)) ||
        event.texts_size > sizeof(texts) ||
        !memory_read(scopes->memory, address + sizeof(event), texts, event.texts_size))
        return writer_zone_event(
            writer, (struct zone_event_row){ .name = writer_string(writer, "[lost symbol]") });
    struct cursor in = cursor_over((struct bytes){ texts, event.texts_size });
    struct zone_event_row row = { .line = event.line, .color = event.color & 0xffffff };
    row.subsystem = writer_string(writer, cursor_text(&in));
    row.name = writer_string(writer, cursor_text(&in));
    row.function = writer_string(writer, cursor_text(&in));
    row.file = writer_string(writer, cursor_text(&in));
    return writer_zone_event(writer, row);
}

static scope_id add_zones(struct task_scopes *scopes, scope_id scope, u32 first, u32 count)
{
    for (u32 i = first; i < first + count; i++) {
        u64 address = scopes->tasks->events.items[i];
        zone_event_id *event = map_insert(&scopes->events, &address, NULL);
        if (!*event)
            *event = write_event(scopes, address);
        scope = writer_scope(scopes->writer, (struct scope_row){ scope, .event = *event });
    }
    return scope;
}

static scope_id add_labels(const struct task_scopes *scopes, scope_id scope,
                           const struct task_annotations *own)
{
    struct cursor all = cursor_at(buffer_bytes(&scopes->tasks->labels), own->labels_offset);
    for (struct cursor in = cursor_over(cursor_bytes(&all, own->labels_size)); cursor_left(&in);) {
        struct scope_row row = { .parent = scope };
        row.label_name = writer_string(scopes->writer, cursor_text(&in));
        row.label_value = writer_string(scopes->writer, cursor_text(&in));
        if (row.label_name && row.label_value)
            scope = writer_scope(scopes->writer, row);
    }
    return scope;
}

// The zones of a parent that is still in the body of a TaskGroup may have nothing to do with the
// child. Those count that it had when it made the child, and has still.
static u32 count_lasting_zones(const struct task_list *tasks, const struct task_annotations *parent,
                               const struct task_annotations *child)
{
    u32 count = 0, made_in = child->first_event + child->zone_count;
    while (count < parent->zone_count && count < child->maker_count &&
           tasks->events.items[parent->first_event + count] == tasks->events.items[made_in + count])
        count++;
    return count;
}

static scope_id outer_zones_of(struct task_scopes *scopes, const struct task *task)
{
    if (!task->parent)
        return add_zones(scopes, 0, task->scope.first_around, task->scope.around_count);
    const struct task_scope *built = &scopes->by_task.items[task->parent - 1];
    const struct task_annotations *parent = &scopes->tasks->list.items[task->parent - 1].scope;
    if (!task->parent_is_busy)
        return built->zones;
    return add_zones(scopes, built->outer_zones, parent->first_event,
                     count_lasting_zones(scopes->tasks, parent, &task->scope));
}

scope_id task_scopes_build(struct task_scopes *scopes, u32 index)
{
    const struct task_list *tasks = scopes->tasks;
    const struct task_annotations *own = &tasks->list.items[index].scope;
    if (own->piece_count)
        return sample_labels_write_pieces(
            scopes->writer, tasks->label_pieces.items + own->first_piece, own->piece_count);
    if (!tasks->events.count && !tasks->labels.count)
        return 0;
    if (!scopes->events.key_size) {
        scopes->events = map_of(u64, zone_event_id);
        vector_resize(&scopes->by_task, tasks->list.count);
    }
    const struct task *task = &tasks->list.items[index];
    struct task_scope *built = &scopes->by_task.items[index];
    built->outer_zones = outer_zones_of(scopes, task);
    built->zones =
        add_zones(scopes, built->outer_zones, task->scope.first_event, task->scope.zone_count);
    bool inherits = task->parent && !task->parent_is_busy && !task->scope.has_own_labels;
    built->labels_from = inherits ? scopes->by_task.items[task->parent - 1].labels_from : index;
    return add_labels(scopes, built->zones, &tasks->list.items[built->labels_from].scope);
}

void task_scopes_free(struct task_scopes *scopes)
{
    map_free(&scopes->events);
    vector_free(&scopes->by_task);
}
