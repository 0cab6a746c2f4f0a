// Shared by the files that read a live process's threads: still.c those that are blocked, and
// leads; still_running.c those that run; still_stops.c the rest, under --pause.
#pragma once

#include "dump/live/thread_clock.h"
#include "dump/snapshot.h"
#include "target/proc/blocked_thread.h"
#include "target/ptrace/thread_pause.h"

enum progress { DUE, READ_RESTING, READ_PREEMPTED, READ_STOPPED, READ_WITHOUT_REGISTERS, GONE };

struct subject {
    struct view *view;
    enum progress progress;
    struct blocked_thread rest;
    bool is_unwound;

    struct thread_clock clock;
    u32 tries;
    u64 first_cpu_ns;    // At the first of them.
    u64_vector pages;    // That earlier tries have needed.
    const char *problem; // Why it is tried no more, if so.

    struct thread_pause pause;
};

struct still {
    struct snapshot *snapshot;
    u64 main_stack_end;
    vector(struct subject) subjects;
};

// still.c
// Returns the kernel's letter for it, or 0 if the thread has ended.
char still_read_state(struct view *view);
bool still_read_resting(const struct still *still, struct subject *subject);
// Copies the stack of a thread that stands still, whose registers are in its view.
void still_copy_stack(const struct still *still, struct subject *subject);
// Walks its Python frames, and copies all that is needed once it has gone on.
void still_copy_python(const struct still *still, struct subject *subject);

// still_running.c. The first leaves DUE, with a problem, those whose registers it could not get.
void still_read_running(struct still *still);
void still_read_without_registers(struct still *still, struct subject *subject);

// still_stops.c
bool still_is_worth_a_stop(const struct still *still, struct subject *subject);
// Stops all that are DUE, at once. They stay so until thread_pause_end.
void still_read_stopped(struct still *still);
