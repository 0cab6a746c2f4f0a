// What ends a recording: the target's exit, or a signal to us.
#pragma once

#include <signal.h>

#include "record/launch.h"

struct watch {
    int signal_fd;
    sigset_t signals;
    u32 pid;               // 0 unless the target is one process.
    int process_fd;        // -1 then too, and before Linux 5.3: watch_check must be called often.
    struct launch *launch; // NULL unless the target is a command.
    u32 signal_count;
    bool target_ended;
    int command_status;
};

// From here on INT, TERM and HUP do not end us. `pid` is 0 for no single process. Close it after a
// failure too.
must_use struct error *watch_open(struct watch *watch, u32 pid, struct launch *launch);
void watch_close(struct watch *watch);

// Has Ctrl-Z stop us shortly after the target, which may need us to pass the signal on.
void watch_defer_suspension(struct watch *watch);

// That stop itself, for a thread that has taken a blocked SIGTSTP. It returns once we are
// continued.
void watch_suspend_soon(void);

// Takes note of what has happened, and passes signals on to a command.
void watch_check(struct watch *watch);

// A command gets the first signal, and its answer to that is still recorded.
bool watch_says_stop(const struct watch *watch);

// Waits until the command has ended, and returns false if `timeout_ns` passes first.
bool watch_await_command(struct watch *watch, u64 timeout_ns);
