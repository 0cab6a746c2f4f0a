// native_walk_step() for the usual kind of rule, with few instructions and almost no branches.
#pragma once

#include "bpf/port.h"
#include "walk/native_frame.h"

// A plain rule's words are no further below the CFA than this.
enum { PLAIN_REACH = HAS_LINK_REGISTER ? 256 : 64 };

walk_inline bool rule_is_plain(const struct unwind_rule *rule)
{
    // An offset that is not used is 0, and the word there is not kept.
    u32 strays = (u32)(-8 - rule->return_offset);
    strays |= rule->flags & RULE_FP_SAVED ? (u32)(-8 - rule->fp_offset) : 0;
    strays |= rule->flags & RULE_BASE_SAVED ? (u32)(-8 - rule->base_offset) : 0;
    return !(strays & ~(u32)(PLAIN_REACH - 8)) && rule->kind == RULE_OFFSET &&
           !(rule->flags & ~(RULE_FP_SAVED | RULE_BASE_SAVED)) &&
           (rule->cfa_register == REGISTER_SP || rule->cfa_register == REGISTER_FP);
}

// A plain step leaves all this as it is.
walk_inline bool plain_step_may_follow(const struct native_walk *walk)
{
    return !walk->interrupted &&
           walk->known == (1U << REGISTER_SP | 1U << REGISTER_FP | 1U << REGISTER_BASE);
}

walk_inline u64 plain_step_cfa(const struct native_walk *walk, const struct unwind_rule *rule)
{
    return walk->registers.general[rule->cfa_register % REGISTER_COUNT] +
           (u64)(s64)rule->cfa_offset;
}

walk_inline void plain_restore(u64 *value, u64 saved, u64 is_saved)
{
    u64 mask = -is_saved;
    opaque(mask);
    *value ^= (*value ^ saved) & mask;
}

// False, with nothing changed, where the walk would end.
walk_inline bool plain_step(struct native_walk *walk, const struct walk_port *port,
                            const struct unwind_rule *rule, u64 cfa)
{
    u64 *general = walk->registers.general;
    u64 pc = return_address_of(&walk->registers,
                               port_held_word(port, cfa + (u64)(s64)rule->return_offset));
    if (!pc || cfa <= general[REGISTER_SP])
        return false;
    plain_restore(&general[REGISTER_FP], port_held_word(port, cfa + (u64)(s64)rule->fp_offset),
                  rule->flags / RULE_FP_SAVED & 1);
    plain_restore(&general[REGISTER_BASE], port_held_word(port, cfa + (u64)(s64)rule->base_offset),
                  rule->flags / RULE_BASE_SAVED & 1);
    general[REGISTER_SP] = cfa;
    walk->registers.pc = pc;
    return true;
}
