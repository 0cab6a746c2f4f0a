// Stops a thread for a moment. It is sent no signal, so the kernel lets it go on by itself when the
// thread that paused it ends, however that comes about.
#pragma once

#include "target/ptrace/ptrace_thread.h"

enum pause_state { PAUSE_NONE, PAUSE_ASKED, PAUSE_STOPPED };

// All zeros is no pause.
struct thread_pause {
    enum pause_state state;
    u32 tid;
    int signal;                        // One that it was about to take.
    struct thread_registers registers; // Once it has stopped.
};

// False, with errno set, if it may not be traced.
bool thread_pause_ask(struct thread_pause *pause, u32 tid);

// Brings `state` up to date, without waiting. A thread that has ended has PAUSE_NONE.
void thread_pause_poll(struct thread_pause *pause);

// A thread that has not stopped yet cannot be let go. For that, the calling thread must end.
void thread_pause_end(struct thread_pause *pause);
