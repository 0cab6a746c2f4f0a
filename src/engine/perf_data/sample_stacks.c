#include "engine/perf_data/sample_stacks.h"

#include "arch/thread.h"
#include "base/cursor.h"

struct sample_stacks sample_stacks_new(const struct recorded_kernel *kernel)
{
    return (struct sample_stacks){ .recorded_kernel = kernel, .stack = copied_memory_new() };
}

void sample_stacks_free(struct sample_stacks *stacks)
{
    vector_free(&stacks->kernel);
    vector_free(&stacks->user);
    copied_memory_free(&stacks->stack);
}

static void add_address(struct sample_stacks *stacks, u64 context, u64 address)
{
    if (context == PERF_CONTEXT_KERNEL && stacks->kernel.count < FRAME_LIMIT) {
        address = recorded_kernel_translate(stacks->recorded_kernel, address);
        stacks->kernel_names_lost |= address == KERNEL_NOWHERE;
        vector_push(&stacks->kernel, address);
    } else if (context == PERF_CONTEXT_USER && stacks->user.count < FRAME_LIMIT) {
        bool is_return = stacks->user.count;
        vector_push(&stacks->user, (struct native_frame){ .address = address - is_return });
    }
}

// Returns the last context in the chain.
static u64 read_chain(struct sample_stacks *stacks, struct bytes chain)
{
    u64 context = 0;
    for (struct cursor in = cursor_over(chain); cursor_left(&in);) {
        u64 address = cursor_u64(&in);
        if (address >= PERF_CONTEXT_MAX)
            context = address;
        else
            add_address(stacks, context, address);
    }
    return context;
}

// False unless the sample has what it takes to unwind a 64-bit stack.
static bool start_walk(struct sample_stacks *stacks, const struct perf_event_attr *attr,
                       const struct perf_data_sample *sample)
{
    if (sample->registers_abi != PERF_SAMPLE_REGS_ABI_64 ||
        !(attr->sample_type & PERF_SAMPLE_STACK_USER))
        return false;

    struct native_walk *walk = &stacks->walk;
    struct cursor in = cursor_over(sample->registers);
    *walk = (struct native_walk){ .interrupted = 1 };
    walk->known = perf_registers_read(&in, attr->sample_regs_user, &walk->registers);
    if (!(walk->known >> REGISTER_SP & 1))
        return false;
    copied_memory_add(&stacks->stack, walk->registers.general[REGISTER_SP], sample->stack);
    return true;
}

void sample_stacks_fill(struct sample_stacks *stacks, const struct perf_event_attr *attr, u16 misc,
                        const struct perf_data_sample *sample, struct raw_sample *out)
{
    stacks->kernel.count = stacks->user.count = 0;
    copied_memory_clear(&stacks->stack);
    u64 last_context = read_chain(stacks, sample->chain);
    u64 limit = attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH;
    bool is_full = stacks->kernel.count + stacks->user.count >= min_u64(limit, FRAME_LIMIT);

    u16 mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool walks = start_walk(stacks, attr, sample);
    if (mode == PERF_RECORD_MISC_KERNEL && !stacks->kernel.count)
        add_address(stacks, PERF_CONTEXT_KERNEL, sample->address);
    if (mode == PERF_RECORD_MISC_USER && !stacks->user.count)
        add_address(stacks, PERF_CONTEXT_USER, sample->address);

    bool asked_for_chain = sample->has_chain && !attr->exclude_callchain_user;
    bool asked_for_copy = attr->sample_type & PERF_SAMPLE_STACK_USER;
    if (walks) {
        stacks->user.count = 0;
        out->native_status = NATIVE_MORE;
        out->resume = &stacks->walk;
    } else if (asked_for_chain && stacks->user.count) {
        out->from_frame_pointers = true;
        out->native_status = is_full ? NATIVE_TOO_DEEP : NATIVE_UNREADABLE;
    } else if (is_full || !(asked_for_chain || asked_for_copy)) {
        out->native_status = NATIVE_TOO_DEEP;
    } else {
        // A thread of the kernel's own has no user stack, and nor has one that is exiting.
        out->is_kernel_thread = last_context == PERF_CONTEXT_KERNEL && !sample->registers_abi;
        out->native_status = out->is_kernel_thread ? NATIVE_ROOT : NATIVE_NO_RULE;
    }
    out->kernel = stacks->kernel.items;
    out->kernel_count = stacks->kernel.count;
    out->kernel_limit = min_u64(limit, FRAME_LIMIT);
    out->native = stacks->user.items;
    out->native_count = stacks->user.count;
    out->memory = &stacks->stack.memory;
}
