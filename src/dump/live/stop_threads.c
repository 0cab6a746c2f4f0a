// Reads the threads of a dump by stopping them, which only --pause allows.
#include <signal.h>

#include "base/clock.h"
#include "base/scope.h"
#include "dump/live/internal.h"

// A thread that is ready to run stops as soon as it gets a CPU.
#define STOP_DEADLINE_NS NS_PER_S
#define STOP_POLL_NS (2 * NS_PER_MS)

// A frame of no fixed size is found through a register that a blocked thread does not show.
bool still_is_worth_a_stop(const struct still *still, struct subject *subject)
{
    struct view *view = subject->view;
    bool lacks_registers = view->native.end == END_FRAME_SIZE_UNKNOWN ||
                           view->native.end == END_NO_UNWIND_INFO ||
                           (still->snapshot->process->python && !view->thread_pointer);
    return lacks_registers && !system_call_may_fall_short(&view->call) &&
           still_read_state(view) != 'D';
}

static void read_stopped(const struct still *still, struct subject *subject)
{
    struct view *view = subject->view;
    scoped(buffer_free) struct buffer kernel = { 0 };
    if (subject->is_unwound && subject->rest.pc == subject->pause.registers.registers.pc)
        buffer_add(&kernel, view->kernel.items, view->kernel.count);
    view_clear(view);
    view_set_registers(view, &subject->pause.registers);
    if (view->call.is_blocked && kernel.count)
        buffer_add(&view->kernel, kernel.items, kernel.count);
    if (view->call.is_blocked && view->is_active) {
        view->is_active = false;
        view->state = "sleeping";
    }

    still_copy_stack(still, subject);
    still_copy_python(still, subject);
    subject->progress = READ_STOPPED;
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
                read_stopped(still, subject);
            else if (subject->pause.state == PAUSE_ASKED)
                waiting |= !is_late || still_read_state(subject->view) != 'D';
        }
        if (waiting)
            is_late = sigtimedwait(&child, NULL, &(struct timespec){ 0, STOP_POLL_NS }) < 0;
    }
}

void still_read_stopped(struct still *still)
{
    for (size_t i = 0; i < still->subjects.count; i++) {
        struct subject *subject = &still->subjects.items[i];
        if (subject->progress != DUE || subject->pause.state != PAUSE_NONE)
            continue;
        subject->problem = thread_pause_ask(&subject->pause, subject->view->tid)
                               ? "it is running, and did not stop within a second"
                               : "it is running, and cannot be paused: is it traced already?";
    }
    wait_for_stops(still);
}
