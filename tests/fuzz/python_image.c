#include "python_image.h"

#include "base/scope.h"
#include "runtime/api/tasks.h"
#include "runtime/managed_stack.h"
#include "runtime/probe.h"
#include "runtime/python/internal.h"

enum { VALUE_LIMIT = 160, FRAMES_WITH_LOCALS = 8 };

static size_t explore_frames(struct runtime *runtime, struct memory *memory, u64 pthread_id)
{
    const struct runtime_ops *ops = runtime->ops;
    scoped(vector_release) u64_vector addresses = { 0 };
    scoped(vector_release) local_variables locals = { 0 };
    scoped(interner_free) struct interner texts = { 0 };
    struct runtime_configs configs = { .count = 1, .items = { runtime->config } };
    struct managed_stack stack = { .frame_addresses = &addresses };
    managed_stack_walk(&stack,
                       &(struct walk_request){ &configs, memory, .thread_pointer = pthread_id });

    size_t named = 0;
    for (struct code_cursor code = { 0 }; managed_stack_next_code(&stack, &code);) {
        if (!ops->symbolize(runtime, memory, code.frame, &(struct managed_symbol){ 0 }) ||
            named++ >= FRAMES_WITH_LOCALS)
            continue;
        u64 address = addresses.items[code.index];
        ops->read_locals(runtime, memory,
                         &(struct locals_request){ code.frame, address, VALUE_LIMIT, &texts },
                         &locals);
        struct blocked_frame blocked = { &(struct futex_wait){ 0 }, 0, code.frame, address };
        ops->find_lock_wait(runtime, memory, &blocked, &(struct lock_wait){ 0 });
    }
    vector_free(&stack.frames);
    return named;
}

static struct elf_file *no_file(void *context, u64 address)
{
    return NULL;
}

static void explore_tasks(struct runtime *runtime, struct memory *memory, u32 pid)
{
    struct task_source source = { memory, memory, pid, no_file, NULL, true, 0, 0 };
    scoped(task_list_free) struct task_list tasks = { 0 };
    scoped(buffer_free) struct buffer name = { 0 };
    runtime->ops->tasks->look(runtime, &source, &tasks);
    for (size_t i = 0; i < tasks.order.count; i++)
        runtime->ops->tasks->name(runtime, &source, &tasks.list.items[tasks.order.items[i]], &name);
    for (size_t i = 0; i < tasks.frames.count; i++)
        runtime->ops->symbolize(runtime, memory, &tasks.frames.items[i],
                                &(struct managed_symbol){ 0 });
}

size_t python_image_explore(const struct python_image_header *header, struct memory *memory)
{
    const struct python_config *process = &header->process;
    struct python_file file = {
        .common = { .id = RUNTIME_PYTHON, .ops = &python_runtime },
        .elf = &(struct elf_file){ 0 },
        .row = python_rows[header->row % python_row_count],
        .runtime_addr = process->runtime_address,
        .interpreters_addr = process->interpreters_address,
        .holder_addr = process->holder_address,
        .code_type_addr = process->code_type_address,
    };
    file.row.layout = process->layout; // From 3.13 the target has a say in these two.
    file.row.interpreter_modules = (u32)header->interpreter_modules;

    struct runtime *runtime = runtime_attach(&file.common, file.elf, 0, NULL);
    size_t named = explore_frames(runtime, memory, header->pthread_id);
    python_runtime.thread_name(runtime, memory, header->pthread_id);
    python_runtime.gil->find(runtime, memory);
    scoped(map_free) struct map hints = map_of(u64, u64);
    managed_list_threads(&runtime->config, memory, &hints);
    explore_tasks(runtime, memory, header->pid);
    python_runtime.detach(runtime);
    return named;
}
