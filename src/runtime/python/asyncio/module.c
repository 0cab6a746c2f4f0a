// Finds asyncio in a process, the layout of its C structs, and the loops that run.
#include "base/cursor.h"
#include "runtime/python/asyncio/internal.h"

enum { MAX_THREADS = 1 << 14 };

// No installed header has these structs. Offsets and sizes count from the end of PyObject.
static const struct known_layout {
    u32 minor;
    u8 future_size, future_state, task_size, task_waiter;
} known_layouts[] = {
    { 11, 112, 72, 160, 112 }, { 12, 112, 72, 160, 112 }, { 13, 88, 80, 128, 96 },
    { 14, 96, 88, 0, 104 },    { 15, 96, 88, 0, 104 },
};

// The words of the section .AsyncioDebug.
enum {
    PUBLISHED_TASK_SIZE = 0,
    PUBLISHED_TASK_NAME = 1,
    PUBLISHED_TASK_COROUTINE = 5,
    PUBLISHED_TASK_NODE = 6,
    PUBLISHED_INTERPRETER_TASKS = 8,
    PUBLISHED_STATE_LOOP = 10,
    PUBLISHED_STATE_TASKS = 12,
    PUBLISHED_WORDS,
};

static u64 module_globals(struct look *look, u64 modules, const char *name)
{
    return python_module_globals(&look->cached, modules, name, &look->asyncio->keys.module);
}

static bool read_published(struct look *look, u64 task_type, u64 *task_size)
{
    const struct task_source *source = look->source;
    u64 code = python_read_field(&look->cached, task_type, look->row->awaits.type_dealloc);
    struct elf_file *file = source->file_at(source->context, code);
    if (!file)
        return false;
    struct cursor in = cursor_over(elf_file_section(file, ".AsyncioDebug").data);
    u64 words[PUBLISHED_WORDS];
    for (size_t i = 0; i < PUBLISHED_WORDS; i++)
        words[i] = cursor_u64(&in);

    struct asyncio_layout *layout = &look->asyncio->layout;
    *task_size = words[PUBLISHED_TASK_SIZE];
    layout->task_node = words[PUBLISHED_TASK_NODE];
    layout->interpreter_tasks = words[PUBLISHED_INTERPRETER_TASKS];
    layout->state_loop = words[PUBLISHED_STATE_LOOP];
    layout->state_tasks = words[PUBLISHED_STATE_TASKS];
    return !in.failed && words[PUBLISHED_TASK_NAME] == layout->task_name &&
           words[PUBLISHED_TASK_COROUTINE] == layout->task_coroutine;
}

static bool settle_layout(struct look *look, u64 task_type)
{
    const struct python_row *row = look->row;
    const struct known_layout *known = known_layouts;
    while (known->minor != row->minor)
        if (++known == known_layouts + array_count(known_layouts))
            return false;
    u64 waiter = row->object_size + known->task_waiter;
    look->asyncio->layout = (struct asyncio_layout){
        .future_state = row->object_size + known->future_state,
        .task_waiter = waiter,
        .task_coroutine = waiter + 8,
        .task_name = waiter + 16,
        .state_loop = row->awaits.state_loop,
    };
    u64 task_size = row->object_size + known->task_size;
    if (!known->task_size && !read_published(look, task_type, &task_size))
        return false;
    u64 future_type = python_read_field(&look->cached, task_type, row->inside.type_base);
    return python_read_field(&look->cached, task_type, row->type_size) == task_size &&
           python_read_field(&look->cached, future_type, row->type_size) ==
               row->object_size + known->future_size;
}

bool asyncio_find_module(struct look *look)
{
    struct asyncio *asyncio = look->asyncio;
    const struct python_heap *heap = &look->cached;
    if (asyncio->weak_set || asyncio->problem || !look->row->awaits.generator_frame)
        return asyncio->weak_set != 0;
    asyncio->interpreter =
        python_main_interpreter(heap, look->python->process.interpreters_address);
    u64 modules = python_read_field(heap, asyncio->interpreter, look->row->interpreter_modules);
    u64 signature = python_dict_signature(heap, modules);
    if (signature == asyncio->modules_without_it)
        return false;
    // Once the last of its modules is there, the others are whole.
    if (!module_globals(look, modules, "asyncio.unix_events")) {
        asyncio->modules_without_it = signature;
        return false;
    }

    u64 hint = 0;
    u64 globals = module_globals(look, modules, "asyncio.tasks");
    const char *name = look->row->minor == 11 ? "_all_tasks" : "_scheduled_tasks";
    u64 set = python_attribute(heap, python_dict_get(heap, globals, name, &hint), "data", &hint);
    if (asyncio_kind_of(look, heap, set) != OBJECT_SET)
        return false;
    u64 task_type = python_dict_get(heap, globals, "_CTask", &hint);
    asyncio->has_c_module = task_type != 0;
    if (task_type && !settle_layout(look, task_type))
        asyncio->problem =
            "its _asyncio module has an unknown layout, so no suspended task is shown";
    else
        asyncio->weak_set = set;
    return asyncio->weak_set != 0;
}

static u64 running_loop(struct look *look, u64 state)
{
    const struct python_heap *heap = &look->cached;
    struct asyncio *asyncio = look->asyncio;
    if (asyncio->layout.state_loop)
        return python_read_field(heap, state, (s64)asyncio->layout.state_loop);
    u64 loop = python_dict_get(heap, python_read_field(heap, state, look->row->awaits.state_dict),
                               "__asyncio_running_event_loop__", &asyncio->keys.running_loop);
    if (asyncio_kind_of(look, heap, loop) != OBJECT_LOOP_HOLDER)
        return loop;
    // In 3.11 the child of a fork keeps its parent's loop, and tells it from its own by the pid.
    u32 pid = (u32)python_read_field(heap, loop, look->row->object_size + 8);
    return pid == look->source->inner_pid ? python_read_field(heap, loop, look->row->object_size)
                                          : 0;
}

bool asyncio_find_threads(struct look *look)
{
    const struct python_heap *heap = &look->cached;
    const struct python_layout *layout = &look->row->layout;
    bool has_c_module = look->asyncio->has_c_module, any = !has_c_module;
    u64 state = python_read_field(heap, look->asyncio->interpreter, layout->interpreter_threads);
    while (state && look->threads.count < MAX_THREADS) {
        u64 loop = has_c_module ? running_loop(look, state) : 0;
        if (asyncio_kind_of(look, heap, loop) == OBJECT_NONE)
            loop = 0;
        any |= loop != 0;
        u64 pthread_id = python_read_field(heap, state, layout->state_pthread_id);
        u64 tid = python_read_field(heap, state, layout->state_tid);
        vector_push(&look->threads, (struct loop_thread){ state, pthread_id, tid, loop });
        state = python_read_field(heap, state, layout->state_next);
    }
    return any;
}

const struct loop_thread *asyncio_thread_of(struct look *look, u64 loop)
{
    const struct python_heap *heap = &look->cached;
    struct asyncio *asyncio = look->asyncio;
    u64 id = asyncio->has_c_module
                 ? 0
                 : python_attribute(heap, loop, "_thread_id", &asyncio->keys.thread_id);
    u64 pthread_id = asyncio_read_int(look, heap, id);
    for (size_t i = 0; loop && i < look->threads.count; i++) {
        const struct loop_thread *thread = &look->threads.items[i];
        if (pthread_id ? thread->pthread_id == pthread_id : thread->loop == loop)
            return thread;
    }
    return NULL;
}
