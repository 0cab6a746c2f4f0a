// One look at the tasks of a process.
//
// Tasks lie close together, so they are read through a cache of pages, which are of different
// moments. A chain that comes of it is believed if its like has been seen to hold before. Any other
// is read again from the present, link by link, until two readings in a row agree.
#include <inttypes.h>

#include "base/alloc.h"
#include "base/scope.h"
#include "runtime/python/asyncio/internal.h"

enum { MAX_STEPS = 2 << 20, MAX_REREADS = 1024, REREADS_PER_TASK = 4, MAX_TRUSTED = 3 << 14 };

void asyncio_free(struct asyncio *asyncio)
{
    if (asyncio)
        map_free(&asyncio->trusted);
    free(asyncio);
}

static struct look look_of(struct python *python, const struct task_source *source,
                           struct task_list *out)
{
    if (!python->asyncio) {
        python->asyncio = alloc_new(struct asyncio);
        python->asyncio->trusted = map_of(u64, bool);
    }
    const struct python_row *row = &python->file->row;
    return (struct look){
        .python = python,
        .asyncio = python->asyncio,
        .source = source,
        .row = row,
        .cached = { row, source->cached },
        .present = { row, source->memory },
        .out = out,
        .indexes = map_of(u64, u32),
        .kinds = map_of(u64, u8),
        .walk.code_type = python->process.code_type_address,
        .steps_left = MAX_STEPS,
        .rereads_left = MAX_REREADS,
    };
}

static void look_free(struct look *look)
{
    vector_free(&look->threads);
    vector_free(&look->tasks);
    vector_free(&look->frames);
    map_free(&look->indexes);
    map_free(&look->kinds);
    map_free(&look->codes);
    map_free(&look->arounds);
}

// False if the task has ended.
static bool read_trusted_chain(struct look *look, u64 task, struct chain *chain)
{
    struct map *trusted = &look->asyncio->trusted;
    u64 last_hash = 0;
    for (int rereads = 0; rereads <= REREADS_PER_TASK; rereads++) {
        if (rereads && !look_spend(&look->rereads_left, 1))
            break;
        const struct python_heap *heap = rereads ? &look->present : &look->cached;
        u64 clock = rereads ? asyncio_read_clock(look) : look->clock;
        if (!asyncio_read_chain(look, heap, task, chain))
            return false;
        u64 hash = chain->details.hash;
        if (hash && hash == last_hash)
            map_insert(trusted, &hash, NULL);
        // A chain that holds is worth having without its zones and labels.
        bool is_last_try = rereads == REREADS_PER_TASK || !look->rereads_left;
        if (hash && (chain->state == TASK_RUNNING || map_find(trusted, &hash)) &&
            (asyncio_read_scope(look, heap, task, clock, chain) || is_last_try))
            return true;
        last_hash = rereads ? hash : 0;
        asyncio_drop_chain(look, chain);
    }
    *chain = (struct chain){ .state = TASK_UNREADABLE, .first_frame = (u32)look->frames.count };
    return true;
}

static void read_tasks(struct look *look)
{
    scoped(vector_release) u64_vector addresses = { 0 };
    asyncio_list_tasks(look, &addresses);
    u64 loop = 0;
    const struct loop_thread *thread = NULL;
    for (size_t i = 0; i < addresses.count; i++) {
        u64 address = addresses.items[i];
        struct task_fields fields;
        if (map_find(&look->indexes, &address) ||
            !asyncio_read_task(look, &look->cached, address, &fields))
            continue;
        if (fields.loop != loop) {
            loop = fields.loop;
            thread = asyncio_thread_of(look, loop);
        }
        struct chain chain;
        if (!thread || !read_trusted_chain(look, address, &chain))
            continue;
        *(u32 *)map_insert(&look->indexes, &address, NULL) = (u32)look->tasks.count;
        vector_push(&look->tasks, chain.details);
        vector_push(&look->out->list, (struct task){
                                          .address = address,
                                          .pthread_id = thread->pthread_id,
                                          .inner_tid = (u32)thread->inner_tid,
                                          .state = chain.state,
                                          .first_frame = chain.first_frame,
                                          .frame_count = chain.frame_count,
                                          .scope = chain.scope,
                                      });
    }
}

// A task's number is one more than its index, and 0 is the parent of all roots.
static void put_in_order(struct task_list *tasks)
{
    scoped(memory_free) struct {
        u32 first_child, next_sibling;
    } *family = alloc_zeroed(tasks->list.count + 1, sizeof(*family));
    struct task *list = tasks->list.items;
    for (u32 number = (u32)tasks->list.count; number; number--) {
        family[number].next_sibling = family[list[number - 1].parent].first_child;
        family[list[number - 1].parent].first_child = number;
    }
    for (u32 number = family[0].first_child; number;) {
        struct task *task = &list[number - 1];
        task->depth = task->parent ? list[task->parent - 1].depth + 1 : 0;
        vector_push(&tasks->order, number - 1);
        u32 next = family[number].first_child;
        for (; !next && number; number = list[number - 1].parent)
            next = family[number].next_sibling;
        number = next;
    }
}

void asyncio_look(struct runtime *runtime, const struct task_source *source, struct task_list *out)
{
    scoped(look_free) struct look look = look_of(python_of(runtime), source, out);
    struct asyncio *asyncio = look.asyncio;
    if (asyncio->trusted.count > MAX_TRUSTED)
        map_free(&asyncio->trusted);
    look.clock = asyncio_read_clock(&look);
    out->loop_is_running = asyncio_find_module(&look) && asyncio_find_threads(&look);
    out->problem = asyncio->problem;
    if (!out->loop_is_running)
        return;
    read_tasks(&look);
    asyncio_link_tasks(&look);
    put_in_order(out);
}

void asyncio_name(struct runtime *runtime, const struct task_source *source, u64 task,
                  struct buffer *out)
{
    scoped(look_free) struct look look = look_of(python_of(runtime), source, NULL);
    struct asyncio *asyncio = look.asyncio;
    const struct python_heap *heap = &look.cached;
    u64 name = asyncio_kind_of(&look, heap, task) == OBJECT_C_TASK
                   ? python_read_field(heap, task, (s64)asyncio->layout.task_name)
                   : python_attribute(heap, task, "_name", &asyncio->keys.name);
    // From 3.12 a task that was given no name has only a number until someone asks.
    u64 number = asyncio_read_int(&look, heap, name);
    out->count = 0;
    if (number)
        buffer_printf(out, "Task-%" PRIu64, number);
    else
        python_read_string(heap, name, out);
}
