// The steps that follow the contexts of an interpreter's stacks, as `caller` does.
#pragma once

#include "runtime/perl/walk/memo.h"

walk_inline enum managed_step perl_yield_entry(struct perl_walk *walk, struct managed_frame *out)
{
    // Between two calls of a sort block or the like its context stays.
    bool is_early = !walk->has_entry && walk->frame_count <= 1 && walk->phase != PERL_WALK_END;
    *out = (struct managed_frame){ .kind = is_early ? MANAGED_EARLY_ENTRY : MANAGED_ENTRY };
    walk->owes_entry = walk->has_open_entry = false;
    walk->has_entry = true;
    return STEP_FRAME;
}

// `sub` is also that of an eval or a file.
walk_inline enum managed_step perl_yield_frame(struct perl_walk *walk, struct walk_port *port,
                                               const struct perl_config *config, u32 kind, u64 sub,
                                               struct managed_frame *out)
{
    bool is_unsettled = walk->is_innermost && walk->is_unsettled;
    walk->is_innermost = false;
    if (is_unsettled)
        return STEP_AGAIN;
    // A `use` is a BEGIN block on one line, so the block's statement says where the compiler is.
    u64 cop =
        walk->cop == walk->compiling && walk->is_compiling_stale ? walk->begin_cop : walk->cop;
    if (kind != PERL_FRAME_SUB && cop != walk->compiling)
        sub = 0;
    u32 hash = perl_frame_hash(walk, port, &config->layout, kind, sub, cop);
    if (!hash || (kind == PERL_FRAME_SUB && !sub))
        return perl_give_up(walk);
    *out = (struct managed_frame){ .position = (s32)walk->reader.line, .flags = (u16)kind };
    perl_frame_identify(out, sub, cop, hash, walk->instance);
    walk->begin_cop = walk->stack.type == PERL_STACK_BEGIN ? cop : 0;
    walk->frame_count++;
    walk->has_open_entry = true;
    return STEP_FRAME;
}

// The main program has no context of its own, but it runs in a block. Without that, C has called
// the frames so far: the compiler, a thread's start, or a program that embeds Perl.
walk_inline bool perl_has_main_frame(struct perl_walk *walk, struct walk_port *port,
                                     const struct perl_config *config)
{
    const struct perl_stack *stack = &walk->stack;
    walk->phase = PERL_WALK_END;
    walk->owes_entry = stack->top >= 0 &&
                       port_read_word(port, stack->contexts, &walk->reader.word) &&
                       (walk->reader.word & PERL_CONTEXT_TYPE) == PERL_CONTEXT_BLOCK;
    if (!walk->owes_entry && perl_is_compiling_main(walk, port, config))
        walk->phase = PERL_WALK_PARSE;
    return walk->owes_entry || walk->phase == PERL_WALK_PARSE;
}

walk_inline u32 perl_context_kind(const struct perl_context *context)
{
    if (!perl_context_is_eval(context))
        return PERL_FRAME_SUB;
    return context->type & (PERL_CONTEXT_EVAL_BLOCK | PERL_CONTEXT_EVAL_STRING)
               ? PERL_FRAME_EVAL
               : PERL_FRAME_REQUIRE;
}

// A context without a return op ends one call of the run loop, and so does a sort's stack. The last
// call in a sort block or a pattern's block has none either, so its entry is held back for theirs.
walk_inline enum managed_step perl_step_frame(struct perl_walk *walk, struct walk_port *port,
                                              const struct perl_config *config,
                                              struct managed_frame *out)
{
    const struct perl_context *context = &walk->context;
    struct perl_stack *stack = &walk->stack;
    bool is_main = stack->call < 0;
    u32 kind = PERL_FRAME_MAIN;
    if (is_main) {
        if (walk->owes_entry || stack->type == PERL_STACK_SORT) {
            stack->type = 0;
            return perl_yield_entry(walk, out);
        }
        if (stack->outer)
            return perl_stack_read(walk, port, &config->layout, stack->outer) ? STEP_AGAIN
                                                                              : perl_give_up(walk);
        if (!perl_has_main_frame(walk, port, config))
            return STEP_AGAIN;
    } else {
        if (!perl_context_read(walk, port, &config->layout))
            return perl_give_up(walk);
        kind = perl_context_kind(context);
        if (walk->owes_entry && !(kind == PERL_FRAME_SUB && context->type & PERL_CONTEXT_IN_REGEX))
            return perl_yield_entry(walk, out);
        stack->call = (s32)context->outer;
        walk->base.frame_address = context->address;
        // C has made such a block, to catch errors, or the pattern has. It is no frame.
        if (perl_context_is_block(context) && (kind == PERL_FRAME_SUB || !context->return_op)) {
            walk->owes_entry = kind == PERL_FRAME_SUB;
            return STEP_AGAIN;
        }
    }

    bool is_block = is_main || perl_context_is_block(context);
    enum managed_step step =
        perl_yield_frame(walk, port, config, kind, is_block ? 0 : context->sub, out);
    if (is_main)
        return step;
    // eval_sv() compiles before it enters the loop.
    bool is_file = kind != PERL_FRAME_SUB && !is_block;
    walk->owes_entry = !context->return_op && !(is_file && walk->cop == walk->compiling);
    walk->is_compiling_stale |= is_file;
    walk->cop = context->cop;
    return step;
}

walk_inline enum managed_step perl_step_end(struct perl_walk *walk, struct managed_frame *out)
{
    if (walk->owes_entry)
        return perl_yield_entry(walk, out);
    walk->phase = PERL_WALK_DONE;
    *out = (struct managed_frame){ .kind = MANAGED_STACK_TOP };
    return walk->has_open_entry ? STEP_FRAME : STEP_DONE;
}
