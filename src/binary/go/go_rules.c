#include "binary/go/go_rules.h"

#include "arch/go_frames.h"
#include "arch/known_stubs.h"
#include "base/text.h"
#include "binary/elf/elf_code.h"

enum { SWITCHER_SIZE_MAX = 4096 };

// Where a function's frame takes shape. What never happens is at UINT64_MAX.
struct landmarks {
    u64 fp_saved;   // From here on the caller's fp is in the frame.
    u64 sp_written; // From here on the stack depths may be untrue.
    u64 cloned;     // From here to `sp_written`, this may be the new thread.
    bool drops_fp;  // It keeps no link to the stack that it leaves.
    bool injected;  // A signal handler makes it look as if the interrupted code had called it.
};

struct builder {
    struct code_segment code;
    const struct go_function *function;
    struct code_range wanted;
    unwind_rows *out;
};

static void add(const struct builder *builder, u64 elf_addr, struct unwind_rule rule)
{
    if (elf_addr < builder->wanted.end)
        unwind_rows_add(builder->out, max_u64(elf_addr, builder->wanted.start), rule);
}

static u64 find_fp_saved(const struct builder *builder, struct go_steps steps)
{
    while (go_steps_next(&steps)) {
        if (steps.value > 0)
            return go_frame_pointer_saved(&builder->code, steps.start, steps.value);
    }
    return UINT64_MAX;
}

static void find_stack_switch(const struct builder *builder, struct landmarks *marks)
{
    const struct go_function *function = builder->function;
    u64 after_syscall = UINT64_MAX;
    for (u64 at = function->start;
         at < function->end && at - function->start < SWITCHER_SIZE_MAX;) {
        struct instruction instruction = code_instruction_at(&builder->code, at);
        at += instruction.size;
        if (instruction.effect == EFFECT_SYSCALL)
            after_syscall = at;
        if (go_switches_stack(&instruction)) {
            struct instruction next = code_instruction_at(&builder->code, at);
            marks->sp_written = at;
            marks->drops_fp = go_drops_frame_pointer(&next);
            break;
        }
    }
    if (text_equal(function->name, "runtime.clone"))
        marks->cloned = after_syscall;
}

// The rule once a function has written to the stack pointer.
static struct unwind_rule switched_rule(const struct go_function *function, bool has_frame,
                                        s32 depth)
{
    static const char *const never_back[] = {
        "runtime.mcall", "runtime.morestack", "runtime.clone", "runtime.gogo", "gogo", NULL,
    };
    // Before Go 1.21 these leave no trail from the system stack. On arm64 the second never does.
    static const char *const to_system_stack[] = { "runtime.systemstack", "runtime.asmcgocall",
                                                   NULL };
    if (text_is_any(function->name, never_back))
        return unwind_rule_of_kind(RULE_ROOT);
    if (has_frame)
        return go_switched_rule(depth);
    return unwind_rule_of_kind(text_is_any(function->name, to_system_stack) ? RULE_ROOT
                                                                            : RULE_NONE);
}

static struct unwind_rule depth_rule(const struct landmarks *marks, u64 elf_addr, s32 depth)
{
    struct unwind_rule rule = depth < 0
                                  ? unwind_rule_of_kind(RULE_NONE)
                                  : go_frame_rule(depth, depth && elf_addr >= marks->fp_saved);
    if (rule.kind == RULE_NONE)
        return rule;
    rule.flags |= RULE_BASE_LOST | (elf_addr >= marks->cloned ? RULE_AFTER_CLONE : 0);
    if (marks->injected) {
        rule.flags |= RULE_INJECTED_CALL;
        rule.cfa_offset += GO_INJECTED_CALL_BYTES;
        rule.return_offset -= rule.flags & RULE_RETURN_IN_REGISTER ? 0 : GO_INJECTED_CALL_BYTES;
        rule.fp_offset -= rule.flags & RULE_FP_SAVED ? GO_INJECTED_CALL_BYTES : 0;
    }
    if (depth && marks->fp_saved == UINT64_MAX)
        rule.flags |= RULE_FP_LOST;
    return rule;
}

// Few functions switch stacks, and they are short, so they can go an instruction at a time.
static void add_switched(const struct builder *builder, const struct landmarks *marks,
                         const struct go_steps *step)
{
    bool has_frame = marks->fp_saved != UINT64_MAX && !marks->drops_fp;
    struct unwind_rule switched = switched_rule(builder->function, has_frame, step->value);
    bool fp_restored = !step->value;
    for (u64 at = max_u64(step->start, marks->sp_written);
         at < min_u64(step->end, builder->wanted.end);) {
        bool back = has_frame && switched.kind != RULE_ROOT && fp_restored;
        add(builder, at, back ? depth_rule(marks, at, step->value) : switched);
        struct instruction instruction = code_instruction_at(&builder->code, at);
        fp_restored |= go_restores_frame_pointer(&instruction);
        at += instruction.size;
    }
}

static bool is_root(const struct go_function *function)
{
    static const char *const entry_points[] = { "_rt0_" PROCESSOR_GOARCH,
                                                "_rt0_" PROCESSOR_GOARCH "_linux", NULL };
    return function->flags & GO_TOP_FRAME || text_is_any(function->name, entry_points);
}

void go_rules_rows(const struct elf_file *file, const struct go_table *table,
                   const struct go_function *function, u64 start, u64 end, unwind_rows *out)
{
    struct builder builder = { elf_code_segment(file, start), function, { start, end }, out };
    struct go_steps steps = go_table_stack_depths(table, function);
    struct landmarks marks = {
        .fp_saved = find_fp_saved(&builder, steps),
        .sp_written = UINT64_MAX,
        .cloned = UINT64_MAX,
        .injected = text_equal(function->name, "runtime.asyncPreempt"),
    };
    if (function->flags & GO_WRITES_SP)
        find_stack_switch(&builder, &marks);

    while (steps.end < end && go_steps_next(&steps)) {
        const u64 changes[] = { steps.start, marks.fp_saved, marks.cloned };
        for (size_t i = 0; i < array_count(changes); i++) {
            if (changes[i] >= steps.start && changes[i] < steps.end)
                add(&builder, changes[i], depth_rule(&marks, changes[i], steps.value));
        }
        add_switched(&builder, &marks, &steps);
    }
    add(&builder, steps.in.failed ? start : steps.end, unwind_rule_of_kind(RULE_NONE));
    if (is_root(function))
        add(&builder, start, unwind_rule_of_kind(RULE_ROOT));
    // The trampoline's first row is in the padding of the function before it.
    known_stubs_mark_syscalls(&builder.code, builder.wanted, out);
}
