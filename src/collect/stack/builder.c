#include "collect/stack/builder.h"

#include "bpf/shared.h"
#include "collect/stack/frame_pointers.h"
#include "collect/stack/registered_code.h"
#include "collect/stack/sample_labels.h"
#include "collect/stack/symbolizer_managed.h"
#include "runtime/api/tasks.h"
#include "target/memory/copied_memory.h"
#include "target/proc/procfs.h"

// One sample under construction.
struct build {
    struct symbolizer *symbolizer;
    struct process *process;
    const struct raw_sample *raw;
    struct memory *memory;         // That managed frames are named from.
    struct managed_namer namer;    // Of the last managed frame.
    const struct mapping *mapping; // Of the last native frame.
    bool has_managed, is_in_sleep, has_gap;
    u64 stepped_sp;  // Of the last frame that a JIT has stepped from.
    u32 unset_bytes; // Of the last managed frame.

    // The task is the innermost coroutine that an event loop's step has called.
    function_id task;
    bool task_is_settled;
    function_id called_coroutine; // The last managed frame's function, if that is a coroutine.
    bool passed_loop;             // Native code of an event loop, since that frame.
};

void stack_builder_free(struct stack_builder *builder)
{
    merger_free(&builder->merger);
}

static void push_named(const struct build *build, frame_id frame)
{
    vector_push(&build->symbolizer->queue.frames,
                (struct pending_frame){ .kind = PENDING_NAMED, .named = frame });
}

static const struct mapping *mapping_at(struct build *build, u64 address)
{
    const struct address_space *space = &build->process->space;
    const struct mapping *last = build->mapping;
    if (!last || space->replaced.count || address < last->start || address >= last->end)
        build->mapping = address_space_find(space, address, build->raw->time_ns);
    return build->mapping;
}

static void push_native(struct build *build, u64 address)
{
    const struct mapping *mapping = mapping_at(build, address);
    if (address == SKIPPED_FRAMES) {
        push_named(build, symbolizer_mark(build->symbolizer, "[unknown frames]"));
        return;
    }
    if (address == MISSING_FRAMES) {
        push_named(build, symbolizer_mark(build->symbolizer, "[missing frames]"));
        build->has_gap = true;
        return;
    }
    if (!mapping) {
        push_named(build, symbolizer_lost(build->symbolizer, FUNCTION_NATIVE, 0));
        return;
    }
    frame_id registered =
        mapping->module
            ? 0
            : registered_code_frame(build->symbolizer->writer, build->process, build->raw, address);
    if (registered) {
        push_named(build, registered);
        return;
    }
    struct pending_frame frame = {
        .kind = mapping->module ? PENDING_FILE : PENDING_GENERATED,
        .address = address - mapping->bias,
        .module = mapping->module,
    };
    vector_push(&build->symbolizer->queue.frames, frame);
}

// For the frame that was last pushed. What a runtime with a JIT of fixed frames calls is that
// JIT's, and so is what stands in place of an eval frame.
static void note_compiled(struct build *build, u64 caller)
{
    struct pending_frame *frame = &vector_last(&build->symbolizer->queue.frames);
    if (frame->kind != PENDING_GENERATED)
        return;
    const struct runtime *runtime = runtime_set_with_fixed_frames(build->process->runtimes);
    if (runtime && caller >= runtime->config.text_start && caller < runtime->config.text_end)
        frame->kind = PENDING_COMPILED;
    const struct runtime_set *set = build->process->runtimes;
    for (u32 i = 0; i < set->configs.count; i++) {
        struct runtime *each = set->items[i];
        if (each->eval_body && each->ops->classify(each, caller) == NATIVE_CALLS_EVAL)
            frame->kind = PENDING_COMPILED;
    }
}

static const char *path_at(void *build, u64 address)
{
    const struct mapping *mapping = mapping_at(build, address);
    return mapping && mapping->module ? mapping->module->path : "";
}

static u64 function_at(void *build, u64 address)
{
    const struct mapping *mapping = mapping_at(build, address);
    u64 start, end;
    if (!mapping || !mapping->module || !mapping->module->elf ||
        !unwind_table_function(mapping->module->unwind, address - mapping->bias, &start, &end))
        return 0;
    return start + mapping->bias;
}

// `role` is that of the caller of the last managed frame.
static void note_caller(struct build *build, enum task_role role)
{
    if (build->task_is_settled || (role != TASK_ROLE_STEPS && role != TASK_ROLE_FORKED))
        return;
    build->task = role == TASK_ROLE_STEPS ? build->called_coroutine : 0;
    build->task_is_settled = build->task || role == TASK_ROLE_FORKED;
}

static void push_managed(struct build *build, u32 runtime_id, const struct managed_frame *frame)
{
    if (!build->namer.runtime || build->namer.runtime->config.runtime != runtime_id)
        build->namer = managed_namer_of(build->symbolizer, build->process,
                                        runtime_set_find(build->process->runtimes, runtime_id));
    struct named_frame named = managed_namer_name(&build->namer, build->memory, frame);
    for (u32 i = 0; i < named.count; i++)
        push_named(build, named.frames[i]);
    build->is_in_sleep |= named.is_sleep && !build->has_managed;
    build->has_managed |= named.is_managed;
    build->unset_bytes = named.unset_bytes;

    note_caller(build, build->passed_loop && !named.coroutine ? TASK_ROLE_STEPS : named.task_role);
    build->called_coroutine = named.coroutine;
    build->passed_loop = false;
}

static void note_native_caller(struct build *build, u64 address)
{
    if (!build->called_coroutine || build->task_is_settled)
        return;
    const struct runtime *runtime = runtime_set_with_event_loops(build->process->runtimes);
    enum task_role role =
        runtime ? runtime->ops->tasks->native_role(path_at(build, address)) : TASK_ROLE_NONE;
    note_caller(build, role);
    build->passed_loop |= role == TASK_ROLE_LOOP;
}

static void judge_gil(const struct build *build, struct sample *out)
{
    const struct runtime *runtime = runtime_set_with_gil(build->process->runtimes);
    u8 gil = runtime_outcome(runtime, build->raw->managed.outcomes).gil;
    if (runtime)
        out->gil = gil != GIL_UNKNOWN && gil < GIL_STATE_COUNT ? gil : GIL_UNREADABLE;
}

static void judge_merge(struct merge_verdict verdict, struct sample *out)
{
    struct managed_outcome outcome = verdict.outcome;
    if (outcome.found != FOUND_NONE) {
        out->state_match = verdict.result == MERGE_MISMATCH ? MATCH_NO : MATCH_YES;
        out->pthread_match = outcome.found == FOUND_BY_THREAD_POINTER ? MATCH_YES : MATCH_NO;
    }

    if (verdict.result == MERGE_OWN_ROOT)
        out->end = END_ROOT;
    else if (verdict.result == MERGE_CUT && outcome.end == MANAGED_END_TOO_DEEP)
        out->end = END_TOO_DEEP;
    else if (verdict.result == MERGE_CUT || (verdict.result == MERGE_MISMATCH && !outcome.runtime))
        out->end = END_MANAGED_UNREADABLE;
    else if (verdict.result == MERGE_MISMATCH)
        out->end = END_MANAGED_MISMATCH;
}

void stack_builder_keep_names(struct process *process, const struct raw_sample *raw)
{
    for (u32 slot = 0; slot < PROCESS_RUNTIME_LIMIT; slot++) {
        struct managed_part part = managed_walks_part(&raw->managed, slot);
        struct runtime *runtime = runtime_set_find(process->runtimes, part.outcome.runtime);
        for (u32 i = 0; runtime && runtime->ops->symbolize && i < part.outcome.frame_count; i++) {
            const struct managed_frame *frame = &raw->managed.frames[part.start + i];
            if (frame->kind == MANAGED_CODE)
                runtime->ops->symbolize(runtime, raw->memory, frame, &(struct managed_symbol){ 0 });
        }
    }
}

static bool leaves_out_code(const struct merger *merger, const struct managed_walks *walks)
{
    struct managed_part last = managed_walks_part(walks, PROCESS_RUNTIME_LIMIT - 1);
    size_t walked = 0, shown = 0;
    for (u32 i = 0; i < last.start + last.outcome.frame_count; i++)
        walked += walks->frames[i].kind == MANAGED_CODE;
    for (size_t i = 0; i < merger->frames.count; i++)
        shown += merger->frames.items[i].kind == MERGED_MANAGED;
    return shown < walked;
}

static void push_merged(struct build *build, const struct native_stack *native,
                        struct merger *merger, struct sample *out)
{
    struct merge_input input = {
        .native = native->frames.items,
        .native_count = native->frames.count,
        .native_whole = native->end == END_ROOT,
        .path_at = path_at,
        .function_at = function_at,
        .context = build,
    };
    struct managed_walks walks = build->raw->managed;
    for (u32 i = 0; native->end == END_CODE_CHANGED && i < PROCESS_RUNTIME_LIMIT; i++)
        walks.outcomes[i].frame_count = 0;
    judge_merge(merger_run(merger, build->process->runtimes, &input, &walks), out);
    judge_gil(build, out);
    if (leaves_out_code(merger, &build->raw->managed))
        stack_builder_keep_names(build->process, build->raw);

    for (size_t i = 0; i < merger->frames.count; i++) {
        struct merged_frame frame = merger->frames.items[i];
        const struct stepped_frame *step =
            frame.kind == MERGED_NATIVE ? native_stack_step_at(native, frame.index) : NULL;
        if (step && input.native[frame.index].sp - build->stepped_sp - 1 < build->unset_bytes)
            continue;
        build->stepped_sp = step ? input.native[frame.index].sp : 0;
        if (step && step->code.kind == MANAGED_MISSING) {
            push_native(build, MISSING_FRAMES);
        } else if (step && step->code.id &&
                   runtime_set_find(build->process->runtimes, step->runtime)) {
            push_managed(build, step->runtime, &step->code);
        } else if (frame.kind == MERGED_NATIVE) {
            u64 address = input.native[frame.index].address;
            push_native(build, address);
            if (frame.index + 1 < input.native_count)
                note_compiled(build, input.native[frame.index + 1].address);
            note_native_caller(build, address);
        } else if (frame.kind == MERGED_MANAGED) {
            push_managed(build, frame.runtime, &walks.frames[frame.index]);
        } else {
            push_named(build, symbolizer_mark(build->symbolizer, "[garbage collection]"));
            build->called_coroutine = 0;
        }
    }
    out->managed = build->has_managed ? MANAGED_INSIDE : MANAGED_OUTSIDE;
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
    // The thread may have ended since, or else the main one.
    struct live_memory live, leader = live_memory_of(raw->pid);
    struct layered_memory either =
        layered_memory_of(raw_sample_present(raw, &live), &leader.memory);
    struct layered_memory memory = layered_memory_of(raw->memory, raw->present ?: &either.memory);
    struct build build = {
        .symbolizer = builder->symbolizer, .process = process, .raw = raw, .memory = &memory.memory
    };
    bool kernel_is_whole = push_kernel(builder, raw);
    // With no frame outside it, the mark at the root says the same.
    if (!kernel_is_whole && (native->frames.count || native->end != END_TOO_DEEP))
        push_named(&build, symbolizer_mark(build.symbolizer, "[truncated stack]"));

    if (raw->mark)
        push_named(&build, symbolizer_mark(build.symbolizer, raw->mark));

    out->end = (u8)native->end;
    if (process->runtimes && !raw->lacks_managed)
        out->scope = sample_labels_write(build.symbolizer->writer, &raw->managed);
    if (runtime_set_has_frames(process->runtimes) && !raw->lacks_managed) {
        push_merged(&build, native, &builder->merger, out);
        if (out->end == END_NOT_PAUSED && out->managed == MANAGED_INSIDE)
            out->end = END_ROOT;
    } else {
        for (size_t i = 0; i < native->frames.count; i++)
            push_native(&build, native->frames.items[i].address);
    }

    builder->is_in_sleep = build.is_in_sleep;

    enum stack_status status = stack_end_status(out->end);
    if (status != STACK_COMPLETE)
        push_named(&build,
                   symbolizer_mark(build.symbolizer, status == STACK_TRUNCATED ? "[truncated stack]"
                                                                               : "[stack error]"));
    else if (build.has_gap)
        out->end = END_MISSING_FRAMES;
    else if (!kernel_is_whole)
        out->end = END_TOO_DEEP;
}
