// Where tasks are registered: in a weak set, and from 3.14 those in C in circular lists instead.
#include "base/scope.h"
#include "runtime/python/asyncio/internal.h"

enum { MAX_REPAIRS = 2048 };

struct node {
    u64 next, previous;
};

static bool read_after(const struct python_heap *heap, u64 address, u64 previous, struct node *out)
{
    return memory_read(heap->memory, address, out, sizeof(*out)) && out->previous == previous;
}

// Goes back along `path` to a node that is still where it was, and reads that again.
static bool repair(struct look *look, u64_vector *path, struct node *node, u64 *repairs_left)
{
    for (; look_spend(repairs_left, 1); path->count--) {
        if (path->count == 1)
            return memory_read(look->present.memory, path->items[0], node, sizeof(*node));
        if (read_after(&look->present, vector_last(path), path->items[path->count - 2], node))
            return true;
    }
    return false;
}

// Tasks leave the list while we follow it, and their memory goes to new ones at its end. A node
// must point back at the one before it, or all that lie between would be missed.
static void add_list(struct look *look, u64 head, u64_vector *out, u64 *repairs_left)
{
    scoped(vector_release) u64_vector path = { 0 };
    vector_push(&path, head);
    struct node node;
    if (!memory_read(look->cached.memory, head, &node, sizeof(node)) || !node.next)
        return;
    while (node.next != head && out->count + path.count <= ASYNCIO_MAX_TASKS + 1) {
        u64 address = node.next, previous = vector_last(&path);
        if (read_after(&look->cached, address, previous, &node) ||
            read_after(&look->present, address, previous, &node)) {
            vector_push(&path, address);
        } else if (!repair(look, &path, &node, repairs_left)) {
            look->out->problem = "its list of asyncio tasks was broken, so some are missing";
            break;
        }
    }
    for (size_t i = 1; i < path.count; i++)
        vector_push(out, path.items[i] - look->asyncio->layout.task_node);
}

void asyncio_list_tasks(struct look *look, u64_vector *out)
{
    const struct asyncio *asyncio = look->asyncio;
    asyncio_add_items(look, &look->present, asyncio->weak_set, out);
    for (size_t i = 0; i < min_u64(out->count, ASYNCIO_MAX_TASKS); i++)
        out->items[i] = python_read_field(&look->cached, out->items[i], look->row->object_size);

    const struct asyncio_layout *layout = &asyncio->layout;
    if (layout->task_node) {
        u64 repairs_left = MAX_REPAIRS;
        for (size_t i = 0; i < look->threads.count; i++)
            add_list(look, look->threads.items[i].state + layout->state_tasks, out, &repairs_left);
        add_list(look, asyncio->interpreter + layout->interpreter_tasks, out, &repairs_left);
    }
    if (out->count > ASYNCIO_MAX_TASKS) {
        out->count = ASYNCIO_MAX_TASKS;
        look->out->problem = "it has over 65,536 asyncio tasks, and the others are left out";
    }
}
