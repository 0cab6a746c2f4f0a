// What a step of the native walk must know of calls, frames and signals. Freestanding. A processor
// defines:
//
//   SIGNAL_CONTEXT_OFFSET   at the signal trampoline, the interrupted registers and then the pc lie
//                           this far above sp
//   SIGNAL_STACK_OFFSET     and the address of the thread's signal stack this far
//   nearby_code             an integer type for the code around a pc,
//   NEARBY_CODE_BEFORE      which starts this many bytes before it
//   rule_outside_frame(nearby_code code, struct unwind_rule *rule)
//                           changes `rule` if the code is part of a prologue or a return, where the
//                           frame pointer is still, or again, the caller's
#pragma once

#include "arch/registers.h"
#include "arch/rule.h"

// A register's index among the words at SIGNAL_CONTEXT_OFFSET.
force_inline u32 signal_context_index(u32 number);

// The address that a function returns to, from the word that was saved for it. A processor that
// signs those words takes the signature off.
force_inline u64 return_address_of(const struct registers *registers, u64 word);

// Whether the eight bytes before an address can end in a call, or in one through a pointer.
force_inline bool word_ends_in_call(u64 code);
force_inline bool word_ends_in_indirect_call(u64 code);

// The rule at a function's first instruction.
force_inline struct unwind_rule rule_at_entry(void);

// Fills in the fields that RULE_PLT and RULE_FRAME_POINTER imply.
force_inline void rule_expand(struct unwind_rule *rule);

// What RULE_PLT adds to the CFA at that pc.
force_inline u32 rule_plt_addend(const struct unwind_rule *rule, u64 pc);

#include PROCESSOR_STEP_H

// At the signal trampoline, the interrupted stack pointer lies this far above sp.
force_inline u32 signal_sp_offset(void)
{
    return SIGNAL_CONTEXT_OFFSET + sizeof(u64) * signal_context_index(REGISTER_SP);
}

// Whether the function has put nothing on the stack.
force_inline bool rule_is_frameless(const struct unwind_rule *rule)
{
    return rule->cfa_register == REGISTER_SP && rule->cfa_offset == CALL_PUSH_SIZE &&
           rule->kind != RULE_DEREF;
}
