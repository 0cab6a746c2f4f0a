#include "arch/x86_64/known_stubs.h"

#include "arch/x86_64/decode.h"
#include "arch/x86_64/registers.h"
#include "base/scope.h"
#include "binary/unwind/unwind_rows.h"

enum { PLT_ENTRY_SIZE = 16, RUN_LINES_MAX = 64, PATTERN_SIZE_MAX = 16, ANY = -1, END = -2 };

static struct instruction instruction_at(const struct elf_file *file, u64 elf_addr)
{
    return instruction_decode(elf_file_bytes_at(file, elf_addr), elf_addr);
}

static bool code_matches(const struct elf_file *file, u64 elf_addr, const s16 *pattern)
{
    struct bytes code = elf_file_bytes_at(file, elf_addr);
    for (size_t i = 0; pattern[i] != END; i++) {
        if (i == code.size || (pattern[i] != ANY && pattern[i] != code.data[i]))
            return false;
    }
    return true;
}

void known_stubs_plt_rows(const struct elf_file *file, u64 table_addr, struct code_range wanted,
                          unwind_rows *out)
{
    // The table's header pushes a word of the GOT, above the index of the symbol to resolve.
    static const s16 push_from_got[] = { 0xff, 0x35, END };
    s32 depth = 8;
    for (u64 at = wanted.start - (wanted.start - table_addr) % PLT_ENTRY_SIZE; at < wanted.end;) {
        struct instruction instruction = instruction_at(file, at);
        if (code_matches(file, at, push_from_got))
            depth = 16;
        unwind_rows_add(out, max_u64(at, wanted.start), unwind_rule_at_offset(REGISTER_SP, depth));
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
static u64 end_of_root_code(const struct elf_file *file, u64 start)
{
    u64 end = start;
    bool calls = false;
    for (int i = 0; i < RUN_LINES_MAX; i++) {
        struct instruction instruction = instruction_at(file, end);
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

void known_stubs_mark_entry(const struct elf_file *file, struct code_range range, unwind_rows *rows)
{
    if (file->entry && file->entry < range.end)
        overlay(rows, range, file->entry, end_of_root_code(file, file->entry),
                unwind_rule_of_kind(RULE_ROOT));
}

static void mark_signal_return(const struct elf_file *file, struct code_range range, u64 syscall,
                               unwind_rows *rows)
{
    static const s16 set_rax[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, END };
    static const s16 set_eax[] = { 0xb8, 15, 0, 0, 0, END };
    static const s16 plain_return[] = { 0xc3, END };
    u64 start = code_matches(file, syscall - 7, set_rax)   ? syscall - 7
                : code_matches(file, syscall - 5, set_eax) ? syscall - 5
                                                           : 0;
    // A return address is looked up one byte early, and during the call the pc is past its end.
    struct bytes after = elf_file_bytes_at(file, syscall + 2);
    u64 end = syscall + 2 + (after.size && after.data[0] == 0xcc);
    if (start)
        overlay(rows, range, code_matches(file, start - 1, plain_return) ? start : start - 1, end,
                unwind_rule_of_kind(RULE_SIGNAL));
}

static void mark_clone(const struct elf_file *file, struct code_range range, u64 after,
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
    struct unwind_rule rule = unwind_rule_at_offset(REGISTER_SP, 8);
    rule.flags = RULE_AFTER_CLONE;
    for (size_t i = 0; i < array_count(tests); i++) {
        if (!code_matches(file, after, tests[i].pattern))
            continue;
        u64 end = after + tests[i].size;
        overlay(rows, range, after, end, rule);
        if (code_matches(file, end, clear_fp))
            overlay(rows, range, end, end_of_root_code(file, end), unwind_rule_of_kind(RULE_ROOT));
    }
}

void known_stubs_mark_syscalls(const struct elf_file *file, struct code_range range,
                               unwind_rows *rows)
{
    // A stub can reach into the range from either side.
    u64 start = range.start - 2 * PATTERN_SIZE_MAX;
    if (elf_file_bytes_at(file, start).size <= 2 * PATTERN_SIZE_MAX)
        start = range.start;
    struct bytes code = elf_file_bytes_at(file, start);
    size_t size = min_u64(code.size, range.end - start + PATTERN_SIZE_MAX);
    for (size_t offset = 0; offset < size; offset += 2) {
        const u8 *found = memmem(code.data + offset, size - offset, "\x0f\x05", 2);
        if (!found)
            break;
        offset = (size_t)(found - code.data);
        mark_signal_return(file, range, start + offset, rows);
        mark_clone(file, range, start + offset + 2, rows);
    }
}
