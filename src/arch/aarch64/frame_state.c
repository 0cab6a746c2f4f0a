#include "arch/aarch64/frame_state.h"

#include "arch/step.h"
#include "arch/unwind_rows.h"

enum { DEPTH_MAX = 1 << 28 };

static s32 *depth_of(struct frame_state *state, u32 number)
{
    return number == REGISTER_SP   ? &state->sp_depth
           : number == REGISTER_FP ? &state->fp_depth
                                   : NULL;
}

static s32 *place_of(struct frame_state *state, u32 number)
{
    return number == REGISTER_LINK ? &state->link : number == REGISTER_FP ? &state->fp : NULL;
}

static s32 plus(const s32 *depth, s64 change)
{
    if (!depth || *depth == DEPTH_UNKNOWN)
        return DEPTH_UNKNOWN;
    s64 sum = *depth + change;
    return sum > -DEPTH_MAX && sum < DEPTH_MAX ? (s32)sum : DEPTH_UNKNOWN;
}

// Where one of the transfer's registers goes, from the CFA, by the state before it. IN_REGISTER if
// that is not known to be in the frame.
static s32 slot_of(struct frame_state *before, const struct transfer *transfer, u32 index)
{
    s32 above = plus(depth_of(before, transfer->base), -transfer->offset - 8 * (s64)index);
    return above > 0 ? -above : IN_REGISTER;
}

// Whether an instruction that overwrites these leaves the caller's values where the state has them.
static bool spares(const struct frame_state *state, u32 overwritten)
{
    return !(overwritten >> REGISTER_LINK & 1 && state->link == IN_REGISTER) &&
           !(overwritten >> REGISTER_FP & 1 && state->fp == IN_REGISTER);
}

static u32 overwritten_by(const struct instruction *instruction)
{
    return instruction->flow == FLOW_CALL ? 1U << REGISTER_LINK : instruction->overwritten;
}

static void forget_depths(struct frame_state *state, u32 overwritten)
{
    if (overwritten >> REGISTER_SP & 1)
        state->sp_depth = DEPTH_UNKNOWN;
    if (overwritten >> REGISTER_FP & 1)
        state->fp_depth = DEPTH_UNKNOWN;
}

static bool is_sound(const struct frame_state *state)
{
    if (state->sp_depth == DEPTH_UNKNOWN)
        return state->fp_depth != DEPTH_UNKNOWN;
    return state->sp_depth >= 0;
}

// Between a register and its slot. `saves` is whether, in the direction of travel, the slot takes
// over. `before` has the depths that the instruction finds.
static void move_places(struct frame_state *state, struct frame_state before,
                        const struct transfer *transfer, bool saves)
{
    for (u32 i = 0; i < 2; i++) {
        s32 *place = place_of(state, transfer->registers[i]), slot = slot_of(&before, transfer, i);
        if (place && slot != IN_REGISTER && *place == (saves ? IN_REGISTER : slot))
            *place = saves ? slot : IN_REGISTER;
    }
}

static struct instruction decode(u32 word, s32 amount)
{
    struct instruction instruction = word_decode(word, 0);
    if (amount && word_moves_sp_by_register(word)) {
        instruction.effect = EFFECT_COPY;
        instruction.operand = instruction.base = REGISTER_SP;
        instruction.offset = word >> 30 & 1 ? -amount : amount;
    }
    return instruction;
}

bool frame_state_forward(struct frame_state *state, u32 word, s32 amount)
{
    struct instruction instruction = decode(word, amount);
    struct frame_state before = *state;
    u32 overwritten = overwritten_by(&instruction);
    // A second frame record is that of another function.
    if (!spares(state, overwritten) ||
        (state->link != IN_REGISTER && (a64_pushes_record(word) || a64_stores_record(word))))
        return false;
    struct transfer transfer;
    if (transfer_decode(word, &transfer))
        move_places(state, before, &transfer, !transfer.is_load);
    forget_depths(state, overwritten);
    s32 *copy = instruction.effect == EFFECT_COPY ? depth_of(state, instruction.operand) : NULL;
    if (copy)
        *copy = plus(depth_of(&before, instruction.base), -(s64)instruction.offset);
    return is_sound(state);
}

bool frame_state_backward(struct frame_state *state, u32 word, s32 amount)
{
    struct instruction instruction = decode(word, amount);
    struct frame_state after = *state;
    u32 overwritten = overwritten_by(&instruction);
    forget_depths(state, overwritten);
    s32 *source = instruction.effect == EFFECT_COPY ? depth_of(state, instruction.base) : NULL;
    if (source && *source == DEPTH_UNKNOWN)
        *source = plus(depth_of(&after, instruction.operand), instruction.offset);
    struct transfer transfer;
    if (transfer_decode(word, &transfer))
        move_places(state, *state, &transfer, transfer.is_load);
    return spares(state, overwritten) && is_sound(state) &&
           (state->link == IN_REGISTER || !(a64_pushes_record(word) || a64_stores_record(word)));
}

static bool may_be_equal(s32 a, s32 b)
{
    return a == b || a == DEPTH_UNKNOWN || b == DEPTH_UNKNOWN;
}

bool frame_state_agrees(const struct frame_state *a, const struct frame_state *b)
{
    // With a frame pointer, the stack pointer is free to vary.
    bool is_anchored = a->fp_depth != DEPTH_UNKNOWN && a->fp_depth == b->fp_depth;
    return a->link == b->link && a->fp == b->fp &&
           (is_anchored ||
            (may_be_equal(a->sp_depth, b->sp_depth) && may_be_equal(a->fp_depth, b->fp_depth)));
}

struct unwind_rule frame_state_rule(const struct frame_state *state)
{
    if (state->link < INT16_MIN || state->fp < INT16_MIN)
        return unwind_rule_of_kind(RULE_NONE);
    struct unwind_rule rule = state->fp_depth == DEPTH_UNKNOWN
                                  ? rule_at_offset(REGISTER_SP, state->sp_depth)
                                  : rule_at_offset(REGISTER_FP, state->fp_depth);
    if (state->link != IN_REGISTER) {
        rule.flags = 0;
        rule.return_offset = (s16)state->link;
    }
    rule.fp_offset = (s16)state->fp;
    rule.flags |= (state->fp ? RULE_FP_SAVED : 0) | (rule_is_frameless(&rule) ? 0 : RULE_BASE_LOST);
    return rule;
}
