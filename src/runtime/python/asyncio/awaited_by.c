// Finds which task waits for which. Only 3.14 and later keep track of that, so this reads what each
// way of waiting holds on to, which is the same in all versions.
#include "base/scope.h"
#include "base/text.h"
#include "runtime/python/asyncio/internal.h"
#include "runtime/python/asyncio/roles.h"

enum { MAX_ANCESTORS = 256, MAX_NESTED_FUTURES = 16, MAX_SEARCHED_SLOTS = 256 };

// A C future begins with its loop, its first callback, that one's context, and its other callbacks.
enum { FUTURE_FIRST_CALLBACK = 8, FUTURE_OTHER_CALLBACKS = 24 };

static u64 tuple_item(const struct python_heap *heap, u64 tuple, u64 index)
{
    return python_read_field(heap, tuple, (s64)(heap->row->inside.tuple_items + 8 * index));
}

static u64 first_callback(struct look *look, const struct python_heap *heap, u64 future)
{
    enum object_kind kind = asyncio_kind_of(look, heap, future);
    if (kind == OBJECT_C_TASK || kind == OBJECT_C_FUTURE)
        return python_read_field(heap, future, look->row->object_size + FUTURE_FIRST_CALLBACK);
    u64 list = python_attribute(heap, future, "_callbacks", &look->asyncio->keys.callbacks);
    if (!python_read_field(heap, list, look->row->layout.object_length))
        return 0;
    u64 items = python_read_field(heap, list, look->row->inside.list_items);
    return tuple_item(heap, python_read_field(heap, items, 0), 0);
}

// The future that shield() returns has a callback of its making, whose last free variable is the
// future behind the shield.
static u64 shielded_by(struct look *look, const struct python_heap *heap, u64 future)
{
    const struct python_row *row = look->row;
    u64 callback = first_callback(look, heap, future);
    scoped(buffer_free) struct buffer name = { 0 };
    if (asyncio_kind_of(look, heap, callback) != OBJECT_FUNCTION ||
        !python_read_string(heap, python_read_field(heap, callback, row->awaits.function_name),
                            &name) ||
        !text_equal(buffer_text(&name), "shield.<locals>._outer_done_callback"))
        return 0;
    u64 cells = python_read_field(heap, callback, row->awaits.function_closure);
    u64 count = python_read_field(heap, cells, row->layout.object_length);
    return python_read_field(heap, tuple_item(heap, cells, count - 1), row->object_size);
}

// Adds to `futures` those that `future` stands for.
static void add_inner_futures(struct look *look, const struct python_heap *heap, u64 future,
                              u64_vector *futures)
{
    enum object_kind kind = asyncio_kind_of(look, heap, future);
    s64 others = look->row->object_size + FUTURE_OTHER_CALLBACKS;
    if (kind == OBJECT_GATHERING)
        asyncio_add_items(
            look, heap, python_attribute(heap, future, "_children", &look->asyncio->keys.children),
            futures);
    else if (kind == OBJECT_PYTHON_FUTURE ||
             (kind == OBJECT_C_FUTURE && python_read_field(heap, future, others)))
        vector_push(futures, shielded_by(look, heap, future));
}

static void add_argument(struct look *look, const struct python_heap *heap,
                         const struct frame_details *frame, u64_vector *futures)
{
    if (frame->role < ASYNCIO_AWAITS_ONE)
        return;
    u64 argument = python_read_field(heap, frame->slots, 0) & ~3ULL;
    if (frame->role == ASYNCIO_AWAITS_GROUP)
        argument = python_attribute(heap, argument, "_tasks", &look->asyncio->keys.tasks);
    if (frame->role == ASYNCIO_AWAITS_ONE)
        vector_push(futures, argument);
    else
        asyncio_add_items(look, heap, argument, futures);
}

// Replaces the contents of `out` with the indexes of the tasks that one task waits for.
static void find_awaited(struct look *look, const struct python_heap *heap, u32 index,
                         u32_vector *out)
{
    const struct task *task = &look->out->list.items[index];
    scoped(vector_release) u64_vector futures = { 0 };
    vector_push(&futures, look->tasks.items[index].waiter);
    // A future that is written in Python adds a frame of its own.
    for (u32 i = task->frame_count < 2 ? 0 : task->frame_count - 2; i < task->frame_count; i++)
        add_argument(look, heap, &look->frames.items[task->first_frame + i], &futures);

    // Futures that hold each other would otherwise take the steps that the other tasks need.
    scoped(map_free) struct map opened = map_of(u64, bool);
    out->count = 0;
    for (size_t i = 0, level = 0; level < MAX_NESTED_FUTURES; level++) {
        for (size_t end = futures.count; i < end && look_spend(&look->steps_left, 1); i++) {
            const u32 *found = map_find(&look->indexes, &futures.items[i]);
            bool is_new = true;
            if (found)
                vector_push(out, *found);
            else if (level)
                map_insert(&opened, &futures.items[i], &is_new);
            if (!found && is_new)
                add_inner_futures(look, heap, futures.items[i], &futures);
        }
    }
}

struct relation {
    u32 parent, child; // Indexes.
    u32 parent_frames;
    bool parent_is_busy;
};

static bool frame_holds(const struct python_heap *heap, const struct frame_details *frame,
                        u64 object)
{
    u64 slots[MAX_SEARCHED_SLOTS];
    size_t count = min_u64(frame->slot_count, MAX_SEARCHED_SLOTS);
    if (!memory_read(heap->memory, frame->slots, slots, 8 * count))
        return false;
    for (size_t i = 0; i < count; i++)
        if ((slots[i] & ~3ULL) == object)
            return true;
    return false;
}

// A group's task has a method of the group as its callback. It hangs from the frame that has the
// group, and not from whatever that frame awaits meanwhile.
static bool find_group(struct look *look, const struct python_heap *heap, u32 child,
                       struct relation *out)
{
    u64 method = first_callback(look, heap, look->out->list.items[child].address);
    if (asyncio_kind_of(look, heap, method) != OBJECT_METHOD)
        return false;
    u64 group = python_read_field(heap, method, look->row->awaits.method_self);
    if (asyncio_kind_of(look, heap, group) != OBJECT_GROUP)
        return false;
    u64 owner = python_attribute(heap, group, "_parent_task", &look->asyncio->keys.parent_task);
    const u32 *index = map_find(&look->indexes, &owner);
    const struct task *parent = index ? &look->out->list.items[*index] : NULL;
    for (u32 i = 0; parent && i < parent->frame_count && look_spend(&look->steps_left, 1); i++) {
        if (frame_holds(heap, &look->frames.items[parent->first_frame + i], group)) {
            *out = (struct relation){ *index, child, i + 1, true };
            return true;
        }
    }
    return false;
}

static u64 first_code(const struct look *look, u32 first_frame, u32 frame_count)
{
    return frame_count ? look->out->frames.items[first_frame].cookie : 0;
}

// Whether a task now has the chain that it had, or else just the same coroutine function.
static bool is_unchanged(struct look *look, u32 index, bool whole_chain)
{
    const struct task *task = &look->out->list.items[index];
    const struct task_details *details = &look->tasks.items[index];
    struct chain now;
    if (!asyncio_read_chain(look, &look->present, task->address, &now))
        return false;
    bool same = whole_chain
                    ? now.details.hash == details->hash && now.details.waiter == details->waiter
                    : first_code(look, now.first_frame, now.frame_count) ==
                          first_code(look, task->first_frame, task->frame_count);
    asyncio_drop_chain(look, &now);
    return same;
}

static bool holds_now(struct look *look, const struct relation *relation)
{
    if (!is_unchanged(look, relation->parent, true) || !is_unchanged(look, relation->child, false))
        return false;
    struct relation now;
    if (relation->parent_is_busy)
        return find_group(look, &look->present, relation->child, &now) &&
               now.parent == relation->parent && now.parent_frames == relation->parent_frames;
    scoped(vector_release) u32_vector children = { 0 };
    find_awaited(look, &look->present, relation->parent, &children);
    for (size_t i = 0; i < children.count; i++)
        if (children.items[i] == relation->child)
            return true;
    return false;
}

static bool is_trusted(struct look *look, const struct relation *relation)
{
    const struct task *child = &look->out->list.items[relation->child];
    u64 hash = hash_word(look->tasks.items[relation->parent].hash,
                         2 * relation->parent_frames + relation->parent_is_busy);
    hash = hash_word(hash, first_code(look, child->first_frame, child->frame_count));
    if (map_find(&look->asyncio->trusted, &hash))
        return true;
    for (int round = 0; round < 2; round++)
        if (!look_spend(&look->rereads_left, 1) || !holds_now(look, relation))
            return false;
    if (!is_unchanged(look, relation->parent, true))
        return false;
    map_insert(&look->asyncio->trusted, &hash, NULL);
    return true;
}

// Tasks can await each other in a circle, which is left open at the link that would close it.
static bool would_close_circle(const struct task *tasks, const struct relation *relation)
{
    u32 ancestor = relation->parent + 1;
    for (int i = 0; ancestor && ancestor != relation->child + 1 && i < MAX_ANCESTORS; i++)
        ancestor = tasks[ancestor - 1].parent;
    return ancestor != 0;
}

static void adopt(struct look *look, struct relation relation)
{
    struct task *tasks = look->out->list.items;
    struct task *child = &tasks[relation.child], *parent = &tasks[relation.parent];
    if (child->parent || child->state == TASK_UNREADABLE ||
        child->pthread_id != parent->pthread_id || would_close_circle(tasks, &relation) ||
        !is_trusted(look, &relation))
        return;
    child->parent = relation.parent + 1;
    child->parent_frames = relation.parent_frames;
    child->parent_is_busy = relation.parent_is_busy;
    parent->awaits_child |= !relation.parent_is_busy;
}

void asyncio_link_tasks(struct look *look)
{
    const struct task *tasks = look->out->list.items;
    scoped(vector_release) u32_vector children = { 0 };
    for (u32 index = 0; index < look->out->list.count; index++) {
        if (tasks[index].state != TASK_SUSPENDED || !tasks[index].frame_count)
            continue;
        find_awaited(look, &look->cached, index, &children);
        for (size_t i = 0; i < children.count; i++)
            adopt(look,
                  (struct relation){ index, children.items[i], tasks[index].frame_count, false });
    }
    for (u32 index = 0; index < look->out->list.count; index++) {
        struct relation relation;
        if (!tasks[index].parent && find_group(look, &look->cached, index, &relation))
            adopt(look, relation);
    }
}
