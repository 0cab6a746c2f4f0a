#include "dump/snapshot.h"

#include "target/proc/libc_threads.h"

struct thread_capture *snapshot_add_capture(struct snapshot *snapshot, u32 tid, u32 inner_tid)
{
    vector_push(&snapshot->captures, (struct thread_capture){
                                         .tid = tid,
                                         .inner_tid = inner_tid,
                                         .state = "",
                                         .call.number = -1,
                                         .memory = cached_memory_of(snapshot->memory),
                                     });
    return &vector_last(&snapshot->captures);
}

void snapshot_find_hints(struct snapshot *snapshot)
{
    const struct runtime_configs *configs = runtime_set_configs(snapshot->process->runtimes);
    for (u32 i = 0; i < configs->count; i++) {
        snapshot->hints[i] = map_of(u64, u64);
        managed_list_threads(&configs->items[i], snapshot->memory, &snapshot->hints[i]);
    }
}

static u64 read_owner(const struct snapshot *snapshot, const struct lock_wait *wait)
{
    const struct runtime *runtime = runtime_set_with_gil(snapshot->process->runtimes);
    u64 word;
    switch (wait->owner_form) {
    case OWNER_TID:
        return pthread_read_owner(snapshot->memory, wait->owner);
    case OWNER_PTHREAD_ID:
        return memory_read(snapshot->memory, wait->owner, &word, sizeof(word)) ? word : 0;
    case OWNER_STATE:
        return runtime->ops->gil->read_owner(runtime, snapshot->memory, wait->owner);
    default:
        return wait->owner;
    }
}

void snapshot_read_owners(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->captures.count; i++) {
        struct thread_capture *capture = &snapshot->captures.items[i];
        capture->owner = capture->wait.kind == LOCK_NONE ? 0 : read_owner(snapshot, &capture->wait);
    }
}

void capture_clear(struct thread_capture *capture)
{
    cached_memory_clear(&capture->memory);
    buffer_free(&capture->kernel);
    native_stack_free(&capture->native);
    managed_stack_free(&capture->managed);
    vector_free(&capture->frame_addresses);
    for (size_t i = 0; i < capture->locals.count; i++)
        vector_free(&capture->locals.items[i].variables);
    vector_free(&capture->locals);
    capture->native.end = END_UNKNOWN;
    capture->start.known = 0;
    capture->call = (struct system_call){ .number = -1 };
    capture->wait = (struct lock_wait){ 0 };
    capture->problem = NULL;
    capture->is_stale = false;
}

void snapshot_free(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->captures.count; i++)
        capture_clear(&snapshot->captures.items[i]);
    vector_free(&snapshot->captures);
    for (u32 i = 0; i < PROCESS_RUNTIME_LIMIT; i++)
        map_free(&snapshot->hints[i]);
}

void capture_set_registers(struct thread_capture *capture, const struct thread_registers *registers,
                           u64 thread_pointer)
{
    capture->start = (struct native_walk){
        .registers = registers->registers,
        .known = ALL_REGISTERS,
        .interrupted = 1,
    };
    capture->thread_pointer = thread_pointer;
    capture->call = system_call_of(registers);
}

struct managed_outcome capture_gil_outcome(const struct snapshot *snapshot,
                                           const struct thread_capture *capture)
{
    return runtime_outcome(runtime_set_with_gil(snapshot->process->runtimes),
                           capture->managed.outcomes);
}

struct raw_sample capture_sample(const struct snapshot *snapshot, struct thread_capture *capture)
{
    return (struct raw_sample){
        .time_ns = snapshot->time_ns,
        .pid = snapshot->process->pid,
        .tid = capture->tid,
        .thread_pointer = capture->thread_pointer,
        .native_status = NATIVE_MORE,
        .resume = &capture->start,
        .mappings_are_checked = true,
        .managed = managed_stack_walks(&capture->managed),
        .memory = &capture->memory.memory,
        .present = snapshot->memory,
    };
}

void capture_walk_native(const struct snapshot *snapshot, struct thread_capture *capture)
{
    struct raw_sample raw = capture_sample(snapshot, capture);
    collector_walk_native(snapshot->collector, snapshot->process, &raw, &capture->native);
}

void capture_walk_managed(const struct snapshot *snapshot, struct thread_capture *capture)
{
    struct walk_request request = {
        .configs = runtime_set_configs(snapshot->process->runtimes),
        .memory = &capture->memory.memory,
        .thread_pointer = capture->thread_pointer,
        .stack_pointer = capture->start.known ? capture->start.registers.general[REGISTER_SP] : 0,
        .vm_register = capture->start.known >> REGISTER_VM_PC & 1
                           ? capture->start.registers.general[REGISTER_VM_PC]
                           : 0,
        .inner_tid = capture->inner_tid,
        .native = capture->native.frames.items,
        .native_count = capture->native.end == END_ROOT ? capture->native.frames.count : 0,
    };
    for (u32 i = 0; i < request.configs->count; i++) {
        const u64 *hint = map_find(&snapshot->hints[i], &capture->thread_pointer);
        request.hints.items[i] = hint ? *hint : 0;
    }
    capture->managed.frame_addresses = &capture->frame_addresses;
    managed_stack_walk(&capture->managed, &request);
    capture->managed.frame_addresses = NULL; // Captures move.
}

static void read_locals(const struct snapshot *snapshot, struct thread_capture *capture)
{
    vector_resize(&capture->locals, capture->managed.frames.count);
    for (struct code_cursor code = { 0 }; managed_stack_next_code(&capture->managed, &code);) {
        struct runtime *runtime = runtime_set_find(snapshot->process->runtimes, code.runtime);
        struct locals_request request = { code.frame, capture->frame_addresses.items[code.index],
                                          snapshot->options->value_limit, snapshot->texts };
        if (runtime->ops->read_locals)
            runtime->ops->read_locals(runtime, &capture->memory.memory, &request,
                                      &capture->locals.items[code.index].variables);
    }
}

static void find_runtime_wait(const struct runtime_set *runtimes, struct thread_capture *capture,
                              const struct futex_wait *futex)
{
    size_t first = 0;
    for (u32 i = 0; i < runtime_set_configs(runtimes)->count; i++) {
        struct runtime *runtime = runtimes->items[i];
        size_t count = capture->managed.outcomes[i].frame_count;
        struct blocked_frame blocked = { futex, capture->start.registers.general[REGISTER_SP], NULL,
                                         0 };
        if (count && capture->managed.frames.items[first].kind == MANAGED_CODE) {
            blocked.frame = &capture->managed.frames.items[first];
            blocked.frame_address = capture->frame_addresses.items[first];
        }
        if (runtime->ops->find_lock_wait &&
            runtime->ops->find_lock_wait(runtime, &capture->memory.memory, &blocked,
                                         &capture->wait))
            return;
        first += count;
    }
}

static void find_wait(const struct runtime_set *runtimes, struct thread_capture *capture)
{
    struct memory *memory = &capture->memory.memory;
    struct runtime *with_gil = runtime_set_with_gil(runtimes);
    struct futex_wait futex;
    if (!system_call_futex_wait(&capture->call, &futex))
        return;
    // A thread that wakes from its wait for the GIL only goes on to wait again, or to take it.
    if (with_gil && with_gil->ops->gil->find_wait(with_gil, memory, futex.address, &capture->wait))
        return;
    if (capture->call.is_blocked && !pthread_find_wait(memory, &futex, &capture->wait))
        find_runtime_wait(runtimes, capture, &futex);
}

void capture_read_details(const struct snapshot *snapshot, struct thread_capture *capture)
{
    if (snapshot->options->value_limit)
        read_locals(snapshot, capture);
    find_wait(snapshot->process->runtimes, capture);
}
