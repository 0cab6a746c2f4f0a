#include "collect/stack/merge.h"

#include <string.h>

#include "base/text.h"
#include "bpf/shared.h"
#include "collect/stack/frame_pointers.h"
#include "runtime/python/asyncio/roles.h"
#include "runtime/python/symbolize.h"
#include "target/memory/copied_memory.h"
#include "target/proc/procfs.h"

// One sample under construction.
struct build {
    struct symbolizer *symbolizer;
    struct process *process;
    const struct raw_sample *raw;

    // The task is the innermost coroutine that an event loop's step has called.
    function_id task;
    bool task_is_settled;
    function_id called_coroutine; // The last Python frame's function, if that is a coroutine.
    bool passed_uvloop;           // Since that frame.
};

void stack_builder_free(struct stack_builder *builder)
{
    vector_free(&builder->joined);
}

static void push_named(const struct build *build, frame_id frame)
{
    vector_push(&build->symbolizer->queue.frames,
                (struct pending_frame){ .kind = PENDING_NAMED, .named = frame });
}

static const struct mapping *mapping_at(const struct build *build, u64 address)
{
    return address_space_find(&build->process->space, address, build->raw->time_ns);
}

static void push_native(const struct build *build, u64 address)
{
    const struct mapping *mapping = mapping_at(build, address);
    if (address == SKIPPED_FRAMES) {
        push_named(build, symbolizer_mark(build->symbolizer, "[unknown frames]"));
        return;
    }
    if (!mapping) {
        push_named(build, symbolizer_lost(build->symbolizer, FUNCTION_NATIVE, 0));
        return;
    }
    struct pending_frame frame = {
        .kind = mapping->module ? PENDING_FILE : PENDING_GENERATED,
        .address = address - mapping->bias,
        .module = mapping->module,
    };
    vector_push(&build->symbolizer->queue.frames, frame);
}

static const char *file_name_at(const struct build *build, u64 address)
{
    const struct mapping *mapping = mapping_at(build, address);
    return mapping && mapping->module ? text_base_name(mapping->module->path) : "";
}

// `role` is that of the caller of the last Python frame.
static void note_caller(struct build *build, enum asyncio_role role)
{
    if (build->task_is_settled || (role != ASYNCIO_STEPS && role != ASYNCIO_FORKED))
        return;
    build->task = role == ASYNCIO_STEPS ? build->called_coroutine : 0;
    build->task_is_settled = build->task || role == ASYNCIO_FORKED;
}

static void push_python(struct build *build, const struct python_frame *frame)
{
    struct live_memory live = live_memory_of(build->raw->tid);
    struct layered_memory memory = layered_memory_of(build->raw->memory, &live.memory);
    struct named_python_frame named =
        python_symbolize_frame(build->symbolizer, build->process, &memory.memory, frame);
    push_named(build, named.frame);

    // Between two coroutines, uvloop's code is one of its own coroutines and not its loop.
    note_caller(build, build->passed_uvloop && !named.coroutine ? ASYNCIO_STEPS : named.role);
    build->called_coroutine = named.coroutine;
    build->passed_uvloop = false;
}

static void note_native_caller(struct build *build, u64 address)
{
    if (!build->called_coroutine || build->task_is_settled)
        return;
    const char *name = file_name_at(build, address);
    if (text_starts_with(name, "_asyncio.cpython-"))
        note_caller(build, ASYNCIO_STEPS);
    else if (text_starts_with(name, "loop.cpython-"))
        build->passed_uvloop |=
            strstr(mapping_at(build, address)->module->path, "/uvloop/") != NULL;
}

static bool switches_stacks(void *build, u64 address)
{
    const char *name = file_name_at(build, address);
    return text_starts_with(name, "_greenlet.") || text_starts_with(name, "greenlet.");
}

static void judge_python(const struct raw_sample *raw, enum join_result result, struct sample *out)
{
    static const u8 gil_states[] = {
        [PYTHON_GIL_UNKNOWN] = GIL_UNREADABLE,
        [PYTHON_GIL_THIS_THREAD] = GIL_THIS_THREAD,
        [PYTHON_GIL_OTHER_THREAD] = GIL_OTHER_THREAD,
        [PYTHON_GIL_NOBODY] = GIL_NOBODY,
        [PYTHON_GIL_NOT_INITIALISED] = GIL_NOT_INITIALISED,
        [PYTHON_GIL_UNREADABLE] = GIL_UNREADABLE,
        [PYTHON_GIL_DISABLED] = GIL_DISABLED,
    };

    struct python_outcome outcome = raw->python_outcome;
    out->gil = outcome.gil < array_count(gil_states) ? gil_states[outcome.gil] : GIL_UNREADABLE;
    if (outcome.found != PYTHON_FOUND_NONE) {
        out->state_match = result == JOIN_MISMATCH ? MATCH_NO : MATCH_YES;
        out->pthread_match = outcome.found == PYTHON_FOUND_BY_PTHREAD_ID ? MATCH_YES : MATCH_NO;
    }

    if (result == JOIN_OWN_ROOT)
        out->end = END_ROOT;
    else if (result == JOIN_CUT && outcome.end == PYTHON_END_TOO_DEEP)
        out->end = END_TOO_DEEP;
    else if (result == JOIN_CUT || (result == JOIN_MISMATCH && !raw->walked_python))
        out->end = END_MANAGED_UNREADABLE;
    else if (result == JOIN_MISMATCH)
        out->end = END_MANAGED_MISMATCH;
}

static void push_joined(struct build *build, const struct native_stack *native,
                        joined_frames *joined, struct sample *out)
{
    const struct raw_sample *raw = build->raw;
    struct python_stacks stacks = {
        .native = native->frames.items,
        .native_count = native->frames.count,
        .native_whole = native->end == END_ROOT,
        .python = raw->python,
        .python_count = native->end == END_CODE_CHANGED ? 0 : raw->python_count,
        .outcome = raw->python_outcome,
        .switches_stacks = switches_stacks,
        .context = build,
    };
    judge_python(raw, python_join(build->process->python, &stacks, joined), out);

    out->managed = MANAGED_OUTSIDE;
    for (size_t i = 0; i < joined->count; i++) {
        struct joined_frame frame = joined->items[i];
        if (frame.kind == JOINED_NATIVE) {
            u64 address = stacks.native[frame.index].address;
            push_native(build, address);
            note_native_caller(build, address);
        } else if (frame.kind == JOINED_PYTHON) {
            push_python(build, &stacks.python[frame.index]);
            out->managed = MANAGED_INSIDE;
        } else {
            push_named(build, symbolizer_mark(build->symbolizer, "[garbage collection]"));
            build->called_coroutine = 0;
        }
    }
    out->task = build->task;
}

// The kernel does not say whether it reached the end, so a stack at the limit counts as cut.
static bool push_kernel(struct stack_builder *builder, const struct raw_sample *raw)
{
    if (!raw->kernel_count)
        return true;
    if (!raw->kernel_limit && !builder->kernel_limit)
        builder->kernel_limit = min_u64(
            (u64)procfs_setting("/proc/sys/kernel/perf_event_max_stack", -1), KERNEL_FRAME_LIMIT);
    size_t limit = raw->kernel_limit ? raw->kernel_limit : builder->kernel_limit;
    for (size_t i = 0; i < min_u64(raw->kernel_count, limit); i++)
        vector_push(
            &builder->symbolizer->queue.frames,
            (struct pending_frame){ .kind = PENDING_KERNEL, .address = raw->kernel[i] - (i > 0) });
    return raw->kernel_count < limit;
}

void stack_builder_add(struct stack_builder *builder, struct process *process,
                       const struct raw_sample *raw, const struct native_stack *native,
                       struct sample *out)
{
    struct build build = { .symbolizer = builder->symbolizer, .process = process, .raw = raw };
    bool kernel_is_whole = push_kernel(builder, raw);
    // With no frame outside it, the mark at the root says the same.
    if (!kernel_is_whole && (native->frames.count || native->end != END_TOO_DEEP))
        push_named(&build, symbolizer_mark(build.symbolizer, "[truncated stack]"));

    if (raw->mark)
        push_named(&build, symbolizer_mark(build.symbolizer, raw->mark));

    out->end = (u8)native->end;
    if (process->python && !raw->lacks_python) {
        push_joined(&build, native, &builder->joined, out);
        if (out->end == END_NOT_PAUSED && out->managed == MANAGED_INSIDE)
            out->end = END_ROOT;
    } else {
        for (size_t i = 0; i < native->frames.count; i++)
            push_native(&build, native->frames.items[i].address);
    }

    enum stack_status status = stack_end_status(out->end);
    if (status != STACK_COMPLETE)
        push_named(&build,
                   symbolizer_mark(build.symbolizer, status == STACK_TRUNCATED ? "[truncated stack]"
                                                                               : "[stack error]"));
    else if (!kernel_is_whole)
        out->end = END_TOO_DEEP;
}
