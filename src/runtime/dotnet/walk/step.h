// .NET's part in the native walk: see walk/jit_step.h. A call site in code that is never freed is
// remembered, and then costs no read beside that of the stack.
#pragma once

#include "runtime/dotnet/walk/methods.h"
#include "runtime/dotnet/walk/unwind.h"

enum { DOTNET_STACK_ALIGNMENT = 16 };

walk_inline void dotnet_steps_begin(struct dotnet_stepper *stepper, struct walk_port *port,
                                    const struct dotnet_config *config)
{
}

// Code may be anywhere, but the steps so far have shown some places where there is none.
walk_inline enum return_fit dotnet_may_return_to(const struct dotnet_stepper *stepper,
                                                 const struct dotnet_config *config, u64 word)
{
    const struct dotnet_table *table = dotnet_table_for(stepper, word);
    bool is_empty = table->key == dotnet_table_key(stepper, word) && !table->address;
    return is_empty || word >> 47 || !(word >> 32) ? RETURN_NEVER : RETURN_ALWAYS;
}

walk_inline void dotnet_follow(struct dotnet_stepper *stepper, struct walk_port *port,
                               const struct native_walk *walk, const struct dotnet_site *site,
                               struct jit_step *out)
{
    const struct dotnet_rule *rule = &site->rule;
    bool has_fp = native_walk_knows(walk, REGISTER_FP);
    u64 base = walk->registers.general[REGISTER_SP];
    out->code = site->code;
    out->fp = walk->registers.general[REGISTER_FP];
    out->flags = rule->is_from_fp || (rule->fp_slot < 0 && has_fp) ? JIT_USED_FP : 0;
    out->verdict = JIT_BROKEN;
    if (rule->is_from_fp && !has_fp)
        return;
    if (rule->is_from_fp)
        base = out->fp - rule->fp_height;
    if (rule->fp_slot >= 0)
        out->fp = dotnet_slot(stepper, port, base + (u32)rule->fp_slot);
    else if (!has_fp)
        out->flags |= JIT_CALLER_LACKS_FP;
    out->pc = dotnet_slot(stepper, port, base + rule->size);
    out->sp = base + rule->size + sizeof(u64);
    out->verdict = out->pc ? JIT_TO_OWN : JIT_BROKEN;
}

// A stub has no frame, but may have pushed some arguments for the runtime. Sets `found.rule`.
walk_inline bool dotnet_find_stub_caller(struct dotnet_stepper *stepper, struct walk_port *port,
                                         const struct dotnet_config *config, u64 sp)
{
    bool is_helper = stepper->found.code.flags == DOTNET_HELPER;
    u32 size = (sp + sizeof(u64)) % DOTNET_STACK_ALIGNMENT;
    for (u32 i = 0; i < 2 && !(is_helper && size); i++, size += DOTNET_STACK_ALIGNMENT) {
        u64 word = dotnet_slot(stepper, port, sp + size);
        stepper->found.rule = (struct dotnet_rule){ .size = size, .fp_slot = -1 };
        // Native code calls stubs too, but none that pushes.
        if (word_ends_in_call(dotnet_read(stepper, port, word - sizeof(u64))) &&
            (!(is_helper || size) || dotnet_find_range(stepper, port, config, word)))
            return true;
    }
    return false;
}

// Sets `found`, whose `key` says for how long it holds. False if the frame is not to be had.
walk_inline bool dotnet_find_site(struct dotnet_stepper *stepper, struct walk_port *port,
                                  const struct dotnet_config *config,
                                  const struct native_walk *walk, enum jit_origin origin)
{
    struct dotnet_site *site = &stepper->found;
    u64 address = native_walk_frame(walk).address;
    site->pc = walk->registers.pc;
    site->key = dotnet_key(stepper, true);
    if (dotnet_find_range(stepper, port, config, address)) {
        site->key = stepper->range.key;
        if (!dotnet_find_method(stepper, port, config, address))
            return false;
    } else if (stepper->is_absent) {
        site->code = (struct managed_frame){ .id = 1, .flags = DOTNET_HELPER };
    } else {
        return false;
    }

    if (site->code.flags >= DOTNET_STUB && walk->interrupted)
        return dotnet_find_stub_caller(stepper, port, config, walk->registers.general[REGISTER_SP]);
    if (site->code.flags >= DOTNET_STUB) {
        site->code.flags = DOTNET_NONE;
        return origin == JIT_FROM_OWN;
    }
    u64 offset = site->pc - stepper->code_base - stepper->function.start;
    return dotnet_read_rule(stepper, port, offset) &&
           (!walk->interrupted || dotnet_check_epilogue(stepper, port, offset));
}

walk_inline void dotnet_step(struct dotnet_stepper *stepper, struct walk_port *port,
                             const struct dotnet_config *config, const struct native_walk *walk,
                             enum jit_origin origin, struct jit_step *out)
{
    u64 pc = walk->registers.pc;
    if (origin == JIT_FROM_GUESS && !walk->interrupted &&
        walk->registers.general[REGISTER_SP] % DOTNET_STACK_ALIGNMENT)
        return;
    // Only call sites are kept, since a frame can be interrupted at any instruction.
    struct dotnet_site *site = &stepper->sites[(pc ^ pc >> 10 ^ pc >> 20) % JIT_CACHE_SLOTS];
    bool is_known = !walk->interrupted && site->pc == pc &&
                    site->key == dotnet_key(stepper, true) &&
                    (site->code.flags != DOTNET_NONE || origin == JIT_FROM_OWN);
    if (!is_known) {
        if (!dotnet_find_site(stepper, port, config, walk, origin))
            return;
        // That search was still of use: it has brought in the pages that the kernel lacked.
        if (origin == JIT_FROM_PAST && stepper->found.key != dotnet_key(stepper, true))
            return;
        if (!walk->interrupted)
            *site = stepper->found;
        site = &stepper->found;
    }
    if (site->code.flags != DOTNET_NONE)
        dotnet_follow(stepper, port, walk, site, out);
}
