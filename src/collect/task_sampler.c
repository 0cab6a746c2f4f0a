#include "collect/task_sampler.h"

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/stack/symbolizer_managed.h"
#include "collect/task_scopes.h"

#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)
// For a process in which no loop runs.
#define SEARCH_INTERVAL_NS (100 * NS_PER_MS)
// Most loops start soon after their program, and so are looked for more often at first.
#define YOUTH_NS NS_PER_S
// The child of a fork takes a moment to disown its parent's loop.
#define FORK_GRACE_NS (250 * NS_PER_MS)
enum { INTERVAL_PER_USUAL_COST = 40, INTERVAL_PER_COST = 8, MOST_TASKS_AT_ONCE = 256 };

// Of one process.
struct look_history {
    u64 last_look_ns;
    u32 count;
    bool runs_loop;
};

static const struct slot_type looks_slot = { .size = sizeof(struct look_history) };

// One process in one round.
struct visit {
    struct task_sampler *sampler;
    struct process_table *processes;
    struct symbolizer *symbolizer;
    struct process *process;
    struct runtime *runtime;
    u64 time_ns, weight;
};

// Tasks that are the same in all of this share one sample.
struct sample_key {
    u64 pthread_id;
    u64 native_hash; // In place of a stack, where the frames are still to be named.
    stack_id stack;
    function_id task;
    u32 inner_tid;
    u32 end;   // enum stack_end
    u64 scope; // scope_id, in a width that leaves no padding.
};

struct sample_tasks {
    u32 count;
    const struct task *example;
};

void task_sampler_free(struct task_sampler *sampler)
{
    cached_memory_clear(&sampler->pages);
    task_list_free(&sampler->tasks);
    vector_free(&sampler->stacks);
}

static struct elf_file *file_at(void *context, u64 address)
{
    const struct process *process = context;
    const struct mapping *mapping = address_space_find(&process->space, address, UINT64_MAX);
    return mapping && mapping->module ? mapping->module->elf : NULL;
}

struct task_source task_source_of(struct process *process, struct memory *memory,
                                  struct memory *cached)
{
    return (struct task_source){
        .memory = memory,
        .cached = cached,
        .inner_pid = process->inner_pid ? process->inner_pid : process->pid,
        .file_at = file_at,
        .context = process,
    };
}

static struct named_frame name_frame(const struct visit *visit, struct managed_frame frame)
{
    struct managed_namer namer =
        managed_namer_of(visit->symbolizer, visit->process, visit->runtime);
    return managed_namer_name(&namer, &visit->sampler->pages.memory, &frame);
}

static stack_id stack_of_parent(const struct visit *visit, const struct task *task)
{
    if (!task->parent)
        return 0;
    const struct task_list *tasks = &visit->sampler->tasks;
    const u32 *stacks = visit->sampler->stacks.items;
    u32 first = tasks->list.items[task->parent - 1].first_frame + task->parent;
    u32 last = first + task->parent_frames - 1;
    if (!task->parent_is_busy)
        return stacks[last];
    // The line that the parent is at has nothing to do with this task.
    struct managed_frame frame = tasks->frames.items[last - task->parent];
    frame.position = -1;
    return writer_stack(visit->symbolizer->writer, stacks[last - 1],
                        name_frame(visit, frame).frames[0]);
}

// The parent's must have been built.
static struct sample_key build_stack(const struct visit *visit, u32 index)
{
    const struct task_list *tasks = &visit->sampler->tasks;
    const struct task *task = &tasks->list.items[index];
    struct writer *writer = visit->symbolizer->writer;
    struct sample_key key = { .pthread_id = task->pthread_id, .inner_tid = task->inner_tid };
    if (task->state == TASK_UNREADABLE) {
        key.stack = writer_stack(writer, 0, symbolizer_mark(visit->symbolizer, "[stack error]"));
        key.end = END_MANAGED_UNREADABLE;
        return key;
    }

    if (tasks->frames_are_native) {
        key.native_hash = hash_bytes(tasks->frames.items + task->first_frame,
                                     task->frame_count * sizeof(struct managed_frame)) |
                          1;
        return key;
    }

    u32 *stacks = visit->sampler->stacks.items + task->first_frame + index;
    key.stack = *stacks++ = stack_of_parent(visit, task);
    for (u32 i = 0; i < task->frame_count; i++) {
        struct named_frame named = name_frame(visit, tasks->frames.items[task->first_frame + i]);
        for (u32 inlined = named.count; inlined--;)
            key.stack = stacks[i] = writer_stack(writer, key.stack, named.frames[inlined]);
        key.task = i ? key.task : named.coroutine;
    }
    if (!task->frame_count)
        key.stack = writer_stack(writer, key.stack,
                                 symbolizer_mark(visit->symbolizer, "[unknown coroutine]"));
    return key;
}

static const struct thread *any_live_thread(const struct process *process)
{
    for (struct map_entry e = { 0 }; map_next(&process->threads, &e);)
        if (!((const struct thread *)e.value)->end_ns)
            return e.value;
    return NULL;
}

// io_uring's threads share the pthread id of their maker, so the tid comes first. But in the child
// of a fork a runtime may have its parent's. NULL if neither tells.
static struct thread *find_thread(const struct process *process, const struct sample_key *key)
{
    struct thread *found = NULL;
    for (struct map_entry e = { 0 }; map_next(&process->threads, &e);) {
        struct thread *thread = e.value;
        if (thread->end_ns)
            continue;
        if ((thread->inner_tid ? thread->inner_tid : thread->tid) == key->inner_tid)
            return thread;
        // A task that any thread may run outlives the main one.
        found = !key->pthread_id || thread->pthread_id == key->pthread_id ? thread : found;
    }
    return found;
}

static void queue_sample(const struct visit *visit, const struct task *task, struct sample sample)
{
    struct pending_queue *queue = &visit->symbolizer->queue;
    for (u32 i = task->frame_count; i--;) {
        u64 address = visit->sampler->tasks.frames.items[task->first_frame + i].id;
        const struct mapping *mapping =
            address_space_find(&visit->process->space, address, UINT64_MAX);
        struct pending_frame frame = { .kind = PENDING_NAMED };
        if (mapping && mapping->module)
            frame = (struct pending_frame){ .kind = PENDING_FILE,
                                            .address = address - mapping->bias,
                                            .module = mapping->module };
        else
            frame.named = symbolizer_lost(visit->symbolizer, FUNCTION_NATIVE, 0);
        vector_push(&queue->frames, frame);
    }
    sample.managed = MANAGED_ABSENT;
    vector_push(&queue->samples, (struct pending_sample){ .sample = sample,
                                                          .process = visit->process,
                                                          .monotonic_ns = visit->time_ns,
                                                          .frame_count = task->frame_count });
}

static void write_sample(const struct visit *visit, struct thread *thread,
                         const struct sample_key *key, const struct sample_tasks *tasks)
{
    u32 count = tasks->count;
    struct sample sample = {
        .time_ns = process_table_time(visit->processes, visit->time_ns),
        .weight = count * visit->weight,
        .thread = process_table_thread_id(visit->processes, visit->process, thread),
        .stack = key->stack,
        .task = key->task,
        .suspended_tasks = count,
        .scope = (scope_id)key->scope,
        .state = STATE_BLOCKED,
        .end = (u8)key->end,
        .managed = MANAGED_INSIDE,
    };
    if (key->native_hash)
        queue_sample(visit, tasks->example, sample);
    else
        writer_sample(visit->symbolizer->writer, &sample);
}

// A task that waits for its children has its time in theirs, and one that runs in its thread's.
static void write_samples(const struct visit *visit)
{
    const struct task_list *tasks = &visit->sampler->tasks;
    vector_resize(&visit->sampler->stacks, tasks->frames.count + tasks->list.count);
    scoped(map_free) struct map counts = map_of(struct sample_key, struct sample_tasks);
    scoped(task_scopes_free) struct task_scopes scopes = { .tasks = tasks,
                                                           .memory = visit->sampler->pages.source,
                                                           .writer = visit->symbolizer->writer };
    for (size_t i = 0; i < tasks->order.count; i++) {
        scope_id scope = task_scopes_build(&scopes, tasks->order.items[i]);
        const struct task *task = &tasks->list.items[tasks->order.items[i]];
        if (task->state == TASK_RUNNING)
            continue;
        struct sample_key key = build_stack(visit, tasks->order.items[i]);
        key.scope = scope;
        if (task->awaits_child)
            continue;
        struct sample_tasks *alike = map_insert(&counts, &key, NULL);
        *alike = (struct sample_tasks){ alike->count + 1 + task->others, task };
    }

    struct thread *thread = NULL;
    for (struct map_entry e = { 0 }; map_next(&counts, &e);) {
        const struct sample_key *key = e.key;
        if (!thread || !key->pthread_id || thread->pthread_id != key->pthread_id)
            thread = find_thread(visit->process, key);
        // A loop's thread may have been blocked ever since before it got its name.
        if (thread && !thread->managed_name && key->pthread_id)
            thread_set_managed_name(thread, runtime_set_thread_name(visit->process->runtimes,
                                                                    &visit->sampler->pages.memory,
                                                                    key->pthread_id));
        if (thread)
            write_sample(visit, thread, key, e.value);
        else
            visit->sampler->lost_samples++;
    }
}

static void sample_process(struct visit *visit, struct look_history *looks)
{
    struct process *process = visit->process;
    struct task_sampler *sampler = visit->sampler;
    const struct thread *thread = any_live_thread(process);
    if (!thread)
        return;
    struct live_memory live = live_memory_of(thread->tid);
    cached_memory_restart(&sampler->pages, &live.memory);
    struct task_source source = task_source_of(process, &live.memory, &sampler->pages.memory);
    source.wants_scopes = true;
    source.most_tasks = MOST_TASKS_AT_ONCE;
    source.round = looks->count++;
    looks->runs_loop = false;
    for (u32 next = 0; (visit->runtime = process_runtime_with_tasks(process, &next));) {
        task_list_clear(&sampler->tasks);
        visit->runtime->ops->tasks->look(visit->runtime, &source, &sampler->tasks);
        looks->runs_loop |= sampler->tasks.loop_is_running;
        if (sampler->tasks.problem) {
            scoped(memory_free) char *note =
                text_format("process %u: %s", process->pid, sampler->tasks.problem);
            writer_note(visit->symbolizer->writer, note);
        }
        if (visit->weight)
            write_samples(visit);
    }
    sampler->pages.source = NULL;
}

// A source may deliver events before it says when sampling began.
static u64 begin_of(const struct process_table *processes)
{
    return max_u64(processes->start_ns, processes->begin_ns);
}

static bool is_young(const struct process *process, u64 now_ns)
{
    return now_ns < max_u64(process->start_ns, process->exec_ns) + YOUTH_NS;
}

static bool is_due(const struct process_table *processes, const struct process *process,
                   const struct look_history *looks, u64 now_ns)
{
    bool is_fork = process->start_ns > max_u64(begin_of(processes), process->exec_ns);
    if (process->end_ns || process_is_left_out(process) ||
        (is_fork && now_ns < process->start_ns + FORK_GRACE_NS))
        return false;
    return looks->runs_loop || is_young(process, now_ns) ||
           now_ns >= looks->last_look_ns + SEARCH_INTERVAL_NS / 2;
}

u64 task_sampler_run(struct task_sampler *sampler, struct process_table *processes,
                     struct symbolizer *symbolizer)
{
    if (clock_now_ns() < sampler->due_ns)
        return 0;
    sampler->lost_samples = 0;
    u64 cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    bool has_just_begun = clock_now_ns() < begin_of(processes) + YOUTH_NS;
    u64 interval_ns = has_just_begun ? SHORTEST_INTERVAL_NS : SEARCH_INTERVAL_NS;
    for (struct map_entry e = { 0 }; map_next(&processes->by_pid, &e);) {
        struct process *process = *(struct process **)e.value;
        if (!process_runtime_with_tasks(process, &(u32){ 0 }))
            continue;
        struct look_history *looks = slots_get(&process->slots, &looks_slot);
        u64 now_ns = clock_now_ns();
        if (!is_due(processes, process, looks, now_ns))
            continue;
        u64 since_ns = looks->last_look_ns ?: max_u64(process->start_ns, begin_of(processes));
        looks->last_look_ns = now_ns;
        struct visit visit = { sampler,
                               processes,
                               symbolizer,
                               process,
                               NULL,
                               now_ns,
                               now_ns - min_u64(since_ns, now_ns) };
        sample_process(&visit, looks);
        if (looks->runs_loop || is_young(process, now_ns))
            interval_ns = SHORTEST_INTERVAL_NS;
    }

    // A round that meets new code is dearer than the next will be.
    u64 cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    u64 usual_ns = min_u64(cost_ns, sampler->last_cost_ns);
    sampler->last_cost_ns = cost_ns;
    interval_ns = max_u64(interval_ns,
                          max_u64(usual_ns * INTERVAL_PER_USUAL_COST, cost_ns * INTERVAL_PER_COST));

    // Between half and one and a half of the interval, so as not to fall in step with a timer.
    sampler->rounds++;
    sampler->due_ns = clock_now_ns() + interval_ns / 2 +
                      hash_bytes(&sampler->rounds, sizeof(sampler->rounds)) % interval_ns;
    return sampler->lost_samples;
}
