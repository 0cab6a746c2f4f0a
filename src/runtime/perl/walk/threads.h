// The steps that find a thread's interpreter, and the statement of its innermost frame.
#pragma once

#include "runtime/perl/walk/memo.h"
#include "walk/thread_specific.h"

// Unwinding for `die` pops the frames of all entries before it leaves any.
enum { PERL_INNERMOST_SPARES = 2 };

// Without threads there is one interpreter, whose catching frames leave jump buffers on the stack.
walk_inline bool perl_is_other_threads(struct perl_walk *walk, struct walk_port *port,
                                       const struct perl_config *config)
{
    u64 jump_buffer = perl_variable(walk, port, config, PERL_TOP_ENV);
    return !thread_may_have_on_stack(&walk->thread, jump_buffer) &&
           perl_read_word(&walk->reader, port, jump_buffer);
}

walk_inline enum managed_step perl_step_thread(struct perl_walk *walk, struct walk_port *port,
                                               const struct perl_config *config)
{
    u64 *word = &walk->reader.word;
    if (config->key) {
        if (!walk->thread.thread_pointer)
            return perl_give_up(walk);
        u32 key =
            (u32)perl_read_word(&walk->reader, port, variable_address(port, config->key, word));
        walk->interpreter =
            thread_specific_value(port, walk->thread.thread_pointer, key, config->is_musl, word);
    }
    if (config->key ? !walk->interpreter : perl_is_other_threads(walk, port, config))
        return STEP_DONE;
    // An interpreter that is being made or destroyed has none, and runs no code.
    u64 stack = perl_variable(walk, port, config, PERL_CURSTACKINFO);
    if (!stack || !perl_stack_read(walk, port, &config->layout, stack))
        return STEP_DONE;
    walk->base.outcome.found = config->key ? FOUND_BY_THREAD_POINTER : FOUND_BY_STACK;
    walk->innermost = walk->stack;
    walk->cop = perl_variable(walk, port, config, PERL_CURCOP);
    walk->compiling = perl_variable_address(walk, port, config, PERL_COMPILING);
    // A new interpreter gets a random state, and a thread's gets a copy.
    walk->instance = config->key ? hash_word(walk->thread.tid,
                                             perl_variable(walk, port, config, PERL_RANDOM_STATE))
                                 : 0;
    walk->epoch = perl_epoch(walk, port, config);
    walk->phase = PERL_WALK_OWNER;
    return STEP_AGAIN;
}

// PL_curcop lags. It is still the caller's until a sub's first statement, and still the sub's for a
// moment after its context has been unlinked. So it counts only if it is among the ops at `root`.
walk_inline void perl_settle_cop(struct perl_walk *walk, struct walk_port *port,
                                 const struct perl_layout *layout, u64 root)
{
    struct perl_reader *reader = &walk->reader;
    const struct perl_stack *stack = &walk->innermost;
    u64 owner = perl_op_owner(reader, port, layout, root);
    walk->is_unsettled = !owner || perl_op_owner(reader, port, layout, walk->cop) != owner;
    if (!walk->is_unsettled || !owner || stack->top <= stack->call)
        return;
    u64 cop = perl_read_word(reader, port,
                             perl_context_address(stack, layout, stack->top) + layout->context_cop);
    if (perl_op_owner(reader, port, layout, cop) == owner) {
        walk->cop = cop;
        walk->is_unsettled = false;
    }
}

// Looks for the sub or file whose code is innermost.
walk_inline enum managed_step perl_step_owner(struct perl_walk *walk, struct walk_port *port,
                                              const struct perl_config *config)
{
    const struct perl_layout *layout = &config->layout;
    const struct perl_context *context = &walk->context;
    bool is_main = walk->stack.call < 0;
    if (is_main && walk->stack.outer)
        return perl_stack_read(walk, port, layout, walk->stack.outer) ? STEP_AGAIN
                                                                      : perl_give_up(walk);
    if (!is_main && !perl_context_read(walk, port, layout))
        return perl_give_up(walk);
    if (!is_main && perl_context_is_block(context)) {
        walk->stack.call = (s32)context->outer;
        return STEP_AGAIN;
    }

    u64 root = 0;
    bool is_compiling = false;
    if (is_main) {
        root = perl_variable(walk, port, config, PERL_MAIN_ROOT);
        is_compiling = !root || walk->cop == walk->compiling;
    } else if (!perl_context_is_eval(context)) {
        root = perl_sub_read(&walk->reader, port, layout, context->sub) ? walk->reader.sub.root : 0;
    } else if (context->sub && (walk->cop != context->cop || walk->cop == walk->compiling)) {
        root = perl_variable(walk, port, config, PERL_EVAL_ROOT);
        is_compiling = !root || walk->cop == walk->compiling;
    }
    // A root counts its users. When the last has gone, the statements are being freed.
    bool is_file = is_main || perl_context_is_eval(context);
    if (is_file && root && !perl_read_word(&walk->reader, port, root + layout->op_type - 8))
        root = 0;
    if (is_compiling)
        walk->cop = walk->compiling;
    else
        perl_settle_cop(walk, port, layout, root);
    walk->stack = walk->innermost;
    walk->spares = PERL_INNERMOST_SPARES;
    walk->phase = PERL_WALK_FRAME;
    return STEP_AGAIN;
}
