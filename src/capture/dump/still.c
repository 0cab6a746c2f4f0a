#include "capture/dump/still.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/scope.h"
#include "runtime/pthread.h"
#include "target/procfs.h"
#include "target/resting_thread.h"
#include "target/thread_pause.h"
#include "target/walk_port.h"
#include "walk/python_code.h"

enum { ROUNDS = 3, RESTING_TRIES = 3, RUNNING_TRIES = 200, STACK_COPY_LIMIT = 32 << 20 };

// A thread that is ready to run stops as soon as it gets a CPU.
#define STOP_DEADLINE_NS NS_PER_S
#define STOP_POLL_NS (2 * NS_PER_MS)

enum progress { DUE, READ_RESTING, READ_PAUSED, READ_RUNNING, GONE };

struct subject {
    struct view *view;
    enum progress progress;
    struct resting_thread rest;
    struct thread_pause pause;
    bool is_unwound;
};

struct still {
    struct snapshot *snapshot;
    u64 main_stack_end;
    vector(struct subject) subjects;
};

// Returns the kernel's letter for it, or 0 if the thread has ended.
static char read_state(struct view *view)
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

static void start_from_rest(struct view *view, const struct resting_thread *rest)
{
    view->call = rest->call;
    view->start = resting_thread_walk(rest);
}

static bool read_resting_once(const struct snapshot *snapshot, struct subject *subject)
{
    struct view *view = subject->view;
    if (!resting_thread_read(view->tid, &subject->rest))
        return false;
    view_clear(view);
    read_state(view);
    procfs_read(view->tid, "stack", &view->kernel);
    start_from_rest(view, &subject->rest);
    view_walk_native(snapshot, view);
    view_walk_python(snapshot, view);
    view_read_details(snapshot, view);
    cached_memory_clear(&view->memory);
    return resting_thread_has_stayed(view->tid, &subject->rest);
}

static bool read_resting(const struct snapshot *snapshot, struct subject *subject)
{
    for (int i = 0; i < RESTING_TRIES; i++) {
        if (read_resting_once(snapshot, subject)) {
            subject->progress = READ_RESTING;
            subject->is_unwound = true;
            return true;
        }
    }
    return false;
}

// Code that finds its frames through rbp needs a register that only a pause shows.
static bool is_worth_a_pause(const struct snapshot *snapshot, struct view *view)
{
    bool lacks_registers = view->native.end == END_NO_UNWIND_INFO ||
                           (snapshot->process->python && !view->thread_pointer);
    return lacks_registers && !system_call_may_fall_short(&view->call) && read_state(view) != 'D';
}

static bool same_frames(const struct python_stack *stack, const struct python_frame *earlier,
                        size_t earlier_count)
{
    const struct python_frame *frames = stack->frames.items;
    if (stack->outcome.end == PYTHON_END_UNREADABLE || stack->frames.count != earlier_count)
        return false;
    // The innermost frame may have got further.
    return !earlier_count ||
           (frames->address == earlier->address &&
            !memcmp(frames + 1, earlier + 1, (earlier_count - 1) * sizeof(*frames)));
}

// Its native stack is out of reach. Its Python frames count once two walks in a row agree.
static void read_running(const struct snapshot *snapshot, struct subject *subject, const char *why)
{
    struct view *view = subject->view;
    subject->progress = read_state(view) ? READ_RUNNING : GONE;
    subject->is_unwound = true;
    view_clear(view);
    view_walk_python(snapshot, view);
    bool agree = false;
    for (int i = 0; i < RUNNING_TRIES && !agree; i++) {
        size_t count = view->python.frames.count;
        scoped(memory_free) struct python_frame *earlier = take(view->python.frames.items);
        vector_free(&view->python.frames);
        cached_memory_clear(&view->memory);
        view_walk_python(snapshot, view);
        agree = same_frames(&view->python, earlier, count);
    }
    if (agree)
        view_read_details(snapshot, view);
    else
        view_clear(view);
    view->problem = why;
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
static void read_paused(const struct still *still, struct subject *subject)
{
    struct view *view = subject->view;
    scoped(buffer_free) struct buffer kernel = { 0 };
    if (subject->progress == DUE && subject->is_unwound &&
        subject->rest.pc == subject->pause.registers.registers.pc)
        buffer_add(&kernel, view->kernel.items, view->kernel.count);
    view_clear(view);
    view_set_registers(view, &subject->pause.registers);
    if (view->call.is_blocked && kernel.count)
        buffer_add(&view->kernel, kernel.items, kernel.count);
    if (view->call.is_blocked && view->is_active) {
        view->is_active = false;
        view->state = "sleeping";
    }

    u64 sp = view->start.registers.general[REGISTER_SP];
    u64 end = stack_end(still, view, sp);
    subject->is_unwound = !end || !cached_memory_load(&view->memory, sp - RED_ZONE_SIZE, end);
    if (subject->is_unwound)
        view_walk_native(still->snapshot, view);
    view_walk_python(still->snapshot, view);
    view_read_details(still->snapshot, view);
    copy_code_objects(still->snapshot, view);
    subject->progress = READ_PAUSED;
}

static void read_without_pause(const struct snapshot *snapshot, struct subject *subject,
                               const char *why)
{
    if (!read_resting(snapshot, subject))
        read_running(snapshot, subject, why);
}

// Leaves DUE those that need a pause.
static void read_unless_pause_is_needed(const struct snapshot *snapshot, struct subject *subject)
{
    struct view *view = subject->view;
    // One that keeps waking, as a thread does that waits for the GIL, is better held.
    bool is_restless = view->is_stale && system_call_ignores_stops(&view->call);
    if (snapshot->options->never_pause)
        read_without_pause(snapshot, subject, "it is running, and --nonblocking forbids a pause");
    else if (!is_restless && read_resting(snapshot, subject) && is_worth_a_pause(snapshot, view))
        subject->progress = DUE;
    if (subject->progress == DUE && !read_state(view))
        subject->progress = GONE;
}

static void wait_for_stops(struct still *still)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    u64 deadline_ns = clock_now_ns() + STOP_DEADLINE_NS;
    for (bool waiting = true, is_late = false; waiting && clock_now_ns() < deadline_ns;) {
        waiting = false;
        for (size_t i = 0; i < still->subjects.count; i++) {
            struct subject *subject = &still->subjects.items[i];
            if (subject->progress != DUE)
                continue;
            thread_pause_poll(&subject->pause);
            if (subject->pause.state == PAUSE_STOPPED)
                read_paused(still, subject);
            else if (subject->pause.state == PAUSE_ASKED)
                waiting |= !is_late || read_state(subject->view) != 'D';
        }
        if (waiting)
            is_late = sigtimedwait(&child, NULL, &(struct timespec){ 0, STOP_POLL_NS }) < 0;
    }
}

static void read_due(struct still *still)
{
    const struct snapshot *snapshot = still->snapshot;
    struct subject *subjects = still->subjects.items;
    for (size_t i = 0; i < still->subjects.count; i++) {
        if (subjects[i].progress == DUE)
            read_unless_pause_is_needed(snapshot, &subjects[i]);
    }
    for (size_t i = 0; i < still->subjects.count; i++) {
        if (subjects[i].progress == DUE && subjects[i].pause.state == PAUSE_NONE)
            thread_pause_ask(&subjects[i].pause, subjects[i].view->tid);
    }
    wait_for_stops(still);
    for (size_t i = 0; i < still->subjects.count; i++) {
        if (subjects[i].progress == DUE)
            read_without_pause(snapshot, &subjects[i],
                               subjects[i].pause.state == PAUSE_ASKED
                                   ? "it is running, and did not stop within a second"
                                   : "it is running, and cannot be paused: is it traced already?");
    }
}

// Threads that hold the GIL or wait for a lock are only right together if they all stood still at
// once. True if one has not.
static bool find_stale(struct still *still)
{
    bool any = false;
    for (size_t i = 0; i < still->subjects.count; i++) {
        struct subject *subject = &still->subjects.items[i];
        struct view *view = subject->view;
        bool matters =
            view->wait.kind != LOCK_NONE || view->python.outcome.gil == PYTHON_GIL_THIS_THREAD;
        if (subject->progress != READ_RESTING || !matters ||
            resting_thread_has_stayed(view->tid, &subject->rest))
            continue;
        subject->progress = DUE;
        any = view->is_stale = true;
    }
    return any;
}

static void *trace(void *context)
{
    struct still *still = context;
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
    int failure = pthread_create(&tracer, NULL, trace, still);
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
