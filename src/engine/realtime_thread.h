// A thread that does little, but must get the CPU at once when it wakes.
//
// Such a thread can read another that is running, by taking its CPU. A preempted thread stands as
// still as a stopped one, but unlike a stop or a signal, preemption interrupts no system call and
// leaves nothing to undo if we are killed. The scheduler promises nothing, though: whoever reads
// must check afterwards that the thread did not run.
#pragma once

#include <pthread.h>
#include <sched.h>

#include "base/error.h"

// The thread takes no signals but those of its own faults.
must_use struct error *realtime_thread_start(pthread_t *thread, void *(*run)(void *),
                                             void *context);

// The rest is for the thread itself. This needs no privilege.
void realtime_thread_hurry(void);

// Hurries it, and where that is permitted puts it before all ordinary threads. It never gets in the
// way of a real-time one. True if it was permitted.
bool realtime_thread_take_precedence(void);

// Moves it to that CPU for good. False if the CPU is offline, or outside our cpuset.
bool realtime_thread_pin(u32 cpu);

// Lets it run wherever the process's first thread may.
void realtime_thread_unpin(void);
