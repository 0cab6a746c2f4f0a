#include "dump/live/threads.h"

#include <errno.h>
#include <signal.h>

#include "base/scope.h"
#include "dump/live/internal.h"
#include "engine/realtime_thread.h"
#include "target/proc/libc_threads.h"
#include "target/proc/procfs.h"

enum { ROUNDS = 6, STACK_COPY_LIMIT = 32 << 20 };

// Where the stack that holds `sp` ends, or 0 for one that the program has made itself.
static u64 stack_end(const struct thread_reader *reader, const struct thread_capture *capture,
                     u64 sp)
{
    u64 end = capture->tid == reader->snapshot->process->pid && reader->main_stack_end > sp
                  ? reader->main_stack_end
                  : capture->thread_pointer;
    return end - sp < STACK_COPY_LIMIT ? end : 0;
}

// Managed code may be freed as soon as the thread goes on. What is read stays in the cache.
static void copy_code(const struct snapshot *snapshot, struct thread_capture *capture)
{
    const struct runtime_configs *configs = runtime_set_configs(snapshot->process->runtimes);
    for (struct code_cursor code = { 0 }; managed_stack_next_code(&capture->managed, &code);)
        managed_read_code(configs, &capture->memory.memory, &code, NULL);
}

// Making unwind rules takes far longer than copying a stack, so it is left for after the pause.
// A JIT's steps cannot wait. If they take too long, the rules are there for the next try.
void reader_copy_stack(const struct thread_reader *reader, struct live_thread *thread)
{
    struct thread_capture *capture = thread->capture;
    u64 sp = capture->start.registers.general[REGISTER_SP];
    u64 end = stack_end(reader, capture, sp);
    thread->is_unwound = !end || !cached_memory_load(&capture->memory, sp - RED_ZONE_SIZE, end) ||
                         runtime_set_has_jit(reader->snapshot->process->runtimes);
    if (thread->is_unwound)
        capture_walk_native(reader->snapshot, capture);
}

void reader_copy_managed(const struct thread_reader *reader, struct live_thread *thread)
{
    capture_walk_managed(reader->snapshot, thread->capture);
    capture_read_details(reader->snapshot, thread->capture);
    copy_code(reader->snapshot, thread->capture);
}

static void read_due(struct thread_reader *reader)
{
    struct live_thread *threads = reader->threads.items;
    bool may_pause = reader->snapshot->options->may_pause;
    for (size_t i = 0; i < reader->threads.count; i++) {
        if (threads[i].progress == DUE)
            reader_read_blocked(reader, &threads[i]);
    }
    reader_read_running(reader);
    for (size_t i = 0; may_pause && i < reader->threads.count; i++) {
        if (threads[i].progress == READ_BLOCKED && reader_is_worth_a_stop(reader, &threads[i]))
            threads[i].progress = DUE;
    }
    if (may_pause)
        reader_read_stopped(reader);
    for (size_t i = 0; i < reader->threads.count; i++) {
        if (threads[i].progress == DUE)
            reader_read_without_registers(reader, &threads[i]);
    }
}

static bool holds_gil(const struct thread_reader *reader, const struct live_thread *thread)
{
    return thread->progress != GONE &&
           capture_gil_outcome(reader->snapshot, thread->capture).gil == GIL_THIS_THREAD;
}

// By `memory`, which shows the same moment for all threads.
static bool has_lost_gil(const struct snapshot *snapshot, const struct thread_capture *capture,
                         struct cached_memory *memory)
{
    struct thread_capture later = { .inner_tid = capture->inner_tid,
                                    .thread_pointer = capture->thread_pointer,
                                    .start = capture->start,
                                    .memory = cached_memory_of(&memory->memory) };
    capture_walk_managed(snapshot, &later);
    bool is_lost = capture_gil_outcome(snapshot, &later).gil != GIL_THIS_THREAD;
    capture_clear(&later);
    return is_lost;
}

// Threads that hold the GIL or wait for a lock are only right together if they all stood still at
// once. True if one has not.
static bool find_stale(struct thread_reader *reader)
{
    size_t holders = 0;
    for (size_t i = 0; i < reader->threads.count; i++)
        holders += holds_gil(reader, &reader->threads.items[i]);
    scoped(cached_memory_clear) struct cached_memory now =
        cached_memory_of(reader->snapshot->memory);
    bool any = false;
    for (size_t i = 0; i < reader->threads.count; i++) {
        struct live_thread *thread = &reader->threads.items[i];
        struct thread_capture *capture = thread->capture;
        bool has_moved = thread->progress == READ_BLOCKED
                             ? (capture->wait.kind != LOCK_NONE || holds_gil(reader, thread)) &&
                                   !blocked_thread_has_stayed(capture->tid, &thread->blocked)
                             : holders > 1 && holds_gil(reader, thread) &&
                                   has_lost_gil(reader->snapshot, capture, &now);
        if (!has_moved)
            continue;
        thread->first_cpu_ns = 0;
        thread->progress = DUE;
        any = capture->is_stale = true;
    }
    return any;
}

static void *read_all(void *context)
{
    struct thread_reader *reader = context;
    realtime_thread_hurry();
    for (int round = 0; round < ROUNDS; round++) {
        read_due(reader);
        snapshot_read_owners(reader->snapshot);
        if (!find_stale(reader))
            break;
    }
    for (size_t i = 0; i < reader->threads.count; i++)
        thread_pause_end(&reader->threads.items[i].pause);
    return NULL;
}

// On a thread of its own, whose end lets go of a thread that was asked to stop and has not yet.
// Signals are held back, so that Ctrl-Z does not stop us while we hold the target.
static struct error *run_tracer(struct thread_reader *reader)
{
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); // See sigbus_guard.h.
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t tracer;
    int failure = pthread_create(&tracer, NULL, read_all, reader);
    if (!failure)
        pthread_join(tracer, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return failure ? error_from_errno("cannot start a thread") : NULL;
}

struct error *snapshot_read_threads(struct snapshot *snapshot)
{
    enum { STAT_STACK_START = 28 };
    // The entry point's own frame ends at the start of the stack.
    struct thread_reader reader = {
        .snapshot = snapshot,
        .main_stack_end = procfs_stat_field(snapshot->live_tid, STAT_STACK_START) + 1
    };
    for (size_t i = 0; i < snapshot->captures.count; i++) {
        struct thread_capture *capture = &snapshot->captures.items[i];
        capture->thread_pointer = pthread_find_id(snapshot->memory, capture->tid);
        vector_push(&reader.threads, (struct live_thread){ .capture = capture });
    }
    struct error *err = run_tracer(&reader);

    size_t kept = 0;
    for (size_t i = 0; i < reader.threads.count; i++) {
        struct live_thread *thread = &reader.threads.items[i];
        thread->capture->memory.source = NULL;
        vector_free(&thread->pages);
        if (err || thread->progress == GONE) {
            capture_clear(thread->capture);
            continue;
        }
        if (!thread->is_unwound)
            capture_walk_native(snapshot, thread->capture);
        snapshot->captures.items[kept++] = *thread->capture;
    }
    snapshot->captures.count = kept;
    vector_free(&reader.threads);
    return err;
}
