// Until it is saved, and from when it is restored, the return address is in x30.
#pragma once

#include "runtime/hotspot/walk/code_cache.h"

// Of the caller of an interpreted method. On the way out, it is in whichever register the code is
// about to take it from.
walk_inline u64 hotspot_sp_in_transition(const struct code_around *code,
                                         const struct hotspot_config *config,
                                         const struct native_walk *walk)
{
    const u64 *general = walk->registers.general;
    u32 next = code->next[0];
    if (a64_is_ret(next))
        return general[REGISTER_SP];
    if ((next & 0xfffffc1f) == 0x927cec1f) // and sp, REGISTER, #-16
        return general[a64_rn(next)] & ~15ULL;
    if (a64_pops_record(hotspot_last_word(code)) && (next & 0xffe0ffe0) == 0xaa0003e0) // mov
        return general[next >> 16 & 31] & ~15ULL;
    return hotspot_sender_sp(config, walk);
}

walk_shared int hotspot_step_in_transition(struct hotspot_stepper *stepper, struct walk_port *port,
                                           const struct hotspot_config *config,
                                           const struct native_walk *walk, struct jit_step *out)
{
    if (!stepper || !port || !config || !walk || !out)
        return TRANSITION_NONE;
    const u64 *general = walk->registers.general;
    u64 sp = general[REGISTER_SP], fp = general[REGISTER_FP], link = general[REGISTER_LINK];
    if (a64_pops_record(stepper->code.next[0])) {
        hotspot_leave_frame(stepper, port, out, sp + 16);
        out->sp = hotspot_slot(stepper, port, sp + (u64)HOTSPOT_SENDER_SP_SLOT * 8) & ~15ULL;
    } else if (hotspot_in_interpreter(stepper, link)) {
        return TRANSITION_WITHIN;
    } else {
        hotspot_return_to(stepper, out, link,
                          hotspot_sp_in_transition(&stepper->code, config, walk), fp);
    }
    if (!hotspot_in_compiled_code(stepper, out->pc))
        out->sp = sp;
    if (out->sp - sp > HOTSPOT_FRAME_LIMIT ||
        !hotspot_is_caller(stepper, port, config, out->pc, out->sp))
        out->verdict = JIT_BROKEN;
    return TRANSITION_STEPPED;
}

// How much of a compiled frame there is.
enum hotspot_extent { EXTENT_NONE, EXTENT_RECORD, EXTENT_ROOM, EXTENT_WHOLE };

// A prologue first touches the stack far below, through a scratch register.
walk_inline bool hotspot_word_bangs_stack(u32 word)
{
    return (word & 0xffc003fe) == 0xd14003e8;
}

// A small frame is made at once, and gets its record afterwards. A large one starts with the
// record. `usual` holds where the code does not show.
walk_shared int hotspot_extent_after(u32 extent, u32 word, u32 frame_size, u32 usual)
{
    s32 move = a64_moves_sp(word) ? a64_addend(word) : 0;
    if (!a64_goes_on(word))
        return (int)usual;
    if (move == (s32)frame_size || a64_pops_record(word) || hotspot_word_bangs_stack(word))
        return EXTENT_NONE;
    if (extent == EXTENT_NONE && a64_pushes_record(word))
        return frame_size == 16 ? EXTENT_WHOLE : EXTENT_RECORD;
    if (extent == EXTENT_NONE && move < 0)
        return EXTENT_ROOM;
    bool grows = move < 0 || (word & 0xffe0ffff) == 0xcb2063ff; // sub sp, sp, REGISTER
    return (extent == EXTENT_RECORD && grows) || a64_stores_record(word) ? EXTENT_WHOLE
                                                                         : (int)extent;
}

walk_shared int hotspot_extent_at(const struct hotspot_stepper *stepper, u64 pc)
{
    if (!stepper)
        return EXTENT_NONE;
    const struct code_around *code = &stepper->code;
    s64 offset = (s64)(pc - stepper->blob.code);
    u32 usual = offset < stepper->blob.frame_complete ? EXTENT_NONE : EXTENT_WHOLE;
    u32 extent = usual, next = code->next[0];
    // Out of line, the check for a safepoint on the way out notes its place in the thread.
    bool polls = (a64_is_adr(next) && a64_rn(code->next[1]) == HOTSPOT_THREAD_REGISTER &&
                  !a64_goes_on(hotspot_last_word(code))) ||
                 (a64_is_b(next) && a64_is_adr(code->before[HOTSPOT_WORDS_BEFORE - 2]));
    if (polls || a64_is_ret(next) || hotspot_word_bangs_stack(next))
        return EXTENT_NONE;
    if (a64_pops_record(next))
        return EXTENT_RECORD;
    for (u32 i = 0; i < HOTSPOT_WORDS_BEFORE; i++) {
        // What lies before the code counts as a jump.
        u32 word =
            (s64)(HOTSPOT_WORDS_BEFORE - i) * A64_BYTES > offset ? 0x14000000 : code->before[i];
        extent = (u32)hotspot_extent_after(
            extent, word, stepper->blob.frame_size,
            (s64)(HOTSPOT_WORDS_BEFORE - 1 - i) * A64_BYTES >= offset ? EXTENT_NONE : usual);
    }
    return (int)extent;
}

walk_inline bool hotspot_leave_interrupted(struct hotspot_stepper *stepper, struct walk_port *port,
                                           const struct native_walk *walk, bool is_stub,
                                           struct jit_step *out)
{
    const u64 *general = walk->registers.general;
    u32 extent = is_stub ? EXTENT_NONE : (u32)hotspot_extent_at(stepper, walk->registers.pc);
    u64 size = extent == EXTENT_NONE ? 0 : extent == EXTENT_RECORD ? 16 : stepper->blob.frame_size;
    u64 cfa = general[REGISTER_SP] + size;
    if (extent == EXTENT_NONE || extent == EXTENT_ROOM) {
        hotspot_return_to(stepper, out, general[REGISTER_LINK], cfa, general[REGISTER_FP]);
        return false;
    }
    hotspot_leave_frame(stepper, port, out, cfa);
    return true;
}

walk_shared int hotspot_leave_bare_stub(struct hotspot_stepper *stepper, struct walk_port *port,
                                        const struct hotspot_config *config,
                                        const struct native_walk *walk, struct jit_step *out)
{
    if (!stepper || !port || !config || !walk || !out || !walk->interrupted)
        return 0;
    const u64 *general = walk->registers.general;
    for (u32 pushed = 0; pushed <= HOTSPOT_STUB_PUSH_LIMIT; pushed++) {
        u64 cfa = general[REGISTER_SP] + pushed * 16ULL;
        if (hotspot_stub_returns_to(stepper, port, config, general[REGISTER_LINK], cfa)) {
            hotspot_return_to(stepper, out, general[REGISTER_LINK], cfa, general[REGISTER_FP]);
            return 1;
        }
    }
    return 0;
}

walk_inline void hotspot_return_past(struct hotspot_stepper *stepper, struct walk_port *port,
                                     const struct native_walk *walk, u64 words,
                                     struct jit_step *out)
{
    const u64 *general = walk->registers.general;
    hotspot_return_to(stepper, out, walk->interrupted ? general[REGISTER_LINK] : 0,
                      general[REGISTER_SP], hotspot_fp(walk));
}

walk_inline void hotspot_return_from_adapter(struct hotspot_stepper *stepper,
                                             struct walk_port *port, const struct native_walk *walk,
                                             struct jit_step *out)
{
    hotspot_return_past(stepper, port, walk, 0, out);
}
