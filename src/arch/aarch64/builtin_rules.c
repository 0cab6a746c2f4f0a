#include "arch/builtin_rules.h"

#include "arch/aarch64/decode.h"
#include "arch/aarch64/infer_flow.h"
#include "arch/known_stubs.h"
#include "arch/step.h"
#include "base/scope.h"

#define SAVE_FIRST_REGISTERS 0x6dbf3feeU // stp d14, d15, [sp, #-16]!

enum { ENTRY_BYTES_MAX = 1024 };

static const u64_vector no_functions;

// Where native code calls in, the registers that it needs back lie above the frame's record.
static void correct_entry(const struct code_segment *code, u64 start, unwind_rows *rows)
{
    u64 end = start;
    while (end - start < ENTRY_BYTES_MAX && !a64_is_ret(code_word_at(code, end)))
        end += A64_BYTES;
    end += A64_BYTES;
    struct code_segment entry = { start, code_bytes_at(code, start) };
    entry.bytes.size = min_u64(entry.bytes.size, end - start);
    scoped(vector_release) unwind_rows own = { 0 };
    infer_flow_rows(&(struct flow_request){ .code = &entry,
                                            .functions = &no_functions,
                                            .wanted = { start, end } },
                    &own);
    struct code_range all = { code->elf_addr, code->elf_addr + code->bytes.size };
    for (size_t i = 0; i < own.count; i++)
        known_stubs_overlay(rows, all, own.items[i].elf_addr,
                            i + 1 < own.count ? own.items[i + 1].elf_addr : end, own.items[i].rule);
}

void builtin_rules_rows(const struct code_segment *code, unwind_rows *out)
{
    u64 end = code->elf_addr + code->bytes.size;
    size_t first = out->count;
    infer_flow_rows(&(struct flow_request){ .code = code,
                                            .functions = &no_functions,
                                            .wanted = { code->elf_addr, end },
                                            .is_builtin = true },
                    out);
    for (size_t i = first; i < out->count; i++) {
        struct unwind_rule *rule = &out->items[i].rule;
        if (rule->kind == RULE_OFFSET && rule->cfa_register == REGISTER_FP &&
            rule->cfa_offset == 16)
            *rule = (struct unwind_rule){ .kind = RULE_FRAME_POINTER, .flags = RULE_JIT_FRAME };
    }
    u32 entries = 0;
    for (u64 at = code->elf_addr; at < end && entries < 8; at += A64_BYTES) {
        if (code_word_at(code, at) == SAVE_FIRST_REGISTERS) {
            correct_entry(code, at, out);
            entries++;
        }
    }
    unwind_rows_add(out, end, unwind_rule_of_kind(RULE_NONE));
}
