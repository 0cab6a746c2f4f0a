#include "engine/heap/stack_taker.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/scope.h"
#include "runtime/remote_copy.h"
#include "target/memory/stack_copy.h"
#include "target/proc/libc_threads.h"
#include "target/proc/maps_digest.h"
#include "target/proc/procfs.h"

enum { THREAD_LIMIT = 4096, STAT_STACK_TOP = 28 };

_Static_assert((int)REGISTER_COUNT <= HEAP_REGISTER_LIMIT, "a request holds them all");

struct waiting_thread {
    u32 tid;
    u64 thread_register, thread_pointer, stack_top;
    struct remote_thread remote;
};

struct stack_taker stack_taker_new(u32 pid, u32 inner_pid)
{
    return (struct stack_taker){ pid, inner_pid, .threads = map_of(u32, struct waiting_thread) };
}

static void forget_threads(struct stack_taker *taker)
{
    for (struct map_entry entry = { 0 }; map_next(&taker->threads, &entry);)
        vector_free(&((struct waiting_thread *)entry.value)->remote.pages);
    map_free(&taker->threads);
}

void stack_taker_forget_code(struct stack_taker *taker)
{
    map_free(&taker->copied_code);
}

void stack_taker_free(struct stack_taker *taker)
{
    forget_threads(taker);
    stack_taker_forget_code(taker);
    free(take(taker->cache));
}

void stack_taker_describe(struct stack_taker *taker, const struct runtime_configs *runtimes)
{
    if (runtimes->stamp == taker->runtimes.stamp)
        return;
    taker->runtimes = *runtimes;
    stack_taker_forget_code(taker);
    for (struct map_entry entry = { 0 }; map_next(&taker->threads, &entry);)
        ((struct waiting_thread *)entry.value)->remote.hints = (struct walk_hints){ 0 };
}

// The process chooses the id, and must not get us to read another's memory.
static bool is_member(const struct stack_taker *taker, u32 tid)
{
    return tid && (tgkill((pid_t)taker->pid, (pid_t)tid, 0) == 0 || errno == EPERM);
}

static u32 translate(const struct stack_taker *taker, u32 inner_tid)
{
    if (taker->inner_pid == taker->pid)
        return inner_tid;
    scoped(vector_release) u32_vector tids = { 0 };
    procfs_threads(taker->pid, &tids);
    for (size_t i = tids.count; i--;) {
        struct procfs_status status;
        if (procfs_status(tids.items[i], &status) && status.inner_tid == inner_tid)
            return tids.items[i];
    }
    return 0;
}

u32 stack_taker_find_thread(struct stack_taker *taker, u32 inner_tid)
{
    const struct waiting_thread *known = map_find(&taker->threads, &inner_tid);
    if (known && is_member(taker, known->tid))
        return known->tid;
    u32 tid = translate(taker, inner_tid);
    if (!is_member(taker, tid))
        return 0;
    if (taker->threads.count >= THREAD_LIMIT)
        forget_threads(taker);
    ((struct waiting_thread *)map_insert(&taker->threads, &inner_tid, NULL))->tid = tid;
    return tid;
}

// For a kernel that has no quick way to list the mappings.
static u64 size_of_libraries(u32 tid)
{
    scoped(buffer_free) struct buffer status = { 0 };
    const char *line =
        procfs_read(tid, "status", &status) ? strstr(buffer_text(&status), "\nVmLib:") : NULL;
    return line ? strtoull(strchr(line, ':') + 1, NULL, 10) : 0;
}

bool stack_taker_sees_new_code(struct stack_taker *taker, u32 tid)
{
    u64 before = taker->code_digest;
    taker->code_digest = maps_digest(tid) ?: size_of_libraries(tid);
    return taker->code_digest != before;
}

static void copy_managed_frames(struct stack_taker *taker, struct waiting_thread *thread,
                                struct taken_sample *sample)
{
    taker->cache = taker->cache ?: alloc_new(struct prefetching_memory);
    struct remote_copy job = {
        .configs = &taker->runtimes,
        .copied_code = &taker->copied_code,
        .thread = &thread->remote,
        .cache = taker->cache,
        .tid = thread->tid,
        .inner_tid = sample->raw.inner_tid,
        .stack = &sample->managed,
        .copies = &sample->memory,
    };
    remote_copy_frames(&job, thread->thread_pointer, &sample->registers);
    remote_copy_keep(&job);
}

struct taken_sample *stack_taker_take(struct stack_taker *taker, const struct heap_request *request)
{
    struct waiting_thread *thread = map_insert(&taker->threads, &request->tid, NULL);
    if (!taker->main_top)
        taker->main_top = procfs_stat_field(thread->tid, STAT_STACK_TOP);
    if (thread->thread_register != request->thread_pointer) {
        struct live_memory live = live_memory_of(thread->tid);
        thread->thread_register = request->thread_pointer;
        thread->thread_pointer = pthread_id_at(&live.memory, thread->thread_register);
        thread->stack_top = stack_copy_thread_top(thread->tid, thread->thread_pointer);
        thread->remote.hints = (struct walk_hints){ 0 };
    }

    struct taken_sample *sample = taken_sample_new();
    sample->raw = (struct raw_sample){
        .time_ns = clock_now_ns(),
        .pid = taker->pid,
        .tid = thread->tid,
        .inner_tid = request->tid,
        .cpu = request->cpu,
        .thread_pointer = thread->thread_pointer,
        .native_status = NATIVE_MORE,
    };
    memcpy(sample->registers.general, request->registers, sizeof(sample->registers.general));
    sample->registers.pc = request->pc;
    registers_set_stack_top(&sample->registers, taker->main_top);
    sample->configs_stamp = taker->runtimes.stamp;
    struct stack_bounds bounds = { taker->main_top, thread->stack_top, false };
    stack_copy_take(&sample->memory, thread->tid, &sample->registers, &bounds);
    if (!sample->memory.bytes.count) {
        taker->was_refused |= errno == EPERM || errno == ENOSYS;
        taken_sample_free(sample);
        return NULL;
    }
    if (taker->runtimes.count)
        copy_managed_frames(taker, thread, sample);
    return sample;
}
