// Reads the threads of a dump by stopping them, which only --pause allows.
#include <signal.h>

#include "arch/abi.h"
#include "base/clock.h"
#include "base/scope.h"
#include "dump/live/internal.h"
#include "target/proc/libc_threads.h"

// A thread that is ready to run stops as soon as it gets a CPU.
#define STOP_DEADLINE_NS NS_PER_S
#define STOP_POLL_NS (2 * NS_PER_MS)

// A frame of no fixed size is found through a register that a blocked thread does not show.
bool reader_is_worth_a_stop(const struct thread_reader *reader, struct live_thread *thread)
{
    struct thread_capture *capture = thread->capture;
    bool lacks_registers =
        capture->native.end == END_FRAME_SIZE_UNKNOWN || capture->native.end == END_LINK_UNKNOWN ||
        capture->native.end == END_NO_UNWIND_INFO ||
        (runtime_set_has_frames(reader->snapshot->process->runtimes) && !capture->thread_pointer);
    return lacks_registers && !system_call_may_fall_short(&capture->call) &&
           reader_read_state(capture) != 'D';
}

static void read_stopped(const struct thread_reader *reader, struct live_thread *thread)
{
    struct thread_capture *capture = thread->capture;
    scoped(buffer_free) struct buffer kernel = { 0 };
    if (thread->is_unwound &&
        thread->blocked.pc - thread->pause.registers.registers.pc <= CALL_SIZE_MIN)
        buffer_add(&kernel, capture->kernel.items, capture->kernel.count);
    capture_clear(capture);
    const struct thread_registers *registers = &thread->pause.registers;
    capture_set_registers(capture, registers,
                          pthread_id_at(reader->snapshot->memory, registers->thread_register));
    if (capture->call.is_blocked && kernel.count)
        buffer_add(&capture->kernel, kernel.items, kernel.count);
    if (capture->call.is_blocked && capture->is_active) {
        capture->is_active = false;
        capture->state = "sleeping";
    }

    reader_copy_stack(reader, thread);
    reader_copy_managed(reader, thread);
    thread->progress = READ_STOPPED;
}

static void wait_for_stops(struct thread_reader *reader)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    u64 deadline_ns = clock_now_ns() + STOP_DEADLINE_NS;
    for (bool waiting = true, is_late = false; waiting && clock_now_ns() < deadline_ns;) {
        waiting = false;
        for (size_t i = 0; i < reader->threads.count; i++) {
            struct live_thread *thread = &reader->threads.items[i];
            if (thread->progress != DUE)
                continue;
            thread_pause_poll(&thread->pause);
            if (thread->pause.state == PAUSE_STOPPED)
                read_stopped(reader, thread);
            else if (thread->pause.state == PAUSE_ASKED)
                waiting |= !is_late || reader_read_state(thread->capture) != 'D';
        }
        if (waiting)
            is_late = sigtimedwait(&child, NULL, &(struct timespec){ 0, STOP_POLL_NS }) < 0;
    }
}

void reader_read_stopped(struct thread_reader *reader)
{
    for (size_t i = 0; i < reader->threads.count; i++) {
        struct live_thread *thread = &reader->threads.items[i];
        if (thread->progress != DUE || thread->pause.state != PAUSE_NONE)
            continue;
        thread->problem = thread_pause_ask(&thread->pause, thread->capture->tid)
                              ? "it is running, and did not stop within a second"
                              : "it is running, and cannot be paused: is it traced already?";
    }
    wait_for_stops(reader);
}
