#include "python_image.h"

#include "base/scope.h"
#include "runtime/python/asyncio/asyncio.h"
#include "runtime/python/gil.h"
#include "runtime/python/inspect/locals.h"
#include "runtime/python/inspect/lock_owners.h"
#include "runtime/python/internal.h"
#include "runtime/python/walk/loop.h"

enum { VALUE_LIMIT = 160, FRAMES_WITH_LOCALS = 8 };

static size_t explore_frames(struct python *python, struct memory *memory, u64 pthread_id)
{
    scoped(vector_release) u64_vector places = { 0 };
    scoped(vector_release) python_locals locals = { 0 };
    scoped(interner_free) struct interner texts = { 0 };
    struct python_stack stack = { .places = &places };
    struct python_thread thread = { .thread_pointer = pthread_id, .in_interpreter = 1 };
    python_walker_run(&stack, memory, python_describe(python), &thread);

    size_t named = 0;
    for (size_t i = 0; i < stack.frames.count; i++) {
        const struct python_frame *frame = &stack.frames.items[i];
        struct python_name name;
        if (frame->kind != PYTHON_FRAME_CODE || !python_name_frame(python, memory, frame, &name))
            continue;
        if (named++ >= FRAMES_WITH_LOCALS)
            continue;
        python_locals_read(python, memory, frame->address, places.items[i], VALUE_LIMIT, &texts,
                           &locals);
        struct lock_wait wait;
        python_awaits_thread(python, memory, &(struct futex_wait){ 0 }, frame, places.items[i],
                             &wait);
    }
    vector_free(&stack.frames);
    return named;
}

static struct elf_file *no_file(void *context, u64 address)
{
    return NULL;
}

static void explore_tasks(struct python *python, struct memory *memory, u32 pid)
{
    struct asyncio *asyncio = asyncio_new();
    struct asyncio_source source = { python, memory, memory, pid, no_file, NULL, true };
    scoped(asyncio_tasks_free) struct asyncio_tasks tasks = { 0 };
    scoped(buffer_free) struct buffer name = { 0 };
    asyncio_look(asyncio, &source, &tasks);
    for (size_t i = 0; i < tasks.order.count; i++)
        asyncio_task_name(asyncio, &source, tasks.list.items[tasks.order.items[i]].address, &name);
    for (size_t i = 0; i < tasks.frames.count; i++)
        python_name_frame(python, memory, &tasks.frames.items[i], &(struct python_name){ 0 });
    asyncio_free(asyncio);
}

size_t python_image_explore(const struct python_image_header *header, struct memory *memory)
{
    const struct python_process *process = &header->process;
    struct python_file file = {
        .elf = &(struct elf_file){ 0 },
        .row = python_rows[header->row % python_row_count],
        .runtime_addr = process->runtime_address,
        .interpreters_addr = process->interpreters_address,
        .holder_addr = process->holder_address,
        .code_type_addr = process->code_type_address,
    };
    file.row.layout = process->layout; // From 3.13 the target has a say in these two.
    file.row.interpreter_modules = (u32)header->interpreter_modules;

    struct python *python = python_attach(&file, 0, NULL);
    size_t named = explore_frames(python, memory, header->pthread_id);
    python_thread_name(python, memory, header->pthread_id);
    python_find_gils(python, memory);
    scoped(map_free) struct map states = map_of(u64, u64);
    python_list_states(python, memory, &states);
    explore_tasks(python, memory, header->pid);
    python_detach(python);
    return named;
}
