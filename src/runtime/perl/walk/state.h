// The state of a walk of Perl's frames, and the reading of its stacks.
#pragma once

#include "runtime/perl/walk/code.h"
#include "walk/variable.h"

enum perl_walk_phase {
    PERL_WALK_THREAD,
    PERL_WALK_OWNER,
    PERL_WALK_FRAME,
    PERL_WALK_PARSE,
    PERL_WALK_END,
    PERL_WALK_DONE,
};

// Sort blocks, ties, overloads, destructors and handlers each run on a stack of their own.
struct perl_stack {
    u64 contexts, outer;
    s32 top;  // The index of its innermost context,
    s32 call; // and of the next one that is a sub, a format or an eval. They are linked.
    u64 type;
};

// The fields of a context that the walk uses.
struct perl_context {
    u64 address;
    u64 type;      // With its flags.
    u64 cop;       // The caller's statement.
    u64 return_op; // 0 if C has called it.
    u64 outer;
    u64 sub;
};

struct perl_walk {
    struct managed_walk base;
    struct managed_thread thread;
    u32 phase; // enum perl_walk_phase
    u32 spares;

    u64 interpreter; // 0 without threads.
    u64 instance;    // A hash that tells it from any other, even one at its address.
    u64 epoch;       // Of the memo.
    u64 compiling;   // The address of PL_compiling.
    u64 cop;         // Of the next frame.
    u64 begin_cop;   // Of the last frame, if that was a BEGIN block's.
    u32 frame_count;
    bool is_innermost;
    bool is_unsettled; // `cop` is not the innermost frame's, which is half pushed or half popped.
    bool is_compiling_stale; // An eval further in has put its own file and line there.
    bool owes_entry, has_entry, has_open_entry;

    struct perl_stack innermost, stack;
    struct perl_context context;
    struct perl_reader reader;
};

walk_inline enum managed_step perl_give_up(struct perl_walk *walk)
{
    walk->base.outcome.end = MANAGED_END_UNREADABLE;
    walk->phase = PERL_WALK_DONE;
    return STEP_DONE;
}

walk_inline u64 perl_variable_address(struct perl_walk *walk, struct walk_port *port,
                                      const struct perl_config *config, enum perl_variable variable)
{
    return config->key ? walk->interpreter + config->layout.variables[variable]
                       : variable_address(port, config->variables[variable], &walk->reader.word);
}

walk_inline u64 perl_variable(struct perl_walk *walk, struct walk_port *port,
                              const struct perl_config *config, enum perl_variable variable)
{
    u64 *word = &walk->reader.word;
    return port_read_word(port, perl_variable_address(walk, port, config, variable), word) ? *word
                                                                                           : 0;
}

// The root is also gone while the interpreter is destroyed, but then the compiler is at no line.
walk_inline bool perl_is_compiling_main(struct perl_walk *walk, struct walk_port *port,
                                        const struct perl_config *config)
{
    if (perl_variable(walk, port, config, PERL_MAIN_ROOT))
        return false;
    return walk->is_compiling_stale
               ? walk->begin_cop
               : (u32)perl_read_word(&walk->reader, port,
                                     walk->compiling + config->layout.cop_line);
}

walk_inline bool perl_stack_read(struct perl_walk *walk, struct walk_port *port,
                                 const struct perl_layout *layout, u64 address)
{
    const union struct_copy *copy = &walk->reader.room;
    if (!port_read(port, address, &walk->reader.room, layout->stack_size))
        return false;
    walk->stack = (struct perl_stack){ .contexts = field_u64(copy, layout->stack_contexts),
                                       .outer = field_u64(copy, layout->stack_outer),
                                       .top = (s32)field_u32(copy, layout->stack_top),
                                       .call = (s32)field_u32(copy, layout->stack_call),
                                       .type = field_u32(copy, layout->stack_type) };
    return !(walk->stack.contexts & 7);
}

walk_inline u64 perl_context_address(const struct perl_stack *stack,
                                     const struct perl_layout *layout, s32 index)
{
    return stack->contexts + (u64)(u32)index * layout->context_size;
}

walk_inline bool perl_context_is_eval(const struct perl_context *context)
{
    return (context->type & PERL_CONTEXT_TYPE) == PERL_CONTEXT_EVAL;
}

// Whether its code is that of the context outside: `eval {}`, or a block in a literal pattern.
walk_inline bool perl_context_is_block(const struct perl_context *context)
{
    return context->type &
           (perl_context_is_eval(context) ? PERL_CONTEXT_EVAL_BLOCK : PERL_CONTEXT_FAKE_SUB);
}

// Reads the stack's next call, without moving on.
walk_inline bool perl_context_read(struct perl_walk *walk, struct walk_port *port,
                                   const struct perl_layout *layout)
{
    struct perl_context *context = &walk->context;
    u64 at = context->address = perl_context_address(&walk->stack, layout, walk->stack.call);
    if (!port_read_word(port, at + layout->context_outer, &context->outer) ||
        !port_read_word(port, at + layout->context_return, &context->return_op) ||
        !port_read_word(port, at + layout->context_cop, &context->cop) ||
        !port_read_word(port, at, &context->type))
        return false;
    u64 sub_at =
        at + (perl_context_is_eval(context) ? layout->context_eval_sub : layout->context_sub);
    return (context->type & PERL_CONTEXT_TYPE) - PERL_CONTEXT_SUB <=
               PERL_CONTEXT_EVAL - PERL_CONTEXT_SUB &&
           (s32)context->outer < walk->stack.call && port_read_word(port, sub_at, &context->sub);
}
