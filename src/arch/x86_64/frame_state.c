#include "arch/x86_64/frame_state.h"

#include "arch/step.h"
#include "arch/unwind_rows.h"

enum { DEPTH_MAX = 1 << 28 };

struct frame_state frame_state_at_entry(void)
{
    return (struct frame_state){
        .depths[REGISTER_SP] = 8,
        .known = 1 << REGISTER_SP,
        .fp.intact = true,
        .bx.intact = true,
        .return_place = RETURN_ON_STACK,
    };
}

struct frame_state frame_state_in_frame(void)
{
    return (struct frame_state){
        .depths[REGISTER_FP] = 16,
        .known = 1 << REGISTER_FP,
        .fp.slot = -16,
        .return_place = RETURN_ON_STACK,
    };
}

static bool is_known(const struct frame_state *state, u8 number)
{
    return state->known >> number & 1;
}

s32 frame_state_depth(const struct frame_state *state)
{
    return is_known(state, REGISTER_SP) ? state->depths[REGISTER_SP] : -1;
}

bool frame_state_has_frame_pointer(const struct frame_state *state)
{
    return is_known(state, REGISTER_FP) && state->depths[REGISTER_FP] == 16 &&
           state->fp.slot == -16;
}

static struct kept_register *kept(struct frame_state *state, u8 number)
{
    return number == REGISTER_FP ? &state->fp : number == REGISTER_BASE ? &state->bx : NULL;
}

static void overwrite(struct frame_state *state, u32 registers)
{
    state->known &= (u16)~registers;
    state->fp.intact &= !(registers >> REGISTER_FP & 1);
    state->bx.intact &= !(registers >> REGISTER_BASE & 1);
    if (state->return_place < REGISTER_COUNT && registers >> state->return_place & 1)
        state->return_place = NO_REGISTER;
}

// The place of base + offset, counted from the CFA; 0 if that is unknown or too far for a rule.
static s16 slot_of(const struct frame_state *state, u8 base, s32 offset)
{
    s64 slot = (s64)offset - state->depths[base];
    return is_known(state, base) && slot == (s16)slot ? (s16)slot : 0;
}

static void copy(struct frame_state *state, u8 to, u8 base, s32 offset)
{
    s64 depth = (s64)state->depths[base] - offset;
    bool known = is_known(state, base) && depth > -DEPTH_MAX && depth < DEPTH_MAX;
    bool rises = to == REGISTER_SP && known && depth < frame_state_depth(state);
    overwrite(state, 1U << to);
    if (known) {
        state->known |= (u16)(1U << to);
        state->depths[to] = (s32)depth;
    }
    if (rises && state->fp.intact && state->fp.slot < -depth)
        state->fp.slot = 0;
    if (rises && state->bx.intact && state->bx.slot < -depth)
        state->bx.slot = 0;
}

static void store(struct frame_state *state, u8 from, s16 slot)
{
    struct kept_register *saved = kept(state, from);
    if (slot == -8 && state->return_place == RETURN_ON_STACK)
        state->return_place = NO_REGISTER;
    else if (slot == -8 && from != NO_REGISTER && from == state->return_place)
        state->return_place = RETURN_ON_STACK;
    else if (saved && saved->intact && !saved->slot && slot < 0)
        saved->slot = slot;
}

static void load(struct frame_state *state, u8 to, s16 slot)
{
    struct kept_register *saved = kept(state, to);
    overwrite(state, 1U << to);
    if (saved && slot && slot == saved->slot)
        saved->intact = true;
}

static void push(struct frame_state *state, u8 from)
{
    // V8 takes the return address off the stack to add or drop arguments under it. Wherever it
    // comes to lie again, a return will find it there.
    if (from != NO_REGISTER && from == state->return_place && state->fp.intact) {
        bool bx_intact = state->bx.intact;
        *state = frame_state_at_entry();
        state->bx.intact = bx_intact;
        return;
    }
    copy(state, REGISTER_SP, REGISTER_SP, -8);
    store(state, from, slot_of(state, REGISTER_SP, 0));
}

static void pop(struct frame_state *state, u8 to)
{
    s16 slot = slot_of(state, REGISTER_SP, 0);
    load(state, to, slot);
    if (slot == -8 && state->return_place == RETURN_ON_STACK)
        state->return_place = to;
    copy(state, REGISTER_SP, REGISTER_SP, 8);
}

// Where only scratch registers lead back to the caller's stack, the callee must leave them alone.
static u32 overwritten_by_call(const struct frame_state *state, const struct instruction *call)
{
    bool depends_on_them = call->target && state->aligned.sp.is_known &&
                           !state->aligned.link.is_known && !state->realigned.stage &&
                           !(state->known & ~SCRATCH_REGISTERS);
    return SCRATCH_REGISTERS & ~(depends_on_them ? state->known : 0U);
}

static void step_registers(struct frame_state *state, const struct instruction *instruction)
{
    u8 operand = instruction->operand;
    switch (instruction->effect) {
    case EFFECT_PUSH:
        push(state, operand);
        break;
    case EFFECT_POP:
        pop(state, operand);
        break;
    case EFFECT_COPY:
        copy(state, operand, instruction->base, instruction->offset);
        break;
    case EFFECT_STORE:
        store(state, operand, slot_of(state, instruction->base, instruction->offset));
        break;
    case EFFECT_LOAD:
        load(state, operand, slot_of(state, instruction->base, instruction->offset));
        break;
    case EFFECT_LEAVE:
        copy(state, REGISTER_SP, REGISTER_FP, 0);
        pop(state, REGISTER_FP);
        break;
    default:
        overwrite(state, instruction->flow == FLOW_CALL ? overwritten_by_call(state, instruction)
                                                        : instruction->overwritten);
    }
}

// `state` is the one before the instruction.
static struct realigned_frame step_realigned(const struct frame_state *state,
                                             const struct instruction *instruction)
{
    struct realigned_frame frame = state->realigned;
    u8 pushed = instruction->effect == EFFECT_PUSH ? instruction->operand : NO_REGISTER;
    bool moves_sp = instruction->overwritten >> REGISTER_SP & 1;
    bool moves_fp = instruction->overwritten >> REGISTER_FP & 1;
    if (frame.stage == NOT_REALIGNED) {
        if (pushed == REGISTER_FP && state->fp.intact && !is_known(state, REGISTER_SP))
            frame.stage = REALIGNED_FP_PUSHED;
    } else if (frame.stage == REALIGNED_FP_PUSHED && instruction->effect == EFFECT_COPY &&
               moves_fp && instruction->base == REGISTER_SP && !instruction->offset) {
        frame = (struct realigned_frame){ .stage = REALIGNED_FRAME, .next_push = -8 };
    } else if (moves_fp || (frame.stage == REALIGNED_FP_PUSHED && moves_sp)) {
        frame = (struct realigned_frame){ 0 };
    } else if (pushed != NO_REGISTER && frame.next_push) {
        if (is_known(state, pushed) && !state->depths[pushed]) {
            frame.cfa_slot = frame.next_push;
            frame.cfa_register = pushed;
        }
        if (pushed == REGISTER_BASE && state->bx.intact)
            frame.bx_slot = frame.next_push;
        frame.next_push = (s16)(frame.next_push > -128 ? frame.next_push - 8 : 0);
    } else if (moves_sp) {
        frame.next_push = 0;
    }
    return frame;
}

void frame_state_step(struct frame_state *state, const struct instruction *instruction)
{
    struct realigned_frame before = state->realigned;
    state->realigned = step_realigned(state, instruction);
    if (state->aligned.sp.is_known || state->aligned.fp.is_known ||
        instruction->effect == EFFECT_ALIGN) {
        struct frame_state earlier = *state;
        step_registers(state, instruction);
        aligned_frame_step(&earlier, instruction, state);
    } else {
        step_registers(state, instruction);
    }
    if (before.stage != REALIGNED_FRAME)
        return;

    // gcc's epilogue takes back what its prologue pushed.
    bool reloads = instruction->effect == EFFECT_POP ||
                   (instruction->effect == EFFECT_LOAD && instruction->base == REGISTER_FP);
    if (instruction->effect == EFFECT_LEAVE || (reloads && instruction->operand == REGISTER_FP))
        state->fp.intact = true;
    if (reloads && instruction->operand == REGISTER_BASE && before.bx_slot)
        state->bx.intact = true;
    if (reloads && instruction->operand == before.cfa_register && before.cfa_slot) {
        state->known |= (u16)(1U << instruction->operand);
        state->depths[instruction->operand] = 0;
    }
}

static bool same_depth(const struct frame_state *a, const struct frame_state *b, u8 number)
{
    return is_known(a, number) && is_known(b, number) && a->depths[number] == b->depths[number];
}

static bool kept_agrees(struct kept_register a, struct kept_register b)
{
    bool lost = (!a.intact && !a.slot) || (!b.intact && !b.slot);
    return lost || a.slot == b.slot || (a.intact && b.intact);
}

bool frame_state_agrees(const struct frame_state *a, const struct frame_state *b)
{
    // With a register that holds on to the frame or to the return address, the stack pointer is
    // free to vary.
    bool anchored = same_depth(a, b, REGISTER_FP) || same_depth(a, b, REGISTER_BASE);
    anchored |= a->return_place != RETURN_ON_STACK && b->return_place != RETURN_ON_STACK;
    bool depth_unknown = !is_known(a, REGISTER_SP) || !is_known(b, REGISTER_SP);
    return (anchored || depth_unknown || same_depth(a, b, REGISTER_SP)) &&
           kept_agrees(a->fp, b->fp);
}

static bool merge_kept(struct kept_register *own, struct kept_register other)
{
    struct kept_register both = { own->slot == other.slot ? own->slot : 0,
                                  own->intact && other.intact };
    bool changed = both.slot != own->slot || both.intact != own->intact;
    *own = both;
    return changed;
}

bool frame_state_merge(struct frame_state *state, const struct frame_state *other)
{
    u16 known = 0;
    for (int number = 0; number < REGISTER_COUNT; number++)
        known |= (u16)(same_depth(state, other, number) << number);
    u8 return_place =
        state->return_place == other->return_place ? state->return_place : NO_REGISTER;
    bool changed = known != state->known || return_place != state->return_place;
    state->known = known;
    state->return_place = return_place;
    if (state->realigned.stage &&
        memcmp(&state->realigned, &other->realigned, sizeof(other->realigned)) != 0) {
        state->realigned = (struct realigned_frame){ 0 };
        changed = true;
    }
    changed |= aligned_frame_merge(&state->aligned, &other->aligned);
    changed |= merge_kept(&state->fp, other->fp);
    changed |= merge_kept(&state->bx, other->bx);
    return changed;
}

// The register to count the CFA from, or NO_REGISTER. Outer frames have only the first three.
static u8 cfa_register(const struct frame_state *state)
{
    static const u8 best_first[] = { REGISTER_SP, REGISTER_FP, REGISTER_BASE };
    if (frame_state_has_frame_pointer(state))
        return REGISTER_FP;
    for (size_t i = 0; i < array_count(best_first); i++) {
        if (is_known(state, best_first[i]))
            return best_first[i];
    }
    return state->known ? (u8)__builtin_ctz(state->known) : NO_REGISTER;
}

static struct unwind_rule realigned_rule(const struct frame_state *state, u8 base)
{
    const struct realigned_frame *frame = &state->realigned;
    struct unwind_rule rule = rule_at_offset(REGISTER_FP, frame->cfa_slot);
    if (frame->cfa_slot)
        rule.kind = RULE_DEREF;
    else if (base != NO_REGISTER)
        rule = rule_at_offset(base, state->depths[base]);
    else
        return unwind_rule_of_kind(RULE_NONE);
    rule.flags = RULE_SAVED_FROM_FP | RULE_FP_SAVED;
    rule.flags |= frame->bx_slot ? RULE_BASE_SAVED : state->bx.intact ? 0 : RULE_BASE_LOST;
    rule.base_offset = frame->bx_slot;
    return rule;
}

// What lies on the stack meanwhile counts as the caller's.
static struct unwind_rule return_in_register_rule(const struct frame_state *state)
{
    if (state->return_place == NO_REGISTER || !state->fp.intact)
        return unwind_rule_of_kind(RULE_NONE);
    return (struct unwind_rule){
        .kind = RULE_OFFSET,
        .cfa_register = REGISTER_SP,
        .flags = RULE_RETURN_IN_REGISTER | (state->bx.intact ? 0 : RULE_BASE_LOST),
        .return_offset = state->return_place,
    };
}

// Only the CFA.
static struct unwind_rule cfa_rule(const struct frame_state *state, u8 base)
{
    const struct aligned_frame *frame = &state->aligned;
    struct aligned_place from = frame->sp.is_known ? frame->sp : frame->fp;
    bool is_always_known = base == REGISTER_SP || base == REGISTER_FP || base == REGISTER_BASE;
    if (!is_always_known && frame->link.is_known && from.is_known &&
        frame->link_depth == (s16)frame->link_depth) {
        struct unwind_rule rule = rule_at_offset(frame->sp.is_known ? REGISTER_SP : REGISTER_FP,
                                                 frame->link.offset - from.offset);
        rule.kind = RULE_DEREF;
        rule.cfa_addend = (s16)frame->link_depth;
        return rule;
    }
    if (base == NO_REGISTER || (base == REGISTER_SP && frame_state_depth(state) < 8))
        return unwind_rule_of_kind(RULE_NONE);
    return rule_at_offset(base, state->depths[base]);
}

struct unwind_rule frame_state_rule(const struct frame_state *state)
{
    if (state->return_place != RETURN_ON_STACK)
        return return_in_register_rule(state);
    u8 base = cfa_register(state);
    if (state->realigned.stage == REALIGNED_FRAME)
        return realigned_rule(state, base);
    struct unwind_rule rule = cfa_rule(state, base);
    if (rule.kind == RULE_NONE)
        return rule;
    rule.fp_offset = state->fp.slot;
    rule.base_offset = state->bx.slot;
    rule.flags |= state->fp.slot ? RULE_FP_SAVED : state->fp.intact ? 0 : RULE_FP_LOST;
    rule.flags |= state->bx.slot ? RULE_BASE_SAVED : state->bx.intact ? 0 : RULE_BASE_LOST;
    return rule;
}
