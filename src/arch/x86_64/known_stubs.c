#include "arch/known_stubs.h"

#include "arch/step.h"
#include "base/scope.h"

enum { PLT_ENTRY_SIZE = 16, RUN_LINES_MAX = 64, PATTERN_SIZE_MAX = 16, ANY = -1, END = -2 };

static bool code_matches(const struct code_segment *code, u64 elf_addr, const s16 *pattern)
{
    struct bytes bytes = code_bytes_at(code, elf_addr);
    for (size_t i = 0; pattern[i] != END; i++) {
        if (i == bytes.size || (pattern[i] != ANY && pattern[i] != bytes.data[i]))
            return false;
    }
    return true;
}

void known_stubs_plt_rows(const struct code_segment *code, u64 table_addr, struct code_range wanted,
                          unwind_rows *out)
{
    // The table's header pushes a word of the GOT, above the index of the symbol to resolve.
    static const s16 push_from_got[] = { 0xff, 0x35, END };
    s32 depth = 8;
    for (u64 at = wanted.start - (wanted.start - table_addr) % PLT_ENTRY_SIZE; at < wanted.end;) {
        struct instruction instruction = code_instruction_at(code, at);
        if (code_matches(code, at, push_from_got))
            depth = 16;
        unwind_rows_add(out, max_u64(at, wanted.start), rule_at_offset(REGISTER_SP, depth));
        if (instruction.effect == EFFECT_PUSH)
            depth += 8;
        if (!instruction_goes_on(&instruction))
            depth = 8;
        at += instruction.size;
    }
}

// Sets the rule in as much of [start, end) as lies in `range`.
static void overlay(unwind_rows *rows, struct code_range range, u64 start, u64 end,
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
        if (!instruction_goes_on(&instruction) || runs_into_callee)
            return calls ? end : start;
    }
    return start;
}

void known_stubs_mark_entry(const struct code_segment *code, u64 entry, struct code_range range,
                            unwind_rows *rows)
{
    if (entry && entry < range.end)
        overlay(rows, range, entry, end_of_root_code(code, entry), unwind_rule_of_kind(RULE_ROOT));
}

static void mark_signal_return(const struct code_segment *code, struct code_range range,
                               u64 syscall, unwind_rows *rows)
{
    static const s16 set_rax[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, END };
    static const s16 set_eax[] = { 0xb8, 15, 0, 0, 0, END };
    static const s16 plain_return[] = { 0xc3, END };
    u64 start = code_matches(code, syscall - 7, set_rax)   ? syscall - 7
                : code_matches(code, syscall - 5, set_eax) ? syscall - 5
                                                           : 0;
    // A return address is looked up one byte early, and during the call the pc is past its end.
    struct bytes after = code_bytes_at(code, syscall + 2);
    u64 end = syscall + 2 + (after.size && after.data[0] == 0xcc);
    if (start)
        overlay(rows, range, code_matches(code, start - 1, plain_return) ? start : start - 1, end,
                unwind_rule_of_kind(RULE_SIGNAL));
}

static void mark_clone(const struct code_segment *code, struct code_range range, u64 after,
                       unwind_rows *rows)
{
    // How each tells parent from child, and then where the child clears fp.
    static const struct {
        u8 size;
        s16 pattern[PATTERN_SIZE_MAX];
    } tests[] = {
        { 7, { 0x48, 0x85, 0xc0, 0x7c, ANY, 0x74, 0x01, 0xc3, 0x31, 0xed, END } }, // glibc
        { 4, { 0x85, 0xc0, 0x75, ANY, 0x31, 0xed, END } },                         // musl
    };
    static const s16 clear_fp[] = { 0x31, 0xed, END };
    struct unwind_rule rule = rule_at_entry();
    rule.flags = RULE_AFTER_CLONE;
    for (size_t i = 0; i < array_count(tests); i++) {
        if (!code_matches(code, after, tests[i].pattern))
            continue;
        u64 end = after + tests[i].size;
        overlay(rows, range, after, end, rule);
        if (code_matches(code, end, clear_fp))
            overlay(rows, range, end, end_of_root_code(code, end), unwind_rule_of_kind(RULE_ROOT));
    }
}

void known_stubs_mark_syscalls(const struct code_segment *code, struct code_range range,
                               unwind_rows *rows)
{
    // A stub can reach into the range from either side.
    u64 start = range.start - 2 * PATTERN_SIZE_MAX;
    if (code_bytes_at(code, start).size <= 2 * PATTERN_SIZE_MAX)
        start = range.start;
    struct bytes bytes = code_bytes_at(code, start);
    size_t size = min_u64(bytes.size, range.end - start + PATTERN_SIZE_MAX);
    for (size_t offset = 0; offset < size; offset += 2) {
        const u8 *found = memmem(bytes.data + offset, size - offset, "\x0f\x05", 2);
        if (!found)
            break;
        offset = (size_t)(found - bytes.data);
        mark_signal_return(code, range, start + offset, rows);
        mark_clone(code, range, start + offset + 2, rows);
    }
}
