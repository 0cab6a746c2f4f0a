// Tasks. One that runs has its blocks and labels in its thread, and keeps the labels that it
// displaced; one that does not keeps its own.
#include <stdlib.h>

#include "stackline/thread.h"

struct stackline_task {
    struct zone_thread *thread; // NULL unless it runs.
    struct stackline_task *outer;
    uint32_t base; // The thread's depth beneath its blocks.
    uint32_t depth, token_capacity;
    uint32_t labels_size, labels_capacity;
    uint64_t *tokens;
    char *labels;
};

// False without memory.
static bool reserve(void *slot, uint32_t *capacity, uint32_t wanted, size_t item_size)
{
    if (wanted <= *capacity)
        return true;
    void *items = realloc(*(void **)slot, 2 * (size_t)wanted * item_size);
    if (!items)
        return false;
    *(void **)slot = items;
    *capacity = 2 * wanted;
    return true;
}

// Returns whether the thread's have changed.
static bool swap_labels(struct zone_thread *thread, struct stackline_task *task)
{
    struct zone_labels *labels = &thread->labels;
    uint32_t size = labels->size;
    if (size == task->labels_size && (!size || memcmp(labels->text, task->labels, size) == 0))
        return false;
    if (!reserve(&task->labels, &task->labels_capacity, size, 1))
        size = 0;
    for (uint32_t i = 0; i < size || i < task->labels_size; i++) {
        char displaced = labels->text[i];
        if (i < task->labels_size)
            labels->text[i] = task->labels[i];
        task->labels[i] = displaced;
    }
    labels->size = task->labels_size;
    task->labels_size = size;
    return true;
}

// Returns whether the labels have changed.
static bool leave_innermost(struct zone_thread *thread)
{
    struct stackline_task *task = thread->task;
    uint32_t depth = thread->depth - task->base;
    bool is_saved = reserve(&task->tokens, &task->token_capacity, depth, sizeof(*task->tokens));
    task->depth = is_saved ? depth : 0;
    for (uint32_t i = 0; i < task->depth; i++)
        task->tokens[i] = thread->tokens[task->base + i];
    zone_thread_unwind(thread, task->base, is_saved ? ZONE_EDGE_SWITCH : ZONE_EDGE_OWN);
    thread->task = task->outer;
    thread->plain_from = thread->depth;
    bool has_changed = swap_labels(thread, task);
    __atomic_store_n(&task->thread, NULL, __ATOMIC_RELEASE);
    return has_changed;
}

static void enter(struct zone_thread *thread, struct stackline_task *task, bool labels_changed)
{
    struct zone_thread *none = NULL;
    bool is_free = task && __atomic_compare_exchange_n(&task->thread, &none, thread, false,
                                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
    if ((is_free && swap_labels(thread, task)) || labels_changed)
        zone_thread_send_labels(thread);
    if (!is_free)
        return;
    task->outer = thread->task;
    thread->task = task;
    // So that the end of a block beneath the task takes the slow path, which knows of tasks.
    thread->plain_from = task->base = thread->depth;
    for (uint32_t i = 0; i < task->depth; i++)
        zone_thread_push(thread, zone_token_event(task->tokens[i]), task->tokens[i]);
    task->depth = 0;
}

static bool runs_here(const struct stackline_task *task)
{
    return task && __atomic_load_n(&task->thread, __ATOMIC_RELAXED) == zone_self;
}

void zone_tasks_cut(struct zone_thread *thread, uint32_t depth)
{
    for (struct stackline_task *task = thread->task; task && task->base > depth; task = task->outer)
        task->base = depth;
}

void zone_tasks_leave_all(struct zone_thread *thread)
{
    while (thread->task)
        leave_innermost(thread);
}

struct stackline_task *stackline_task_create(void)
{
    int saved_errno = errno;
    const struct zone_labels *labels = &zone_self->labels;
    struct stackline_task *task = calloc(1, sizeof(*task));
    if (task && labels->size && reserve(&task->labels, &task->labels_capacity, labels->size, 1)) {
        memcpy(task->labels, labels->text, labels->size);
        task->labels_size = labels->size;
    }
    errno = saved_errno;
    return task;
}

void stackline_task_switch(struct stackline_task *task)
{
    ZONE_CALL(call);
    struct zone_thread *thread = call.is_inner ? NULL : zone_thread_get();
    if (thread && thread->task != task)
        enter(thread, task, thread->task && leave_innermost(thread));
}

void stackline_task_enter(struct stackline_task *task)
{
    ZONE_CALL(call);
    struct zone_thread *thread = call.is_inner ? NULL : zone_thread_get();
    if (thread)
        enter(thread, task, false);
}

void stackline_task_leave(struct stackline_task *task)
{
    ZONE_CALL(call);
    struct zone_thread *thread = call.is_inner || !runs_here(task) ? NULL : zone_thread_get();
    bool labels_changed = false;
    for (bool is_left = !thread; !is_left && thread->task;) {
        is_left = thread->task == task;
        labels_changed |= leave_innermost(thread);
    }
    if (labels_changed)
        zone_thread_send_labels(thread);
}

// Its blocks end with it. The recorder learns that only from a thread that resumes them.
static void end_blocks(struct stackline_task *task)
{
    if (task->depth)
        stackline_task_enter(task);
    if (!runs_here(task))
        return;
    ZONE_CALL(call);
    zone_thread_unwind(zone_self, task->base, ZONE_EDGE_OWN);
    zone_tasks_cut(zone_self, task->base);
}

void stackline_task_destroy(struct stackline_task *task)
{
    if (!task || (__atomic_load_n(&task->thread, __ATOMIC_ACQUIRE) && !runs_here(task)))
        return; // The thread that runs it still needs it.
    end_blocks(task);
    stackline_task_leave(task);
    if (runs_here(task))
        return;
    int saved_errno = errno;
    free(task->tokens);
    free(task->labels);
    free(task);
    errno = saved_errno;
}
