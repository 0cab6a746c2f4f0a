#include "arch/known_stubs.h"

#include "base/scope.h"

enum { RUN_LINES_MAX = 64 };

void known_stubs_overlay(unwind_rows *rows, struct code_range range, u64 start, u64 end,
                         struct unwind_rule rule)
{
    start = max_u64(start, range.start);
    if (start >= min_u64(end, range.end))
        return;
    size_t first_kept = rows->count - 1;
    while (first_kept && rows->items[first_kept].elf_addr > end)
        first_kept--;
    scoped(vector_release) unwind_rows tail = { 0 };
    for (size_t i = first_kept; end < range.end && i < rows->count; i++)
        vector_push(&tail, rows->items[i]);
    unwind_rows_add(rows, start, rule);
    for (size_t i = 0; i < tail.count; i++)
        unwind_rows_add(rows, max_u64(tail.items[i].elf_addr, end), tail.items[i].rule);
}

// The end of straight code that makes a call and never returns, or `start` if it is not such.
static u64 end_of_root_code(const struct code_segment *code, u64 start)
{
    u64 end = start;
    bool calls = false;
    for (int i = 0; i < RUN_LINES_MAX; i++) {
        struct instruction instruction = code_instruction_at(code, end);
        end += instruction.size;
        if (instruction.flow == FLOW_RETURN)
            break;
        calls |= instruction.flow == FLOW_CALL;
        // In musl, the function that the entry point calls comes right after it.
        bool runs_into_callee = instruction.flow == FLOW_CALL && instruction.target >= end &&
                                instruction.target - end < 16;
        // On arm64 nothing follows the system call that ends its thread.
        bool exits = HAS_LINK_REGISTER && calls && instruction.effect == EFFECT_SYSCALL;
        if (!instruction_goes_on(&instruction) || runs_into_callee || exits)
            return calls ? end : start;
    }
    return start;
}

void known_stubs_mark_root(const struct code_segment *code, u64 start, struct code_range range,
                           unwind_rows *rows)
{
    if (start && start < range.end)
        known_stubs_overlay(rows, range, start, end_of_root_code(code, start),
                            unwind_rule_of_kind(RULE_ROOT));
}
