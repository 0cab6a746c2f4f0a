// Names the generated code of one process, from the perf map and the jitdump files that it writes.
// Both are untrusted, and both grow while the process runs.
#pragma once

#include "base/fs/target_root.h"
#include "base/types.h"

struct jit_names;

// The texts are never NULL, and are valid until the next call on the same `struct jit_names`.
struct jit_symbol {
    const char *name;
    const char *file; // "" if unknown.
    u32 line;
};

// Files that were last written before `start_unix_ns` belong to an earlier process with that pid.
struct jit_names *jit_names_new(u64 start_unix_ns);
void jit_names_free(struct jit_names *names);

// Says whose files are wanted, before a refresh or a look-up. `inner_pid` is the pid in the
// process's own namespace, `root` its view of the files, and `uid` its user.
void jit_names_set_process(struct jit_names *names, u32 inner_pid, const struct root *root,
                           u32 uid);

// How a runtime keeps its perf map. Where a process has several, the last of these counts.
enum perf_map_kind {
    PERF_MAP_LOG,      // It adds a line for each piece of code that it makes.
    PERF_MAP_OPEN_LOG, // The same, but only for as long as it has the file open.
    PERF_MAP_SNAPSHOT, // It lists the code of one moment.
    PERF_MAP_JVM_LOG,  // A log after all, though the process has a JVM's library.
};

// Likewise. `live_pid` is ours for the process, or 0 if it cannot be looked at.
void jit_names_set_writer(struct jit_names *names, u32 live_pid, enum perf_map_kind kind);

// Whether mapping a file of that path announces a jitdump.
bool jit_is_dump_path(const char *path);

// Takes the descriptor of an announced jitdump. Its clock is that far ahead of the host's.
void jit_names_add_dump(struct jit_names *names, int fd, const char *path, s64 clock_offset_ns);

// Reads what has been appended to the files since the last call.
void jit_names_refresh(struct jit_names *names);

// Says that the process has ended, so that a line without its end is a problem.
void jit_names_end(struct jit_names *names);

// The code that was at `address` at that time, on CLOCK_MONOTONIC. It refreshes the names first if
// they are older than that. False also where the files leave a doubt.
bool jit_names_lookup(struct jit_names *names, u64 address, u64 time_ns, struct jit_symbol *out);

// Whether the files have got as far as that time, so that a name from them is final.
bool jit_names_cover(const struct jit_names *names, u64 time_ns);

// Whether the perf map tells only of the moment when it was written.
bool jit_names_are_snapshots(const struct jit_names *names);

// Whether a name has been held back because the perf map may be stale.
bool jit_names_were_stale(const struct jit_names *names);

// Whether the process has written any such file.
bool jit_names_present(const struct jit_names *names);

// The next problem not yet reported, which names its file, or NULL. Valid until the next call.
const char *jit_names_next_problem(struct jit_names *names);
