#include "dump/tasks.h"

#include "base/scope.h"
#include "base/text.h"
#include "collect/task_sampler.h"

static const char *keep(const struct snapshot *snapshot, const char *text)
{
    return interner_keep_text(snapshot->texts, text);
}

static void add_managed_frames(const struct snapshot *snapshot, struct runtime *runtime,
                               const struct managed_frame *frame, struct dump_task *out)
{
    struct managed_symbol found = { 0 };
    if (!runtime->ops->symbolize(runtime, snapshot->memory, frame, &found))
        found = (struct managed_symbol){ .name = "[lost symbol]", .file = "", .short_file = "" };
    for (const struct managed_symbol *symbol = &found; symbol; symbol = symbol->inlined_into) {
        if (symbol->is_plumbing && snapshot->options->frames != FRAMES_ALL)
            continue;
        vector_push(&out->frames, (struct dump_frame){
                                      .kind = symbol->is_stub ? FUNCTION_JIT : FUNCTION_MANAGED,
                                      .kind_text = symbol->is_stub ? "jit" : runtime->ops->name,
                                      .name = keep(snapshot, symbol->name),
                                      .file = keep(snapshot, symbol->file),
                                      .short_file = keep(snapshot, symbol->short_file),
                                      .module = "",
                                      .line = symbol->line,
                                      .is_inlined = symbol->inlined_into,
                                  });
    }
}

static void add_native_frames(const struct snapshot *snapshot, u64 address, struct dump_task *out)
{
    const struct mapping *mapping =
        address_space_find(&snapshot->process->space, address, UINT64_MAX);
    const struct module *module = mapping ? mapping->module : NULL;
    scoped(vector_release) symbol_frames symbols = { 0 };
    if (module && module->elf)
        symbols_lookup(module->symbols, address - mapping->bias, &symbols);
    if (!symbols.count)
        vector_push(&symbols, (struct symbol_frame){ .name = "[lost symbol]", .file = "" });
    for (size_t i = symbols.count; i--;) {
        const char *file = keep(snapshot, symbols.items[i].file);
        vector_push(&out->frames, (struct dump_frame){
                                      .kind = FUNCTION_NATIVE,
                                      .kind_text = "native",
                                      .name = keep(snapshot, symbols.items[i].name),
                                      .file = file,
                                      .short_file = text_base_name(file),
                                      .module = keep(snapshot, module ? module->path : ""),
                                      .line = symbols.items[i].line,
                                      .is_inlined = i > 0,
                                  });
    }
}

// NULL if its thread has gone. A task that any thread may run is listed under the first.
static struct dump_thread *thread_of(const struct dump_process *process, const struct task *task)
{
    for (size_t i = 0; i < process->threads.count; i++) {
        if (!task->pthread_id || process->threads.items[i].pthread_id == task->pthread_id)
            return &process->threads.items[i];
    }
    return NULL;
}

static void add_list(const struct snapshot *snapshot, struct runtime *runtime,
                     const struct task_source *source, const struct task_list *tasks,
                     struct dump_process *out)
{
    static const char *const states[] = {
        [TASK_SUSPENDED] = "suspended",
        [TASK_NOT_STARTED] = "not started",
        [TASK_RUNNING] = "running",
        [TASK_UNREADABLE] = "unreadable",
    };

    scoped(buffer_free) struct buffer name = { 0 };
    scoped(memory_free) u32 *numbers = alloc_zeroed(tasks->list.count + 1, sizeof(u32));
    for (size_t i = 0; i < tasks->order.count; i++) {
        const struct task *task = &tasks->list.items[tasks->order.items[i]];
        struct dump_thread *thread = thread_of(out, task);
        if (!thread)
            continue;
        runtime->ops->tasks->name(runtime, source, task, &name);
        struct dump_task shown = {
            .address = task->address,
            .noun = task->noun ?: "Task",
            .name = keep(snapshot, buffer_text(&name)),
            .state = states[task->state],
            .parent = numbers[task->parent],
            .depth = task->depth,
        };
        for (u32 j = task->frame_count; j--;) {
            const struct managed_frame *frame = &tasks->frames.items[task->first_frame + j];
            if (tasks->frames_are_native)
                add_native_frames(snapshot, frame->id, &shown);
            else
                add_managed_frames(snapshot, runtime, frame, &shown);
        }
        vector_push(&thread->tasks, shown);
        numbers[tasks->order.items[i] + 1] = (u32)thread->tasks.count;
    }
}

void tasks_add(struct dumper *dumper, const struct snapshot *snapshot, struct dump_process *out)
{
    struct process *process = snapshot->process;
    scoped(cached_memory_clear) struct cached_memory pages = cached_memory_of(snapshot->memory);
    struct task_source source = task_source_of(process, snapshot->memory, &pages.memory);
    struct runtime *runtime;
    for (u32 next = 0; (runtime = process_runtime_with_tasks(process, &next));) {
        scoped(task_list_free) struct task_list tasks = { 0 };
        runtime->ops->tasks->look(runtime, &source, &tasks);
        if (tasks.problem)
            dumper_warn(dumper, "process %u: %s", process->pid, tasks.problem);
        add_list(snapshot, runtime, &source, &tasks, out);
    }
}
