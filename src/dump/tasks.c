#include "dump/tasks.h"

#include "base/scope.h"
#include "collect/task_sampler.h"

static const char *keep(const struct snapshot *snapshot, const char *text)
{
    return interner_text(snapshot->texts, interner_add_text(snapshot->texts, text));
}

static struct dump_frame frame_of(const struct snapshot *snapshot, struct runtime *runtime,
                                  const struct managed_frame *frame)
{
    struct managed_symbol name;
    if (!runtime->ops->symbolize(runtime, snapshot->memory, frame, &name))
        name = (struct managed_symbol){ .name = "[lost symbol]", .file = "", .short_file = "" };
    return (struct dump_frame){
        .kind = FUNCTION_MANAGED,
        .kind_text = runtime->ops->name,
        .name = keep(snapshot, name.name),
        .file = keep(snapshot, name.file),
        .short_file = keep(snapshot, name.short_file),
        .module = "",
        .line = name.line,
    };
}

static struct dump_thread *thread_of(const struct dump_process *process, u64 pthread_id)
{
    for (size_t i = 0; i < process->threads.count; i++)
        if (process->threads.items[i].pthread_id == pthread_id)
            return &process->threads.items[i];
    return NULL;
}

void tasks_add(struct dumper *dumper, const struct snapshot *snapshot, struct dump_process *out)
{
    static const char *const states[] = {
        [TASK_SUSPENDED] = "suspended",
        [TASK_NOT_STARTED] = "not started",
        [TASK_RUNNING] = "running",
        [TASK_UNREADABLE] = "unreadable",
    };

    struct process *process = snapshot->process;
    struct runtime *runtime = runtime_set_with_tasks(process->runtimes);
    if (!runtime)
        return;
    scoped(cached_memory_clear) struct cached_memory pages = cached_memory_of(snapshot->memory);
    struct task_source source = task_source_of(process, snapshot->memory, &pages.memory);
    scoped(task_list_free) struct task_list tasks = { 0 };
    runtime->ops->tasks->look(runtime, &source, &tasks);
    if (tasks.problem)
        dumper_warn(dumper, "process %u: %s", process->pid, tasks.problem);

    scoped(buffer_free) struct buffer name = { 0 };
    scoped(memory_free) u32 *numbers = alloc_zeroed(tasks.list.count + 1, sizeof(u32));
    for (size_t i = 0; i < tasks.order.count; i++) {
        const struct task *task = &tasks.list.items[tasks.order.items[i]];
        struct dump_thread *thread = thread_of(out, task->pthread_id);
        if (!thread)
            continue;
        runtime->ops->tasks->name(runtime, &source, task->address, &name);
        struct dump_task shown = {
            .address = task->address,
            .name = keep(snapshot, buffer_text(&name)),
            .state = states[task->state],
            .parent = numbers[task->parent],
            .depth = task->depth,
        };
        for (u32 j = task->frame_count; j--;)
            vector_push(&shown.frames,
                        frame_of(snapshot, runtime, &tasks.frames.items[task->first_frame + j]));
        vector_push(&thread->tasks, shown);
        numbers[tasks.order.items[i] + 1] = (u32)thread->tasks.count;
    }
}
