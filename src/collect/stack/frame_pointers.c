#include "collect/stack/frame_pointers.h"

#include "base/text.h"

// A function that returns takes its frame down again, and its rules show that.
static bool never_returns(struct rule_cache *rules, struct module *module, u64 elf_addr)
{
    u64 at, end;
    if (!unwind_table_function(module->unwind, elf_addr, &at, &end) || end - at > RULE_BLOCK_BYTES)
        return false;
    bool has_frame = false;
    while (at < end) {
        const struct rule_block *block = rule_cache_block(rules, module, at);
        const u32_vector *rows = &block->rows;
        size_t row = rule_block_row_at(block, at % RULE_BLOCK_BYTES);
        struct unwind_rule rule = block->rules.items[(u16)rows->items[row]];
        bool is_bare = rule_is_frameless(&rule);
        if (has_frame && is_bare)
            return false;
        has_frame |= !is_bare;
        u64 next =
            row + 1 < rows->count ? rows->items[row + 1] >> RULE_BLOCK_BITS : RULE_BLOCK_BYTES;
        at += min_u64(next - at % RULE_BLOCK_BYTES, end - at);
    }
    return has_frame;
}

// A libc without frame pointers ends every chain in the function that calls main, or that starts a
// thread. Those have no symbols, but unlike qsort and its like they never return. Nor does the one
// that runs exit handlers, but on the main thread only that one makes use of the frame pointer.
static bool is_thread_start(struct rule_cache *rules, const struct process *process,
                            const struct raw_sample *sample, u64 address)
{
    const struct mapping *mapping = address_space_find(&process->space, address, sample->time_ns);
    if (!mapping->module || !mapping->module->elf)
        return false;
    const char *file = text_base_name(mapping->module->path);
    bool is_libc = text_starts_with(file, "libc.so") || text_starts_with(file, "libc-2") ||
                   text_starts_with(file, "libpthread");
    bool uses_fp = rule_cache_find_mapped(rules, mapping, address).flags & RULE_FP_SAVED;
    return is_libc && !(uses_fp && sample->tid == sample->pid) &&
           never_returns(rules, mapping->module, address - mapping->bias);
}

enum stack_end frame_pointers_take(struct native_stack *out, struct rule_cache *rules,
                                   const struct process *process, const struct raw_sample *sample)
{
    struct unwind_rule rule = { .kind = RULE_NONE };
    size_t taken = 0;
    for (; taken < sample->native_count; taken++) {
        struct native_frame frame = sample->native[taken];
        const struct mapping *mapping =
            address_space_find(&process->space, frame.address, sample->time_ns);
        // The innermost address is real wherever it lies. Any other may be a misreading.
        if (!mapping && !taken) {
            vector_push(&out->frames, frame);
            return END_UNMAPPED_CODE;
        }
        if (!mapping)
            break;
        if (!unwind_rule_links_to_caller(&rule)) {
            bool is_first_gap = out->frames.count == taken;
            out->stacks_with_gaps += is_first_gap;
            vector_push(&out->frames, (struct native_frame){ .address = SKIPPED_FRAMES });
        }
        vector_push(&out->frames, frame);

        rule = rule_cache_find_mapped(rules, mapping, frame.address);
        if (rule.kind == RULE_ROOT)
            return END_ROOT;
    }
    if (taken == sample->native_count && sample->native_status == NATIVE_TOO_DEEP)
        return END_TOO_DEEP;
    bool at_root =
        taken > 1 && is_thread_start(rules, process, sample, vector_last(&out->frames).address);
    return at_root ? END_ROOT : END_NO_FRAME_POINTER;
}
