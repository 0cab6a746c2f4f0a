#include "dump/snapshot.h"

#include "runtime/python/inspect/lock_owners.h"
#include "target/proc/libc_threads.h"

struct view *snapshot_add_view(struct snapshot *snapshot, u32 tid, u32 inner_tid)
{
    vector_push(&snapshot->views, (struct view){
                                      .tid = tid,
                                      .inner_tid = inner_tid,
                                      .state = "",
                                      .call.number = -1,
                                      .memory = cached_memory_of(snapshot->memory),
                                  });
    return &vector_last(&snapshot->views);
}

void snapshot_find_states(struct snapshot *snapshot)
{
    snapshot->states = map_of(u64, u64);
    if (snapshot->process->python)
        python_list_states(snapshot->process->python, snapshot->memory, &snapshot->states);
}

static u64 read_owner(const struct snapshot *snapshot, const struct lock_wait *wait)
{
    u64 word;
    switch (wait->owner_form) {
    case OWNER_TID:
        return pthread_read_owner(snapshot->memory, wait->owner);
    case OWNER_PTHREAD_ID:
        return memory_read(snapshot->memory, wait->owner, &word, sizeof(word)) ? word : 0;
    case OWNER_STATE:
        return python_read_owner(snapshot->process->python, snapshot->memory, wait->owner);
    default:
        return wait->owner;
    }
}

void snapshot_read_owners(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->views.count; i++) {
        struct view *view = &snapshot->views.items[i];
        view->owner = view->wait.kind == LOCK_NONE ? 0 : read_owner(snapshot, &view->wait);
    }
}

void view_clear(struct view *view)
{
    cached_memory_clear(&view->memory);
    buffer_free(&view->kernel);
    vector_free(&view->native.frames);
    vector_free(&view->python.frames);
    vector_free(&view->places);
    for (size_t i = 0; i < view->locals.count; i++)
        vector_free(&view->locals.items[i]);
    vector_free(&view->locals);
    view->native.end = END_UNKNOWN;
    view->python.outcome = (struct python_outcome){ 0 };
    view->start.known = 0;
    view->call = (struct system_call){ .number = -1 };
    view->wait = (struct lock_wait){ 0 };
    view->problem = NULL;
    view->is_stale = false;
}

void snapshot_free(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->views.count; i++)
        view_clear(&snapshot->views.items[i]);
    vector_free(&snapshot->views);
    map_free(&snapshot->states);
}

void view_set_registers(struct view *view, const struct thread_registers *registers)
{
    view->start = (struct native_walk){
        .registers = registers->registers,
        .known = ALL_REGISTERS,
        .interrupted = 1,
    };
    view->thread_pointer = registers->thread_pointer;
    view->call = system_call_of(registers);
}

void view_walk_native(const struct snapshot *snapshot, struct view *view)
{
    struct raw_sample raw = {
        .time_ns = snapshot->time_ns,
        .native_status = NATIVE_MORE,
        .resume = &view->start,
        .memory = &view->memory.memory,
    };
    native_stack_complete(&view->native, &snapshot->collector->rules, snapshot->process, &raw,
                          &(struct code_observer){ 0 });
}

static bool may_be_in_interpreter(const struct view *view, const struct python_process *python)
{
    const struct native_stack *native = &view->native;
    for (size_t i = 0; i < native->frames.count; i++) {
        u64 address = native->frames.items[i].address;
        if (address >= python->text_start && address < python->text_end)
            return true;
    }
    return !native->frames.count || native->end != END_ROOT;
}

void view_walk_python(const struct snapshot *snapshot, struct view *view)
{
    if (!snapshot->process->python)
        return;
    const struct python_process *python = python_describe(snapshot->process->python);
    const u64 *hint = map_find(&snapshot->states, &view->thread_pointer);
    struct python_thread thread = {
        .thread_pointer = view->thread_pointer,
        .known_state = hint ? *hint : 0,
        .stack_pointer = view->start.known ? view->start.registers.general[REGISTER_SP] : 0,
        .tid = view->inner_tid,
        .in_interpreter = may_be_in_interpreter(view, python),
    };
    view->python.places = &view->places;
    python_walker_run(&view->python, &view->memory.memory, python, &thread);
}

static void read_locals(const struct snapshot *snapshot, struct view *view)
{
    vector_resize(&view->locals, view->python.frames.count);
    for (size_t i = 0; i < view->python.frames.count; i++) {
        const struct python_frame *frame = &view->python.frames.items[i];
        if (frame->kind == PYTHON_FRAME_CODE)
            python_locals_read(snapshot->process->python, &view->memory.memory, frame->address,
                               view->places.items[i], snapshot->options->value_limit,
                               snapshot->texts, &view->locals.items[i]);
    }
}

static void find_wait(struct python *python, struct view *view)
{
    struct memory *memory = &view->memory.memory;
    struct futex_wait futex;
    // A thread that wakes from its wait for the GIL only goes on to wait again, or to take it.
    if (!system_call_futex_wait(&view->call, &futex) ||
        (python && python_awaits_gil(python, memory, &futex, &view->wait)) ||
        !view->call.is_blocked || pthread_find_wait(memory, &futex, &view->wait))
        return;
    const struct python_frame *frame = view->python.frames.items;
    u64 sp = view->start.registers.general[REGISTER_SP];
    if (!python || python_awaits_rlock(python, memory, &futex, sp, &view->wait))
        return;
    if (view->python.frames.count && frame->kind == PYTHON_FRAME_CODE)
        python_awaits_thread(python, memory, &futex, frame, view->places.items[0], &view->wait);
}

void view_read_details(const struct snapshot *snapshot, struct view *view)
{
    if (snapshot->options->value_limit)
        read_locals(snapshot, view);
    find_wait(snapshot->process->python, view);
}
