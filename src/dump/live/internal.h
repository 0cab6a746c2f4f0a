// Shared by the files that read a live process's threads: threads.c leads; blocked_threads.c reads
// those that are blocked, running_threads.c those that run, and stop_threads.c the rest, under
// --pause.
#pragma once

#include "dump/live/thread_clock.h"
#include "dump/snapshot.h"
#include "target/proc/blocked_thread.h"
#include "target/ptrace/thread_pause.h"

enum progress { DUE, READ_BLOCKED, READ_PREEMPTED, READ_STOPPED, READ_WITHOUT_REGISTERS, GONE };

struct live_thread {
    struct thread_capture *capture;
    enum progress progress;
    struct blocked_thread blocked;
    bool is_unwound;

    struct thread_clock clock;
    u32 tries;
    u64 first_cpu_ns;    // At the first of them.
    u64_vector pages;    // That earlier tries have needed.
    const char *problem; // Why it is tried no more, if so.

    struct thread_pause pause;
};

struct thread_reader {
    struct snapshot *snapshot;
    u64 main_stack_end;
    vector(struct live_thread) threads;
};

// blocked_threads.c
// Returns the kernel's letter for it, or 0 if the thread has ended.
char reader_read_state(struct thread_capture *capture);
bool reader_read_blocked(const struct thread_reader *reader, struct live_thread *thread);

// threads.c
// Copies the stack of a thread that stands still, whose registers are in its capture.
void reader_copy_stack(const struct thread_reader *reader, struct live_thread *thread);
// Walks its managed frames, and copies all that is needed once it has gone on.
void reader_copy_managed(const struct thread_reader *reader, struct live_thread *thread);

// running_threads.c. The first leaves DUE, with a problem, those whose registers it could not get.
void reader_read_running(struct thread_reader *reader);
void reader_read_without_registers(struct thread_reader *reader, struct live_thread *thread);

// stop_threads.c
bool reader_is_worth_a_stop(const struct thread_reader *reader, struct live_thread *thread);
// Stops all that are DUE, at once. They stay so until thread_pause_end.
void reader_read_stopped(struct thread_reader *reader);
