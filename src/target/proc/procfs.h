// What /proc says about live processes. Any of them can be gone at any moment, so these functions
// give nothing rather than an error. An `id` may be any thread's: a main thread that has exited
// shows no memory.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "target/proc/mapping_event.h"

struct procfs_status {
    u32 pid, ppid;
    u32 inner_pid, inner_tid;
    u32 uid;
    char state; // Like 'R', 'S' or 'Z'.
    bool kernel_thread;
    char comm[64];
};

// Fails unless /proc belongs to our own PID namespace.
must_use struct error *procfs_check(void);

bool procfs_status(u32 id, struct procfs_status *out);

// A field of /proc/ID/stat after the state, numbered as in proc(5), or 0.
u64 procfs_stat_field(u32 id, int number);

// A thread of the process that has not exited, and its status. 0, and all zeros, if there is none.
u32 procfs_live_thread(u32 pid, struct procfs_status *status);

// Replaces the contents of `out` with those of /proc/ID/NAME, and a NUL after them.
bool procfs_read(u32 id, const char *name, struct buffer *out);

// The caller frees the result, which is NULL if there is none.
char *procfs_exe(u32 id);

// Each appends ids.
void procfs_processes(u32_vector *out);
void procfs_threads(u32 pid, u32_vector *out);
void procfs_family(u32 pid, u32_vector *out); // It, then its descendants but us.
void procfs_cgroup_processes(const char *folder, u32_vector *out); // Of its descendants too.

// Visits the executable mappings, without their time and ids.
void procfs_each_code_mapping(u32 id, void (*visit)(void *context, struct mapping_event *mapping),
                              void *context);

// The same for all mappings.
void procfs_each_mapping(u32 id, void (*visit)(void *context, struct mapping_event *mapping),
                         void *context);

// The kernel marks the path of a file that has been unlinked. The caller frees the plain path.
char *procfs_plain_path(const char *path);

// The number in a file under /proc/sys.
long procfs_setting(const char *path, long fallback);

// When the process started, on CLOCK_BOOTTIME and to a tick; 0 if it is gone.
u64 procfs_start_ns(u32 pid);
