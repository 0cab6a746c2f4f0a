#include "collect/stack/unwind.h"

#include <string.h>

#include "collect/stack/fiber_root.h"
#include "collect/stack/frame_base.h"
#include "collect/stack/frame_pointers.h"
#include "collect/stack/generated_step.h"
#include "target/memory/walk_port.h"
#include "walk/native.h"

enum { CODE_COPY_BYTES = 2048 };

void native_stack_free(struct native_stack *stack)
{
    vector_free(&stack->frames);
    vector_free(&stack->steps);
}

static int compare_index(const void *index, const void *step)
{
    return compare_u64(*(const size_t *)index, ((const struct stepped_frame *)step)->index);
}

const struct stepped_frame *native_stack_step_at(const struct native_stack *stack, size_t index)
{
    return stack->steps.count ? bsearch(&index, stack->steps.items, stack->steps.count,
                                        sizeof(*stack->steps.items), compare_index)
                              : NULL;
}

static enum stack_end end_of(enum native_status status, bool over_copy)
{
    switch (status) {
    case NATIVE_ROOT:
        return END_ROOT;
    case NATIVE_TOO_DEEP:
        return END_TOO_DEEP;
    case NATIVE_NO_RULE:
        return END_NO_UNWIND_INFO;
    case NATIVE_UNREADABLE:
        return over_copy ? END_COPY_EXHAUSTED : END_UNREADABLE_STACK;
    case NATIVE_BAD_JIT_FRAME:
        return END_MANAGED_UNREADABLE;
    default:
        return END_BAD_FRAME;
    }
}

// The source's tables lag behind the process. A step through code that was replaced in between
// used the old code's rule, which is only good if the new code's is the same.
static bool step_was_right(struct rule_cache *rules, const struct process *process,
                           const struct raw_sample *sample, u64 address)
{
    const struct address_space *space = &process->space;
    const struct mapping *assumed = address_space_find(space, address, sample->tables_as_of_ns);
    const struct mapping *actual = address_space_find(space, address, sample->time_ns);
    if (assumed == actual || !assumed || !actual)
        return assumed == actual;
    struct unwind_rule used = rule_cache_find_mapped(rules, assumed, address);
    struct unwind_rule right = rule_cache_find_mapped(rules, actual, address);
    return memcmp(&used, &right, sizeof(used)) == 0;
}

// False if the stack had to be cut.
static bool take_walked_frames(struct native_stack *out, struct rule_cache *rules,
                               const struct process *process, const struct raw_sample *sample)
{
    bool own_tables = sample->tables_as_of_ns != 0;
    bool all_wrong =
        sample->tables_were_torn || (own_tables && sample->tables_as_of_ns < process->exec_ns);
    bool suspect = own_tables && process->space.replaced.count;

    for (size_t i = 0; i < sample->native_count; i++) {
        struct native_frame frame = sample->native[i];
        vector_push(&out->frames, frame);
        size_t next_step = out->steps.count;
        bool is_stepped = next_step < sample->step_count && sample->steps[next_step].index == i;
        if (is_stepped && !all_wrong)
            vector_push(&out->steps, sample->steps[next_step]);
        if (all_wrong ||
            (suspect && !is_stepped && !step_was_right(rules, process, sample, frame.address)))
            return false;
    }
    return true;
}

// False if the frame is no JIT's.
static bool step_in_jit(struct native_stack *out, struct jit_walk *jit, struct native_walk *walk,
                        bool is_generated, enum native_status *status)
{
    struct jit_step step;
    u32 runtime = jit_walk_step(jit, walk, is_generated, &step);
    if (!runtime)
        return false;
    if (step.verdict == JIT_IN_COPY) {
        *status = jit_step_apply(walk, &step);
        return true;
    }
    if (out->steps.count >= MANAGED_FRAME_LIMIT) {
        *status = NATIVE_TOO_DEEP;
        return true;
    }
    vector_push(&out->steps, (struct stepped_frame){ (u32)out->frames.count, runtime, step.code });
    vector_push(&out->frames, native_walk_frame(walk));
    *status = jit_step_apply(walk, &step);
    return true;
}

// Whether it is code in a file that has a JIT's frame there.
static bool is_jit_builtin(struct rule_cache *rules, const struct jit_walk *jit,
                           const struct mapping *mapping, u64 address,
                           const struct code_observer *observer)
{
    if (!mapping || !mapping->module || !mapping->module->runtimes || !jit->configs->count ||
        !(rule_cache_find_mapped(rules, mapping, address).flags & RULE_JIT_FRAME))
        return false;
    if (observer->on_code)
        observer->on_code(observer->context, mapping->module, address - mapping->bias);
    return true;
}

static enum native_status step_in_generated_code(struct native_stack *out,
                                                 struct generated_walk *generated,
                                                 struct native_walk *walk,
                                                 const struct code_observer *observer)
{
    u64 sp = native_walk_frame(walk).sp;
    struct generated_step step = generated_walk_step(generated, walk);
    if (step.lasting.line && observer->on_generated_rule)
        observer->on_generated_rule(observer->context, &step.lasting);
    if (step.has_gap)
        vector_push(&out->frames, (struct native_frame){ MISSING_FRAMES, sp });
    return step.status;
}

static enum stack_end walk_on(struct native_stack *out, struct rule_cache *rules,
                              struct process *process, const struct raw_sample *sample,
                              const struct code_observer *observer)
{
    size_t limit = process->runtimes ? INTERPRETER_FRAME_LIMIT : FRAME_LIMIT;
    struct walk_port port = { .memory = sample->memory };
    struct native_walk walk = *sample->resume;
    struct live_memory live;
    struct jit_walk jit = {
        .configs = runtime_set_configs(sample->lacks_managed ? NULL : process->runtimes),
        .memory = sample->memory,
        .thread_pointer = sample->thread_pointer,
        .guesses = sample->managed.guesses,
        .guess_count = sample->managed.guess_count,
        .present = process->end_ns ? NULL : raw_sample_present(sample, &live),
    };
    struct generated_walk generated = { code_memory_of(process, sample), rules, 0 };
    enum native_status status = NATIVE_MORE;
    while (status == NATIVE_MORE) {
        if (out->frames.count >= limit)
            return END_TOO_DEEP;
        struct native_frame frame = native_walk_frame(&walk);
        const struct mapping *mapping =
            address_space_find(&process->space, frame.address, sample->time_ns);
        bool is_builtin = is_jit_builtin(rules, &jit, mapping, frame.address, observer);
        if (step_in_jit(out, &jit, &walk, is_builtin || (mapping && !mapping->module), &status))
            continue;
        // The innermost address is real wherever it lies. Any other may be a misreading.
        if (mapping || !out->frames.count)
            vector_push(&out->frames, frame);
        if (!mapping)
            return END_UNMAPPED_CODE;
        if (!mapping->module) {
            status = step_in_generated_code(out, &generated, &walk, observer);
            continue;
        }

        if (!process->end_ns)
            module_note_mapper(mapping->module,
                               (struct file_mapper){ process->pid, mapping->start, mapping->end });
        struct unwind_rule rule = rule_cache_find_mapped(rules, mapping, frame.address);
        if (mapping->module->elf && observer->on_code)
            observer->on_code(observer->context, mapping->module, frame.address - mapping->bias);
        if (sample->lacks_red_zone && out->frames.count == 1)
            native_skip_popped_registers(&walk, &rule);
        struct frame_query query = { rules, &process->space, sample, mapping, rule };
        if (!frame_base_recover(&query, &walk))
            return END_FRAME_SIZE_UNKNOWN;
        if (HAS_LINK_REGISTER && out->frames.count == 1 && rule.flags & RULE_RETURN_IN_REGISTER &&
            !native_walk_knows(&walk, (u16)rule.return_offset % REGISTER_COUNT))
            return END_LINK_UNKNOWN;
        status = native_walk_step(&walk, &port, &rule);
    }
    return end_of(status, true);
}

static bool ends_in_unreadable_file(const struct native_stack *stack, const struct process *process,
                                    u64 time_ns)
{
    const struct mapping *mapping =
        stack->frames.count
            ? address_space_find(&process->space, vector_last(&stack->frames).address, time_ns)
            : NULL;
    return mapping && mapping->module && !mapping->module->elf;
}

void native_stack_complete(struct native_stack *out, struct rule_cache *rules,
                           struct process *process, const struct raw_sample *sample,
                           const struct code_observer *observer)
{
    out->frames.count = out->steps.count = 0;
    if (sample->lacks_native)
        out->end = END_NOT_PAUSED;
    else if (sample->from_frame_pointers)
        out->end = frame_pointers_take(out, rules, process, sample);
    else if (!take_walked_frames(out, rules, process, sample))
        out->end = END_CODE_CHANGED;
    else if (sample->native_status == NATIVE_MORE)
        out->end = walk_on(out, rules, process, sample, observer);
    else
        out->end = end_of(sample->native_status, false);

    fiber_root_find(out, rules, &process->space, sample);
    if ((out->end == END_NO_UNWIND_INFO || out->end == END_NO_FRAME_POINTER) &&
        ends_in_unreadable_file(out, process, sample->time_ns))
        out->end = END_UNREADABLE_FILE;
}

void native_stack_drop_innermost(struct native_stack *stack, u64 start, u64 end)
{
    struct native_frame *frames = stack->frames.items;
    size_t limit = stack->steps.count ? stack->steps.items[0].index : stack->frames.count;
    size_t count = 0;
    while (count < limit && frames[count].address >= start && frames[count].address < end)
        count++;
    if (!count)
        return;
    stack->frames.count -= count;
    memmove(frames, frames + count, stack->frames.count * sizeof(*frames));
    for (size_t i = 0; i < stack->steps.count; i++)
        stack->steps.items[i].index -= (u32)count;
}

void native_stack_copy_code(struct copied_memory *copies, u32 tid, u64 pc)
{
    copied_memory_fetch(copies, tid, code_line_of(pc), CODE_COPY_BYTES);
}
