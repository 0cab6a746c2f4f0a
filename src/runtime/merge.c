// Each runtime is interleaved with the native frames by itself. The results are then laid over each
// other, up to where the first of them ends.
#include "runtime/merge.h"

struct part {
    const struct interleaving *interleaving;
    struct merge_verdict verdict;
    u32 first_frame; // Of its walk, among those of all.
    size_t native_count;
    size_t next;
};

static struct part interleave_part(struct interleaving *room, struct runtime *runtime,
                                   const struct merge_input *native,
                                   const struct managed_walks *walks)
{
    struct part part = { .interleaving = room };
    for (u32 slot = 0; slot < PROCESS_RUNTIME_LIMIT; slot++) {
        if (walks->outcomes[slot].runtime != runtime->config.runtime)
            continue;
        struct managed_part walked = managed_walks_part(walks, slot);
        part.verdict.outcome = walked.outcome;
        part.first_frame = walked.start;
        break;
    }
    const struct managed_frame *frames = walks->frames ? walks->frames + part.first_frame : NULL;
    part.verdict.result = interleave_frames(runtime, native, frames, part.verdict.outcome, room);
    for (size_t i = 0; i < room->frames.count; i++)
        part.native_count += room->frames.items[i].kind == MERGED_NATIVE;
    return part;
}

// Takes its frames up to its next native one, or else up to `end`.
static void take_run(struct part *part, size_t end, merged_frames *out)
{
    const struct merged_frame *frames = part->interleaving->frames.items;
    for (; part->next < end && frames[part->next].kind != MERGED_NATIVE; part->next++) {
        vector_push(out, frames[part->next]);
        vector_last(out).index += part->first_frame;
    }
}

static void overlay(struct part *parts, u32 count, size_t native_count, merged_frames *out)
{
    for (u32 index = 0;; index++) {
        for (struct part *part = parts; part < parts + count; part++) {
            take_run(part, part->interleaving->frames.count - part->interleaving->unplaced, out);
            part->next += index < native_count;
        }
        if (index == native_count)
            return;
        vector_push(out, (struct merged_frame){ MERGED_NATIVE, 0, index });
    }
}

// Beyond the end of the native walk, nothing tells which of two runtimes has called the other.
static bool add_unplaced(struct part *parts, u32 count, merged_frames *out)
{
    struct part *only = NULL;
    for (struct part *part = parts; part < parts + count; part++) {
        if (part->interleaving->unplaced && only)
            return false;
        only = part->interleaving->unplaced ? part : only;
    }
    if (only)
        take_run(only, only->interleaving->frames.count, out);
    return true;
}

struct merge_verdict merger_run(struct merger *merger, const struct runtime_set *runtimes,
                                const struct merge_input *native, const struct managed_walks *walks)
{
    u32 count = 0;
    struct part parts[PROCESS_RUNTIME_LIMIT] = { { .native_count = native->native_count } };
    struct part *shortest = parts;
    for (u32 i = 0; i < runtimes->configs.count; i++) {
        if (runtimes->items[i]->ops->stepper || runtimes->items[i]->ops->has_only_labels)
            continue;
        struct part *part = &parts[count];
        *part = interleave_part(&merger->parts[count++], runtimes->items[i], native, walks);
        if (part->native_count < shortest->native_count ||
            (part->native_count == shortest->native_count &&
             part->verdict.result > shortest->verdict.result))
            shortest = part;
    }
    struct merge_verdict verdict = shortest->verdict;
    merger->frames.count = 0;
    overlay(parts, count, shortest->native_count, &merger->frames);
    bool goes_on = shortest->native_count == native->native_count &&
                   (verdict.result == MERGE_OK || verdict.result == MERGE_CUT);
    if (goes_on && !add_unplaced(parts, count, &merger->frames))
        verdict.result = MERGE_CUT;
    else if (verdict.result == MERGE_MISMATCH)
        take_run(shortest, shortest->interleaving->frames.count, &merger->frames);
    return verdict;
}

void merger_free(struct merger *merger)
{
    vector_free(&merger->frames);
    for (u32 i = 0; i < PROCESS_RUNTIME_LIMIT; i++)
        interleaving_free(&merger->parts[i]);
}
