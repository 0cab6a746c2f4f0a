#include "arch/known_stubs.h"

#include "arch/step.h"

enum { PLT_ENTRY_SIZE = 16, PATTERN_SIZE_MAX = 16, ANY = -1, END = -2 };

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
        known_stubs_overlay(rows, range,
                            code_matches(code, start - 1, plain_return) ? start : start - 1, end,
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
        known_stubs_overlay(rows, range, after, end, rule);
        if (code_matches(code, end, clear_fp))
            known_stubs_mark_root(code, end, range, rows);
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
