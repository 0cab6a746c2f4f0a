// The dump of a running process.
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "dump/dumper.h"
#include "dump/live/threads.h"
#include "engine/explain_denial.h"
#include "target/proc/procfs.h"

enum { ATTEMPTS = 3 };

// The kernel counts a process's start in ticks.
#define START_SLACK_NS (20 * NS_PER_MS)

// Sets *live_tid to a thread that is alive, the main one if it can.
static struct error *check_process(u32 pid, u32 *live_tid)
{
    struct procfs_status status;
    if (!procfs_status(pid, &status))
        return error_new("there is no process %u", pid);
    if (status.kernel_thread)
        return error_hint(error_new("process %u is a thread of the kernel", pid),
                          "Its stack is in /proc/%u/stack.", pid);
    *live_tid = procfs_live_thread(pid, &status);
    if (!*live_tid)
        return error_new("process %u has ended", pid);
    return permission_probe_ptrace(&(struct target){ .kind = TARGET_PROCESS, .pid = pid }, false);
}

static void mix_mapping(void *context, struct mapping_event *mapping)
{
    u64 *hash = context;
    u64 facts[] = { *hash, mapping->start, mapping->inode };
    if (mapping->inode)
        *hash = hash_bytes(facts, sizeof(facts));
}

static u64 hash_of_code(u32 tid)
{
    u64 hash = 0;
    procfs_each_code_mapping(tid, mix_mapping, &hash);
    return hash;
}

static void add_captures(struct snapshot *snapshot)
{
    scoped(vector_release) u32_vector tids = { 0 };
    procfs_threads(snapshot->process->pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        const struct thread *thread = map_find(&snapshot->process->threads, &tids.items[i]);
        struct procfs_status status;
        if (!procfs_status(tids.items[i], &status))
            continue;
        struct thread_capture *capture =
            snapshot_add_capture(snapshot, tids.items[i], status.inner_tid);
        memcpy(capture->comm, thread ? thread->comm : status.comm, sizeof(capture->comm) - 1);
    }
}

// The files are opened before the threads are read, so an exec or a dlopen may come in between.
static struct error *take_snapshot(struct dumper *dumper, u32 pid, struct snapshot *snapshot)
{
    for (int attempt = 1;; attempt++) {
        u64 code = hash_of_code(snapshot->live_tid);
        snapshot->process = collector_discover(dumper->collector, pid, 0);
        snapshot->time_ns = clock_now_ns();
        add_captures(snapshot);
        snapshot_find_hints(snapshot);
        struct error *err = snapshot_read_threads(snapshot);
        if (err || !snapshot->captures.count)
            return err ? err : error_new("process %u has ended", pid);
        u64 code_after = hash_of_code(snapshot->live_tid);
        if (code_after == code || !code_after)
            return NULL;
        if (attempt == ATTEMPTS) {
            dumper_warn(dumper,
                        "process %u keeps loading code, so a native frame may have the "
                        "name of what was at its address a moment before",
                        pid);
            return NULL;
        }
        snapshot_free(snapshot);
    }
}

static u64 start_unix_ns(u32 pid)
{
    return clock_read_ns(CLOCK_REALTIME) - (clock_read_ns(CLOCK_BOOTTIME) - procfs_start_ns(pid));
}

static struct error *add_process(struct dumper *dumper, u32 pid)
{
    u32 live_tid = 0;
    struct error *err = check_process(pid, &live_tid);
    if (err)
        return err;
    struct live_memory live = live_memory_of(live_tid);
    scoped(snapshot_free) struct snapshot snapshot = dumper_snapshot(dumper, &live.memory);
    snapshot.live_tid = live_tid;
    err = take_snapshot(dumper, pid, &snapshot);
    if (err)
        return err;

    scoped(memory_free) char *link = text_format("/proc/%u/cwd", live_tid);
    char folder[PATH_MAX] = { 0 };
    struct source_access access = {
        .root = snapshot.process->root,
        .folder = readlink(link, folder, sizeof(folder) - 1) > 0 ? folder : NULL,
        .not_after_unix_ns = start_unix_ns(pid) + START_SLACK_NS,
    };
    return dumper_add(dumper, &snapshot, &access);
}

struct error *dump_live(u32 pid, const struct dump_options *options, struct dump *out)
{
    scoped(dumper_close) struct dumper dumper = { 0 };
    struct error *err = procfs_check();
    if (!err)
        err = dumper_open(&dumper, options, out);
    if (err)
        return err;

    struct procfs_status status;
    if (procfs_status(pid, &status)) // It may be the id of a thread.
        pid = status.pid;
    if (pid == (u32)getpid())
        return error_new("process %u is stackline itself", pid);
    scoped(vector_release) u32_vector family = { 0 };
    if (options->children)
        procfs_family(pid, &family);
    err = add_process(&dumper, pid);
    for (size_t i = 1; !err && i < family.count; i++) {
        u32 child = family.items[i];
        struct error *skipped = add_process(&dumper, child);
        if (skipped && procfs_live_thread(child, &(struct procfs_status){ 0 }))
            dumper_warn(&dumper, "%s", skipped->message);
        error_free(skipped);
    }
    return err;
}
