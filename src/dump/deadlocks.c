#include "dump/deadlocks.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "target/proc/libc_threads.h"

// How deep in a stack, inlined frames included, the function that waits can be.
enum { WAIT_DEPTH = 10 };

// Whether the thread sleeps in a function of that family. Where the C library has no symbols, some
// of those have no name, but then neither has anything else of it that waits in this way.
static bool waits_in(const struct tables *tables, stack_id stack, const char *family)
{
    module_id library = tables_frame_function(tables, tables->stacks.items[stack].frame).module;
    bool has_unnamed = false;
    for (int depth = 0; stack && depth < WAIT_DEPTH; depth++) {
        struct stack_row row = tables->stacks.items[stack];
        struct function_row function = tables_frame_function(tables, row.frame);
        const char *name = tables_text(tables, function.name);
        if (function.module != library)
            break;
        if (strstr(name, family))
            return true;
        if (text_equal(name, "syscall") || strstr(name, "_private"))
            return false;
        has_unnamed |= function.flags & FUNCTION_UNNAMED;
        stack = row.parent;
    }
    return has_unnamed &&
           pthread_is_library(tables_text(tables, tables->modules.items[library].path));
}

static bool takes_gil(const struct tables *tables, stack_id stack)
{
    for (int depth = 0; stack && depth < WAIT_DEPTH; depth++) {
        struct stack_row row = tables->stacks.items[stack];
        struct function_row function = tables_frame_function(tables, row.frame);
        if (function.kind == FUNCTION_MANAGED)
            break;
        if (text_starts_with(tables_text(tables, function.name), "take_gil"))
            return true;
        stack = row.parent;
    }
    return false;
}

void waits_check_with_stack(struct view *view, const struct tables *tables, stack_id stack)
{
    enum lock_kind kind = view->wait.kind;
    if ((kind == LOCK_MUTEX && !waits_in(tables, stack, "pthread_mutex_")) ||
        (kind == LOCK_RWLOCK && !waits_in(tables, stack, "pthread_rwlock_")))
        view->wait.kind = LOCK_NONE;
    // Between two of its waits, such a thread is in no system call.
    if (kind != LOCK_GIL && view->python.outcome.gil != PYTHON_GIL_UNKNOWN &&
        takes_gil(tables, stack)) {
        view->wait = (struct lock_wait){ .kind = LOCK_GIL, .owner_form = OWNER_STATE };
        view->owner = 0;
    }
}

static struct dump_wait wait_of(const struct view *view, const struct map *threads)
{
    const struct lock_wait *lock = &view->wait;
    struct dump_wait wait = { lock->kind, lock->address, lock->has_timeout, NULL, 0 };
    if (lock->kind == LOCK_NONE || !view->owner || view->is_stale)
        return wait;
    const struct dump_thread *const *owner = map_find(threads, &view->owner);
    if (owner && (lock->kind != LOCK_GIL || (*owner)->holds_gil))
        wait.owner = *owner;
    else if (!owner && lock->owner_form == OWNER_TID)
        wait.absent_owner = (u32)view->owner;
    return wait;
}

// A wait with a timeout ends by itself.
static struct dump_thread *blocker_of(struct dump_process *process,
                                      const struct dump_thread *thread)
{
    const struct dump_wait *wait = &thread->wait;
    return wait->owner && !wait->has_timeout
               ? &process->threads.items[wait->owner - process->threads.items]
               : NULL;
}

// Each thread waits for at most one other, so a path that meets itself has found a cycle.
static void find_deadlocks(struct dump_process *process)
{
    struct dump_thread *threads = process->threads.items;
    scoped(memory_free) size_t *path_of = alloc_zeroed(process->threads.count + 1, sizeof(size_t));
    for (size_t path = 1; path <= process->threads.count; path++) {
        struct dump_thread *thread = &threads[path - 1];
        for (; thread && !path_of[thread - threads]; thread = blocker_of(process, thread))
            path_of[thread - threads] = path;
        if (!thread || path_of[thread - threads] != path)
            continue;
        process->deadlock_count++;
        for (; thread && !thread->deadlock; thread = blocker_of(process, thread))
            thread->deadlock = process->deadlock_count;
    }
}

void waits_connect(const struct snapshot *snapshot, struct dump_process *process)
{
    // A pthread id is an address, and far above any tid.
    scoped(map_free) struct map threads = map_of(u64, struct dump_thread *);
    for (size_t i = 0; i < process->threads.count; i++) {
        const struct view *view = &snapshot->views.items[i];
        struct dump_thread *thread = &process->threads.items[i];
        thread->holds_gil = view->python.outcome.gil == PYTHON_GIL_THIS_THREAD && !view->is_stale;
        *(struct dump_thread **)map_insert(&threads, &(u64){ view->inner_tid }, NULL) = thread;
        *(struct dump_thread **)map_insert(&threads, &view->thread_pointer, NULL) = thread;
    }
    for (size_t i = 0; i < process->threads.count; i++) {
        struct dump_thread *thread = &process->threads.items[i];
        // A thread that gives the GIL up waits a moment for another to take it.
        if (!thread->holds_gil || snapshot->views.items[i].wait.kind != LOCK_GIL)
            thread->wait = wait_of(&snapshot->views.items[i], &threads);
    }
    find_deadlocks(process);
}
