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

static bool takes_gil(const struct gil_ops *gil, const struct tables *tables, stack_id stack)
{
    for (int depth = 0; stack && depth < WAIT_DEPTH; depth++) {
        struct stack_row row = tables->stacks.items[stack];
        struct function_row function = tables_frame_function(tables, row.frame);
        if (function.kind == FUNCTION_MANAGED)
            break;
        if (text_starts_with(tables_text(tables, function.name), gil->taker))
            return true;
        stack = row.parent;
    }
    return false;
}

void waits_check_with_stack(const struct snapshot *snapshot, struct thread_capture *capture,
                            const struct tables *tables, stack_id stack)
{
    enum lock_kind kind = capture->wait.kind;
    if ((kind == LOCK_MUTEX && !waits_in(tables, stack, "pthread_mutex_")) ||
        (kind == LOCK_RWLOCK && !waits_in(tables, stack, "pthread_rwlock_")))
        capture->wait.kind = LOCK_NONE;
    // Between two of its waits, such a thread is in no system call.
    if (kind != LOCK_GIL && capture_gil_outcome(snapshot, capture).gil != GIL_UNKNOWN &&
        takes_gil(runtime_set_with_gil(snapshot->process->runtimes)->ops->gil, tables, stack)) {
        capture->wait = (struct lock_wait){ .kind = LOCK_GIL, .owner_form = OWNER_STATE };
        capture->owner = 0;
    }
}

static struct dump_wait wait_of(const struct thread_capture *capture, const struct map *threads)
{
    const struct lock_wait *lock = &capture->wait;
    struct dump_wait wait = { lock->kind, lock->address, lock->has_timeout, NULL, 0 };
    if (lock->kind == LOCK_NONE || !capture->owner || capture->is_stale)
        return wait;
    const struct dump_thread *const *owner = map_find(threads, &capture->owner);
    if (owner && (lock->kind != LOCK_GIL || (*owner)->holds_gil))
        wait.owner = *owner;
    else if (!owner && lock->owner_form == OWNER_TID)
        wait.absent_owner = (u32)capture->owner;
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
        const struct thread_capture *capture = &snapshot->captures.items[i];
        struct dump_thread *thread = &process->threads.items[i];
        thread->holds_gil =
            capture_gil_outcome(snapshot, capture).gil == GIL_THIS_THREAD && !capture->is_stale;
        *(struct dump_thread **)map_insert(&threads, &(u64){ capture->inner_tid }, NULL) = thread;
        *(struct dump_thread **)map_insert(&threads, &capture->thread_pointer, NULL) = thread;
    }
    for (size_t i = 0; i < process->threads.count; i++) {
        struct dump_thread *thread = &process->threads.items[i];
        // A thread that gives the GIL up waits a moment for another to take it.
        if (!thread->holds_gil || snapshot->captures.items[i].wait.kind != LOCK_GIL)
            thread->wait = wait_of(&snapshot->captures.items[i], &threads);
    }
    find_deadlocks(process);
}

static void find_plain_lock(const struct plain_lock_ops *lock, struct dump_thread *thread)
{
    bool is_taking = false;
    for (size_t i = 0; i < thread->frames.count; i++) {
        const struct dump_frame *frame = &thread->frames.items[i];
        is_taking |= lock->is_taken_by(frame->name);
        if (frame->kind != FUNCTION_MANAGED)
            continue;
        if (is_taking && frame->source && lock->is_taken_at(frame->short_file, frame->source)) {
            thread->plain_lock_waiter = frame;
            thread->plain_lock = lock->title;
        }
        return;
    }
}

void waits_find_plain_locks(const struct snapshot *snapshot, struct dump_process *process)
{
    const struct runtime_set *runtimes = snapshot->process->runtimes;
    for (u32 i = 0; i < runtime_set_configs(runtimes)->count; i++) {
        const struct plain_lock_ops *lock = runtimes->items[i]->ops->plain_lock;
        for (size_t j = 0; lock && j < process->threads.count; j++) {
            struct dump_thread *thread = &process->threads.items[j];
            if (!thread->is_active && !thread->wait.kind)
                find_plain_lock(lock, thread);
        }
    }
}
