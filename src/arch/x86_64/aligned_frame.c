#include "arch/x86_64/aligned_frame.h"

#include "arch/x86_64/frame_state.h"

enum { OFFSET_MAX = 1 << 28 };

static bool same_place(struct aligned_place a, struct aligned_place b)
{
    return a.is_known && b.is_known && a.offset == b.offset;
}

static struct aligned_place place_of(const struct aligned_frame *frame, u8 base, s32 offset)
{
    struct aligned_place from = base == REGISTER_SP ? frame->sp : frame->fp;
    s64 sum = (s64)from.offset + offset;
    if ((base != REGISTER_SP && base != REGISTER_FP) || !from.is_known || sum < -OFFSET_MAX ||
        sum > OFFSET_MAX)
        return (struct aligned_place){ 0 };
    return (struct aligned_place){ true, (s32)sum };
}

static void store(const struct frame_state *before, u8 from, struct aligned_place place,
                  struct aligned_frame *frame)
{
    if (same_place(place, frame->link))
        frame->link = (struct aligned_place){ 0 };
    if (!frame->link.is_known && place.is_known && before->known >> from & 1) {
        frame->link = place;
        frame->link_depth = before->depths[from];
    } else if (from == REGISTER_BASE && before->bx.intact && !frame->bx.is_known) {
        frame->bx = place;
    }
}

static void load(u8 to, struct aligned_place place, struct frame_state *after)
{
    if (to != NO_REGISTER && same_place(place, after->aligned.link)) {
        after->known |= (u16)(1U << to);
        after->depths[to] = after->aligned.link_depth;
    }
    after->bx.intact |= to == REGISTER_BASE && same_place(place, after->aligned.bx);
}

void aligned_frame_step(const struct frame_state *before, const struct instruction *instruction,
                        struct frame_state *after)
{
    const struct aligned_frame *old = &before->aligned;
    struct aligned_frame *frame = &after->aligned;
    u8 operand = instruction->operand;
    if (instruction->overwritten >> REGISTER_SP & 1)
        frame->sp = (struct aligned_place){ 0 };
    if (instruction->overwritten >> REGISTER_FP & 1)
        frame->fp = (struct aligned_place){ 0 };

    struct aligned_place place = place_of(old, instruction->base, instruction->offset);
    switch (instruction->effect) {
    case EFFECT_ALIGN:
        if (operand == REGISTER_SP && !frame->fp.is_known)
            *frame = (struct aligned_frame){ .sp.is_known = true };
        break;
    case EFFECT_PUSH:
        frame->sp = place_of(old, REGISTER_SP, -8);
        store(before, operand, frame->sp, frame);
        break;
    case EFFECT_POP:
        if (operand != REGISTER_SP)
            frame->sp = place_of(old, REGISTER_SP, 8);
        load(operand, old->sp, after);
        break;
    case EFFECT_COPY:
        if (operand == REGISTER_SP || operand == REGISTER_FP)
            *(operand == REGISTER_SP ? &frame->sp : &frame->fp) = place;
        break;
    case EFFECT_STORE:
        store(before, operand, place, frame);
        break;
    case EFFECT_LOAD:
        load(operand, place, after);
        break;
    default:
        break;
    }
    if (frame_state_depth(after) >= 0 || frame_state_has_frame_pointer(after))
        *frame = (struct aligned_frame){ 0 };
}

static bool merge_place(struct aligned_place *own, struct aligned_place other)
{
    bool changes = own->is_known && !same_place(*own, other);
    if (changes)
        *own = (struct aligned_place){ 0 };
    return changes;
}

bool aligned_frame_merge(struct aligned_frame *frame, const struct aligned_frame *other)
{
    bool changed = merge_place(&frame->sp, other->sp);
    changed |= merge_place(&frame->fp, other->fp);
    changed |= merge_place(&frame->bx, other->bx);
    changed |= merge_place(&frame->link, frame->link_depth == other->link_depth
                                             ? other->link
                                             : (struct aligned_place){ 0 });
    return changed;
}
