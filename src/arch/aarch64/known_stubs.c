#include "arch/known_stubs.h"

#include <sys/syscall.h>

#include "arch/aarch64/decode.h"
#include "arch/step.h"

#define PUSH_FOR_RESOLVER 0xa9bf7bf0U // stp x16, x30, [sp, #-16]!
#define TEST_RESULT 0xf100001fU       // cmp x0, #0

enum { PLT_HEADER_BYTES = 32, STUB_REACH = 64, CLONE3 = 435 };

// Only the table's header has anything on the stack.
void known_stubs_plt_rows(const struct code_segment *code, u64 table_addr, struct code_range wanted,
                          unwind_rows *out)
{
    unwind_rows_add(out, wanted.start, rule_at_entry());
    u64 push = table_addr + (code_word_at(code, table_addr) == LANDING_PAD ? A64_BYTES : 0);
    if (code_word_at(code, push) == PUSH_FOR_RESOLVER)
        known_stubs_overlay(out, wanted, push + A64_BYTES, table_addr + PLT_HEADER_BYTES,
                            rule_at_offset(REGISTER_SP, 16));
}

// Whether it is "mov x8, #number", or the same with w8.
static bool selects_call(u32 word, u32 number)
{
    return (word & ~(1U << 31)) == (0x52800000 | number << 5 | REGISTER_SYSTEM_CALL);
}

// The child branches off at once, with a zero result.
static void mark_clone(const struct code_segment *code, struct code_range range, u64 after,
                       unwind_rows *rows)
{
    u64 branch = after + (code_word_at(code, after) == TEST_RESULT ? A64_BYTES : 0), child;
    if (!a64_branch_target(code_word_at(code, branch), branch, &child))
        return;
    struct unwind_rule rule = rule_at_entry();
    rule.flags |= RULE_AFTER_CLONE;
    known_stubs_overlay(rows, range, after, branch + A64_BYTES, rule);
    if (child > branch)
        known_stubs_mark_root(code, child, range, rows);
}

void known_stubs_mark_syscalls(const struct code_segment *code, struct code_range range,
                               unwind_rows *rows)
{
    // A stub can reach into the range from either side.
    u64 first = max_u64(range.start - min_u64(range.start, STUB_REACH), code->elf_addr);
    u64 end = min_u64(range.end + STUB_REACH, code->elf_addr + code->bytes.size);
    for (u64 at = first + -first % A64_BYTES; at < end; at += A64_BYTES) {
        if (code_word_at(code, at) != A64_SVC)
            continue;
        u32 before = code_word_at(code, at - A64_BYTES);
        // A return address is looked up one byte early, and during the call the pc is past its end.
        u32 after = code_word_at(code, at + A64_BYTES);
        if (selects_call(before, SYS_rt_sigreturn))
            known_stubs_overlay(rows, range, at - A64_BYTES - 1,
                                at + A64_BYTES + (!after || after == A64_NOP || a64_is_brk(after)),
                                unwind_rule_of_kind(RULE_SIGNAL));
        else if (selects_call(before, SYS_clone) || selects_call(before, CLONE3))
            mark_clone(code, range, at + A64_BYTES, rows);
    }
}
