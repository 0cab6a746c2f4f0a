#include "dump/live/threads.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/scope.h"
#include "dump/live/internal.h"
#include "engine/realtime_thread.h"
#include "runtime/python/walk/code.h"
#include "target/memory/walk_port.h"
#include "target/proc/libc_threads.h"
#include "target/proc/procfs.h"

enum { ROUNDS = 6, RESTING_TRIES = 3, STACK_COPY_LIMIT = 32 << 20 };

char still_read_state(struct view *view)
{
    static const char letters[] = "RDTt";
    static const char *const names[] = { "running", "in uninterruptible sleep", "stopped",
                                         "stopped by a debugger" };
    struct procfs_status status;
    if (!procfs_status(view->tid, &status) || status.state == 'Z' || status.state == 'X')
        return 0;
    const char *letter = strchr(letters, status.state);
    view->state = letter ? names[letter - letters] : "sleeping";
    view->is_active = status.state == 'R';
    return status.state;
}

static void start_from_rest(struct view *view, const struct blocked_thread *rest)
{
    view->call = rest->call;
    view->start = blocked_thread_walk(rest);
}

static bool read_resting_once(const struct snapshot *snapshot, struct subject *subject)
{
    struct view *view = subject->view;
    if (!blocked_thread_read(view->tid, &subject->rest))
        return false;
    view_clear(view);
    still_read_state(view);
    procfs_read(view->tid, "stack", &view->kernel);
    start_from_rest(view, &subject->rest);
    view_walk_native(snapshot, view);
    view_walk_python(snapshot, view);
    view_read_details(snapshot, view);
    cached_memory_clear(&view->memory);
    return blocked_thread_has_stayed(view->tid, &subject->rest);
}

bool still_read_resting(const struct still *still, struct subject *subject)
{
    for (int i = 0; i < RESTING_TRIES; i++) {
        if (read_resting_once(still->snapshot, subject)) {
            subject->progress = READ_RESTING;
            subject->is_unwound = true;
            return true;
        }
    }
    return false;
}

// Where the stack that holds `sp` ends, or 0 for one that the program has made itself.
static u64 stack_end(const struct still *still, const struct view *view, u64 sp)
{
    u64 end = view->tid == still->snapshot->process->pid && still->main_stack_end > sp
                  ? still->main_stack_end
                  : view->thread_pointer;
    return end - sp < STACK_COPY_LIMIT ? end : 0;
}

// The code objects may be freed as soon as the thread goes on.
static void copy_code_objects(const struct snapshot *snapshot, struct view *view)
{
    struct walk_port port = { &view->memory.memory };
    for (size_t i = 0; i < view->python.frames.count; i++) {
        struct python_span spans[PYTHON_CODE_SPANS];
        const struct python_frame *frame = &view->python.frames.items[i];
        if (frame->kind == PYTHON_FRAME_CODE)
            python_code_spans(&port, python_describe(snapshot->process->python), frame->address,
                              spans);
    }
}

// Making unwind rules takes far longer than copying a stack, so it is left for after the pause.
void still_copy_stack(const struct still *still, struct subject *subject)
{
    struct view *view = subject->view;
    u64 sp = view->start.registers.general[REGISTER_SP];
    u64 end = stack_end(still, view, sp);
    subject->is_unwound = !end || !cached_memory_load(&view->memory, sp - RED_ZONE_SIZE, end);
    if (subject->is_unwound)
        view_walk_native(still->snapshot, view);
}

void still_copy_python(const struct still *still, struct subject *subject)
{
    view_walk_python(still->snapshot, subject->view);
    view_read_details(still->snapshot, subject->view);
    copy_code_objects(still->snapshot, subject->view);
}

static void read_due(struct still *still)
{
    struct subject *subjects = still->subjects.items;
    bool may_pause = still->snapshot->options->may_pause;
    for (size_t i = 0; i < still->subjects.count; i++) {
        if (subjects[i].progress == DUE)
            still_read_resting(still, &subjects[i]);
    }
    still_read_running(still);
    for (size_t i = 0; may_pause && i < still->subjects.count; i++) {
        if (subjects[i].progress == READ_RESTING && still_is_worth_a_stop(still, &subjects[i]))
            subjects[i].progress = DUE;
    }
    if (may_pause)
        still_read_stopped(still);
    for (size_t i = 0; i < still->subjects.count; i++) {
        if (subjects[i].progress == DUE)
            still_read_without_registers(still, &subjects[i]);
    }
}

static bool holds_gil(const struct subject *subject)
{
    return subject->progress != GONE && subject->view->python.outcome.gil == PYTHON_GIL_THIS_THREAD;
}

// By `memory`, which shows the same moment for all threads.
static bool has_lost_gil(const struct snapshot *snapshot, const struct view *view,
                         struct cached_memory *memory)
{
    struct view later = { .inner_tid = view->inner_tid,
                          .thread_pointer = view->thread_pointer,
                          .start = view->start,
                          .memory = cached_memory_of(&memory->memory) };
    view_walk_python(snapshot, &later);
    bool is_lost = later.python.outcome.gil != PYTHON_GIL_THIS_THREAD;
    view_clear(&later);
    return is_lost;
}

// Threads that hold the GIL or wait for a lock are only right together if they all stood still at
// once. True if one has not.
static bool find_stale(struct still *still)
{
    size_t holders = 0;
    for (size_t i = 0; i < still->subjects.count; i++)
        holders += holds_gil(&still->subjects.items[i]);
    scoped(cached_memory_clear) struct cached_memory now =
        cached_memory_of(still->snapshot->memory);
    bool any = false;
    for (size_t i = 0; i < still->subjects.count; i++) {
        struct subject *subject = &still->subjects.items[i];
        struct view *view = subject->view;
        bool has_moved =
            subject->progress == READ_RESTING
                ? (view->wait.kind != LOCK_NONE || holds_gil(subject)) &&
                      !blocked_thread_has_stayed(view->tid, &subject->rest)
                : holders > 1 && holds_gil(subject) && has_lost_gil(still->snapshot, view, &now);
        if (!has_moved)
            continue;
        subject->first_cpu_ns = 0;
        subject->progress = DUE;
        any = view->is_stale = true;
    }
    return any;
}

static void *read_all(void *context)
{
    struct still *still = context;
    realtime_thread_hurry();
    for (int round = 0; round < ROUNDS; round++) {
        read_due(still);
        snapshot_read_owners(still->snapshot);
        if (!find_stale(still))
            break;
    }
    for (size_t i = 0; i < still->subjects.count; i++)
        thread_pause_end(&still->subjects.items[i].pause);
    return NULL;
}

// On a thread of its own, whose end lets go of a thread that was asked to stop and has not yet.
// Signals are held back, so that Ctrl-Z does not stop us while we hold the target.
static struct error *run_tracer(struct still *still)
{
    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); // See shrink_guard.h.
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t tracer;
    int failure = pthread_create(&tracer, NULL, read_all, still);
    if (!failure)
        pthread_join(tracer, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return failure ? error_from_errno("cannot start a thread") : NULL;
}

struct error *still_take(struct snapshot *snapshot)
{
    enum { STAT_STACK_START = 28 };
    // The entry point's own frame ends at the start of the stack.
    struct still still = { .snapshot = snapshot,
                           .main_stack_end =
                               procfs_stat_field(snapshot->live_tid, STAT_STACK_START) + 1 };
    for (size_t i = 0; i < snapshot->views.count; i++) {
        struct view *view = &snapshot->views.items[i];
        view->thread_pointer = pthread_find_id(snapshot->memory, view->tid);
        vector_push(&still.subjects, (struct subject){ .view = view });
    }
    struct error *err = run_tracer(&still);

    size_t kept = 0;
    for (size_t i = 0; i < still.subjects.count; i++) {
        struct subject *subject = &still.subjects.items[i];
        subject->view->memory.source = NULL;
        vector_free(&subject->pages);
        if (err || subject->progress == GONE) {
            view_clear(subject->view);
            continue;
        }
        if (!subject->is_unwound)
            view_walk_native(snapshot, subject->view);
        snapshot->views.items[kept++] = *subject->view;
    }
    snapshot->views.count = kept;
    vector_free(&still.subjects);
    return err;
}
