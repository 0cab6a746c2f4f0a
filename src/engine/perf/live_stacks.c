#include "engine/perf/live_stacks.h"

#include <string.h>

#include "base/scope.h"
#include "engine/perf_event/clock_sample.h"
#include "runtime/remote_copy.h"
#include "target/memory/stack_copy.h"
#include "target/proc/libc_threads.h"
#include "target/proc/procfs.h"
#include "target/proc/schedstat.h"

#define SWEEP_INTERVAL_NS NS_PER_S
enum { HELD_METER_LIMIT = 16 };

struct live_thread {
    struct schedstat meter;
    u32 inner_tid;
    u64 main_top; // This changes with an exec, as the program does.
    struct live_program program;
    u64 stack_top;
    struct remote_thread remote;
    struct map copied_code;
    bool is_in_use;
};

static void live_thread_free(struct live_thread *thread)
{
    schedstat_release(&thread->meter);
    vector_free(&thread->remote.pages);
    map_free(&thread->copied_code);
}

void live_stacks_free(struct live_stacks *stacks)
{
    for (struct map_entry entry = { 0 }; map_next(&stacks->threads, &entry);)
        live_thread_free(entry.value);
    map_free(&stacks->threads);
    free(stacks->cache);
    free(stacks->memo);
    copied_memory_free(&stacks->copies);
}

static void forget_thread(struct live_stacks *stacks, u32 tid)
{
    live_thread_free(map_find(&stacks->threads, &tid));
    map_remove(&stacks->threads, &tid);
}

void live_stacks_sweep(struct live_stacks *stacks, u64 now_ns)
{
    if (now_ns < stacks->next_sweep_ns)
        return;
    stacks->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
    scoped(vector_release) u32_vector unused = { 0 };
    for (struct map_entry entry = { 0 }; map_next(&stacks->threads, &entry);) {
        struct live_thread *thread = entry.value;
        if (!thread->is_in_use)
            vector_push(&unused, thread->meter.tid);
        thread->is_in_use = false;
    }
    for (size_t i = 0; i < unused.count; i++)
        forget_thread(stacks, unused.items[i]);
}

static struct live_thread *find_thread(struct live_stacks *stacks, u32 tid,
                                       const struct live_program *program)
{
    if (!stacks->cache) {
        stacks->cache = alloc_new(struct prefetching_memory);
        stacks->memo = alloc_new(struct remote_memo);
        stacks->copies = copied_memory_new();
        stacks->threads = map_of(u32, struct live_thread);
    }
    struct live_thread *thread = map_find(&stacks->threads, &tid);
    if (thread && thread->program.runtimes.stamp == program->runtimes.stamp &&
        thread->program.exec_ns == program->exec_ns)
        return thread;
    if (thread)
        forget_thread(stacks, tid);

    thread = map_insert(&stacks->threads, &tid, NULL);
    thread->meter = schedstat_of(tid);
    if (stacks->threads.count <= HELD_METER_LIMIT)
        schedstat_hold(&thread->meter);
    struct procfs_status status;
    struct thread_stat stat;
    thread->inner_tid = procfs_status(tid, &status) ? status.inner_tid : 0;
    thread->main_top = schedstat_state(&thread->meter, &stat) ? stat.stack_top : 0;
    return thread;
}

static struct remote_copy copy_job(struct live_stacks *stacks, struct live_thread *thread,
                                   struct taken_sample *sample, struct copied_memory *copies)
{
    return (struct remote_copy){
        .configs = &thread->program.runtimes,
        .copied_code = &thread->copied_code,
        .thread = &thread->remote,
        .cache = stacks->cache,
        .memo = stacks->memo,
        .tid = sample->raw.tid,
        .inner_tid = thread->inner_tid,
        .stack = &sample->managed,
        .copies = copies,
    };
}

static void copy_stacks(struct live_stacks *stacks, struct live_thread *thread,
                        struct taken_sample *sample)
{
    u32 tid = sample->raw.tid;
    struct remote_copy job = copy_job(stacks, thread, sample, &stacks->copies);
    sample->raw.thread_pointer = remote_copy_thread_pointer(&job);
    if (!thread->stack_top && sample->raw.thread_pointer)
        thread->stack_top = stack_copy_thread_top(tid, sample->raw.thread_pointer);

    struct stack_bounds bounds = { thread->main_top, thread->stack_top, thread->program.is_go };
    copied_memory_clear(&stacks->copies);
    stack_copy_take(&stacks->copies, tid, &sample->registers, &bounds);
    if (sample->configs_stamp)
        remote_copy_frames(&job, sample->raw.thread_pointer, &sample->registers);
}

static struct taken_sample *new_sample(const struct taken_sample *from,
                                       const struct live_thread *thread)
{
    struct taken_sample *sample = taken_sample_new();
    sample->raw = from->raw;
    sample->raw.inner_tid = thread->inner_tid;
    sample->raw.lacks_red_zone = false;
    sample->registers = from->registers;
    sample->configs_stamp = thread->program.runtimes.stamp;
    for (size_t i = 0; i < from->kernel.count; i++)
        vector_push(&sample->kernel, from->kernel.items[i]);
    return sample;
}

struct taken_sample *live_stacks_read(struct live_stacks *stacks,
                                      const struct live_program *program,
                                      const struct taken_sample *sample, bool must_match)
{
    u32 tid = sample->raw.tid;
    struct live_thread *thread = find_thread(stacks, tid, program);
    thread->is_in_use = true;
    thread->program = *program;
    struct taken_sample *whole = new_sample(sample, thread);
    copy_stacks(stacks, thread, whole);

    struct thread_stat stat;
    bool is_same = schedstat_state(&thread->meter, &stat) && stat.stack_top == thread->main_top;
    if (is_same && stat.cpu == sample->raw.cpu && stacks->copies.bytes.count &&
        (!must_match || clock_sample_matches(sample, &stacks->copies.memory))) {
        copied_memory_add_all(&whole->memory, &stacks->copies);
        return whole;
    }
    if (!is_same)
        forget_thread(stacks, tid);
    taken_sample_free(whole);
    return NULL;
}

bool live_stacks_accept(struct live_stacks *stacks, struct taken_sample *sample)
{
    struct live_thread *thread = map_find(&stacks->threads, &sample->raw.tid);
    if (!thread || !sample->configs_stamp ||
        sample->configs_stamp != thread->program.runtimes.stamp)
        return false;
    struct remote_copy job = copy_job(stacks, thread, sample, &sample->memory);
    size_t named = thread->copied_code.count;
    remote_copy_keep(&job);
    sample->brings_code = thread->copied_code.count != named;
    return remote_thread_is_news(&thread->remote, &sample->managed);
}

static bool holds(const struct taken_sample *sample, u64 address)
{
    return address - sample->registers.general[REGISTER_SP] <= sample->memory.bytes.count;
}

bool live_stacks_copy_is_whole(const struct live_stacks *stacks, const struct taken_sample *sample)
{
    const struct live_thread *thread = map_find(&stacks->threads, &sample->raw.tid);
    return thread && !thread->program.is_go &&
           (holds(sample, thread->main_top) || holds(sample, thread->stack_top));
}
