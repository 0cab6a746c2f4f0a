#include "runtime/beam/new_frames.h"

#include "arch/instruction.h"
#include "base/scope.h"

struct line {
    u32 offset, target; // The target may be anywhere.
    s32 stack_change;
    u8 flow;
    bool leaves_process, enters_process; // Of the two stacks.
    u32 frame_bytes;
};

typedef vector(struct line) lines;

struct path {
    size_t index;
    bool is_in_c;
};

static void decode(struct bytes code, lines *out)
{
    for (u32 at = 0; at < code.size;) {
        struct instruction one =
            instruction_decode((struct bytes){ code.data + at, code.size - at }, at);
        bool sets_sp =
            one.operand == REGISTER_SP && (one.effect == EFFECT_COPY || one.effect == EFFECT_LOAD);
        struct line line = {
            .offset = at,
            .target = (u32)min_u64(one.target, UINT32_MAX),
            .stack_change = sets_sp && one.base == REGISTER_SP ? one.offset : 0,
            .flow = one.effect == EFFECT_LEAVE ? FLOW_RETURN : one.flow,
            .leaves_process = sets_sp && one.base == REGISTER_BASE,
            .enters_process = sets_sp && one.base != REGISTER_BASE && one.base != REGISTER_SP,
        };
        vector_push(out, line);
        at += one.size;
    }
}

static int compare_offset(const void *offset, const void *line)
{
    return compare_u64(*(const u32 *)offset, ((const struct line *)line)->offset);
}

// A test's fragment may be called from an aligned place by chance.
static bool may_return_unseen(const struct line *next)
{
    return next->offset % 4 || next->flow == FLOW_BRANCH;
}

static void follow(lines *all, size_t first, u32 frame_bytes)
{
    scoped(vector_release) vector(struct path) paths = { 0 };
    vector_push(&paths, (struct path){ first, false });
    while (paths.count) {
        for (struct path path = paths.items[--paths.count]; path.index < all->count; path.index++) {
            struct line *line = &all->items[path.index];
            if (line->frame_bytes || (line->stack_change < 0 && !path.is_in_c))
                break;
            line->frame_bytes = frame_bytes;
            path.is_in_c = (path.is_in_c || line->leaves_process) && !line->enters_process;
            const struct line *target =
                line->flow == FLOW_BRANCH || line->flow == FLOW_JUMP
                    ? bsearch(&line->target, all->items, all->count, sizeof(*line), compare_offset)
                    : NULL;
            if (target)
                vector_push(&paths, (struct path){ (size_t)(target - all->items), path.is_in_c });
            bool is_last = line->flow >= FLOW_JUMP || path.index + 1 == all->count;
            if (is_last ||
                (!path.is_in_c &&
                 (line->stack_change || (line->flow == FLOW_CALL && !may_return_unseen(line + 1)))))
                break;
        }
    }
}

void beam_find_new_frames(struct bytes code, u32 offset, beam_spans *out)
{
    scoped(vector_release) lines all = { 0 };
    decode(code, &all);
    for (size_t i = 0; i < all.count; i++) {
        if (all.items[i].stack_change < 0 && !all.items[i].frame_bytes)
            follow(&all, i + 1, 0 - (u32)all.items[i].stack_change);
    }
    u32 last = 0;
    for (const struct line *line = all.items; line && line < all.items + all.count; line++) {
        if (line->frame_bytes != last)
            vector_push(out, (struct beam_span){ offset + line->offset, line->frame_bytes });
        last = line->frame_bytes;
    }
}
