#include "collect/stack/generated_frames.h"

#include <string.h>

#include "base/clock.h"
#include "base/scope.h"

enum { FRAME_COUNT_LIMIT = 1 << 15 };

// Code that has just been replaced is likely to be so again.
#define DISTRUST_NS NS_PER_S

struct known_line {
    vector(struct generated_frame) frames;
    u64 replaced_ns; // When a pc in it was last found to have got another rule.
};

struct known_code {
    struct map lines;
    size_t frame_count;
};

static void free_known(void *state)
{
    struct known_code *known = state;
    for (struct map_entry entry = { 0 }; map_next(&known->lines, &entry);)
        vector_free(&((struct known_line *)entry.value)->frames);
    map_free(&known->lines);
    known->frame_count = 0;
}

static const struct slot_type known_slot = { .size = sizeof(struct known_code),
                                             .destroy = free_known };

static u64 bit_of(u64 pc)
{
    return 1ULL << pc % CODE_LINE_BYTES;
}

static bool hash_code(struct code_memory *code, u64 line, const struct generated_frame *frame,
                      u64 *out)
{
    struct code_line bytes;
    if (!code_memory_line(code, line, &bytes))
        return false;
    *out = code_line_hash(0, &bytes);
    for (u32 i = 0; i < CODE_WITNESS_LIMIT && frame->witnesses[i]; i++) {
        if (code_memory_line(code, code_line_at(line, frame->witnesses[i]), &bytes))
            *out = code_line_hash(*out, &bytes);
    }
    return true;
}

// Code in a file needs none. False if there is no more room.
static bool add_witness(const struct code_memory *code, struct generated_frame *frame, u64 line,
                        u64 address)
{
    s64 distance = (s64)(code_line_of(address) - line) / CODE_LINE_BYTES;
    const struct mapping *mapping = code_memory_mapping(code, address);
    if (!distance || distance != (s32)distance || !mapping || mapping->module)
        return true;
    for (u32 i = 0; i < CODE_WITNESS_LIMIT; i++) {
        if (!frame->witnesses[i] || frame->witnesses[i] == distance) {
            frame->witnesses[i] = (s32)distance;
            return true;
        }
    }
    return false;
}

// The line that the path enters next, and then the decisive instructions from both ends.
static void choose_witnesses(const struct code_memory *code, struct generated_frame *frame,
                             const struct return_search *search, size_t first)
{
    const u64_vector *path = &search->path, *decisive = &search->decisive;
    u64 line = code_line_of(path->items[first]);
    while (first + 1 < path->count && code_line_of(path->items[first]) == line)
        first++;
    add_witness(code, frame, line, path->items[first]);
    for (size_t i = 0; i < decisive->count; i++) {
        size_t index = i % 2 ? i / 2 : decisive->count - 1 - i / 2;
        if (!add_witness(code, frame, line, decisive->items[index]))
            return;
    }
}

// A JIT that has one size of frame may turn a jump to its next block into a way out of that frame.
static bool have_same_exit(const struct process *process, const struct generated_frame *a,
                           const struct generated_frame *b)
{
    const struct unwind_rule *x = &a->exits[0].rule, *y = &b->exits[0].rule;
    const struct runtime *jit = runtime_set_with_fixed_frames(process->runtimes);
    s64 growth = llabs((s64)y->cfa_offset - x->cfa_offset);
    bool lesser_is_jump = !(x->cfa_offset < y->cfa_offset ? a : b)->exits[0].is_sure;
    return !a->exit_count == !b->exit_count && x->kind == y->kind &&
           x->cfa_register == y->cfa_register &&
           (!growth || (jit && lesser_is_jump && growth == jit->ops->jit_frame_size));
}

static void remember(struct known_code *known, u64 line, struct generated_frame frame)
{
    struct known_line *slot = map_insert(&known->lines, &line, NULL);
    for (size_t i = slot->frames.count; i--;) {
        struct generated_frame *old = &slot->frames.items[i];
        bool is_same_code = old->code_hash == frame.code_hash;
        bool are_alike = !memcmp(old->witnesses, frame.witnesses, sizeof(frame.witnesses));
        if (is_same_code && are_alike && old->exits[0].is_sure && frame.exits[0].is_sure &&
            !old->has_sought_height && !frame.has_sought_height &&
            !memcmp(&old->exits[0].rule, &frame.exits[0].rule, sizeof(struct unwind_rule)))
            frame.offsets |= old->offsets;
        old->offsets &= ~frame.offsets;
        if (!old->offsets) {
            *old = slot->frames.items[--slot->frames.count];
            known->frame_count--;
        }
    }
    vector_push(&slot->frames, frame);
    known->frame_count++;
}

// Also for the instructions after `pc` that have the same rule.
static void learn(struct known_code *known, struct code_memory *code, u64 pc, bool needs_height)
{
    scoped(return_search_free) struct return_search search = { 0 };
    code->first_in_file = 0;
    return_search_run(&code->reader, pc, &search);
    struct generated_frame common = {
        .made_ns = clock_now_ns(),
        .exit_count = search.exit_count,
        .host = code->first_in_file,
        .uses_fp = search.uses_fp,
        .has_sought_height = needs_height,
    };
    memcpy(common.exits, search.exits, search.exit_count * sizeof(*search.exits));
    u64 prologue;
    if (common.has_sought_height) {
        search.same_count = 1;
        common.has_height = prologue_search_run(&code->reader, pc, &prologue, &common.height);
        if (common.has_height)
            add_witness(code, &common, code_line_of(pc), prologue);
    }
    for (size_t i = 0; i < search.same_count;) {
        u64 line = code_line_of(search.path.items[i]);
        struct generated_frame frame = common;
        choose_witnesses(code, &frame, &search, i);
        for (; i < search.same_count && code_line_of(search.path.items[i]) == line; i++)
            frame.offsets |= bit_of(search.path.items[i]);
        const struct mapping *mapping = code_memory_mapping(code, line);
        if (mapping && !mapping->module && hash_code(code, line, &frame, &frame.code_hash))
            remember(known, line, frame);
    }
}

static const struct generated_frame *look_up(const struct known_code *known, u64 pc)
{
    u64 line = code_line_of(pc);
    const struct known_line *slot = map_find(&known->lines, &line);
    for (size_t i = 0; slot && i < slot->frames.count; i++) {
        if (slot->frames.items[i].offsets & bit_of(pc))
            return &slot->frames.items[i];
    }
    return NULL;
}

static bool is_current(struct code_memory *code, u64 line, const struct generated_frame *frame)
{
    u64 hash;
    return hash_code(code, line, frame, &hash) && hash == frame->code_hash;
}

struct generated_frame generated_frame_at(struct code_memory *code, u64 pc, bool needs_height)
{
    const struct generated_frame unknown = { 0 };
    struct known_code *known = slots_get(&code->process->slots, &known_slot);
    if (!known->lines.key_size)
        known->lines = map_of(u64, struct known_line);
    u64 line = code_line_of(pc);
    struct code_line bytes;
    if (!code_memory_line(code, line, &bytes))
        return unknown;

    const struct generated_frame *frame = look_up(known, pc);
    bool has_changed = frame && !is_current(code, line, frame);
    if (!frame || has_changed || (needs_height && !frame->has_sought_height)) {
        struct generated_frame old = frame ? *frame : unknown;
        if (known->frame_count >= FRAME_COUNT_LIMIT)
            free_known(known);
        learn(known, code, pc, needs_height);
        frame = look_up(known, pc);
        if (frame && has_changed && !have_same_exit(code->process, &old, frame))
            ((struct known_line *)map_find(&known->lines, &line))->replaced_ns = frame->made_ns;
    }
    if (!frame)
        return unknown;
    u64 replaced_ns = ((const struct known_line *)map_find(&known->lines, &line))->replaced_ns;
    bool is_settled = !replaced_ns || code->sample->time_ns > replaced_ns + DISTRUST_NS;
    return is_settled || code_memory_is_timely(code, line) ? *frame : unknown;
}
