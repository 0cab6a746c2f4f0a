#include "analysis/heap/peak.h"

#include <math.h>

#include "base/scope.h"

// A number in [0, 1) that looks random, and is the same at each reading.
static double lot_of(u64 block, u64 split)
{
    u64 key[] = { block, split + 1 };
    return (double)(hash_bytes(key, sizeof(key)) >> 11) * 0x1p-53;
}

// A block is chosen if a point of a Poisson process falls into it. Giving each point to one half
// makes two independent samples, and a large block is in both.
static void add_to_halves(struct heap_peak *peak, const struct sample *block, double sign)
{
    double chance = (double)block->block_size / (double)block->weight;
    double chance_in_half = chance / (1 + sqrt(1 - chance));
    double share_in_only_one = chance_in_half * (1 - chance_in_half) / chance;
    double weight = sign * round((double)block->block_size / chance_in_half);
    for (size_t split = 0; split < PEAK_SPLITS; split++) {
        double lot = lot_of(block->block, split);
        if (lot >= share_in_only_one)
            peak->halves[2 * split].bytes += weight;
        if (lot < share_in_only_one || lot >= 2 * share_in_only_one)
            peak->halves[2 * split + 1].bytes += weight;
    }
}

// A half cannot tell moments apart until it changes again. Among those the other half decides, or
// the tip of every spike would be missed by a sample or two.
static void follow_highest(struct peak_half *half, const struct peak_half *other, u64 step)
{
    bool rises = half->bytes > half->highest;
    half->is_at_highest = rises || (half->is_at_highest && half->bytes == half->highest);
    if (!rises && !(half->is_at_highest && other->bytes > half->other_there))
        return;
    half->highest = half->bytes;
    half->other_there = other->bytes;
    half->moment = step;
}

static void take_step(struct heap_peak *peak, const struct sample *block, double sign)
{
    for (size_t i = 0; !peak->step && i < PEAK_HALVES; i++)
        peak->halves[i].is_at_highest = true;
    peak->step++;
    peak->bytes += sign * (double)block->weight;
    add_to_halves(peak, block, sign);
    for (size_t i = 0; i < PEAK_HALVES; i++)
        follow_highest(&peak->halves[i], &peak->halves[i ^ 1], peak->step);
}

static void on_begin(void *context, struct heap_block *block, u64 time_ns)
{
    struct heap_peak *peak = context;
    take_step(peak, &block->sample, 1);
    block->mark = peak->step;
    if (peak->bytes <= peak->highest)
        return;
    peak->highest = peak->bytes;
    peak->moment = peak->step;
    peak->time_ns = time_ns;
    peak->ended.count = 0;
    for (size_t i = 0; i < PEAK_HALVES; i++)
        peak->halves[i].bytes_at_peak = peak->halves[i].bytes;
}

static void on_end(void *context, struct heap_block *block, u64 time_ns)
{
    struct heap_peak *peak = context;
    take_step(peak, &block->sample, -1);
    if (block->mark <= peak->moment)
        vector_push(&peak->ended, (struct ended_block){ block->sample, block->mark, peak->step });
}

struct heap_observer heap_peak_observer(struct heap_peak *peak)
{
    return (struct heap_observer){ peak, on_begin, on_end };
}

void heap_peak_free(struct heap_peak *peak)
{
    vector_free(&peak->ended);
}

// What may be taken off a block: its weight beyond its own size, as far as the halves' moments lack
// it.
static double slack_of(const struct heap_peak *peak, const struct ended_block *block)
{
    u32 lacking = 0;
    for (size_t i = 0; i < PEAK_HALVES; i++)
        lacking +=
            peak->halves[i].moment < block->first_step || peak->halves[i].moment >= block->end_step;
    return (double)(block->sample.weight - block->sample.block_size) * lacking / PEAK_HALVES;
}

void heap_peak_list(const struct heap_peak *peak, const struct heap_replay *replay,
                    sample_vector *out)
{
    scoped(vector_release) vector(struct ended_block) blocks = { 0 };
    for (size_t i = 0; i < peak->ended.count; i++)
        vector_push(&blocks, peak->ended.items[i]);
    for (size_t i = 0; i < replay->heaps.count; i++) {
        for (struct map_entry entry = { 0 }; map_next(&replay->heaps.items[i].blocks, &entry);) {
            const struct heap_block *block = entry.value;
            if (block->counts && block->mark <= peak->moment)
                vector_push(&blocks,
                            (struct ended_block){ block->sample, block->mark, UINT64_MAX });
        }
    }

    double excess = 0, slack = 0;
    for (size_t i = 0; i < PEAK_HALVES; i++)
        excess += (peak->halves[i ^ 1].bytes_at_peak - peak->halves[i].other_there) / PEAK_HALVES;
    for (size_t i = 0; i < blocks.count; i++)
        slack += slack_of(peak, &blocks.items[i]);
    double share = excess > 0 && slack > 0 ? fmin(excess / slack, 1) : 0;
    for (size_t i = 0; i < blocks.count; i++) {
        struct sample sample = blocks.items[i].sample;
        sample.weight -= min_u64((u64)(share * slack_of(peak, &blocks.items[i])),
                                 sample.weight - sample.block_size);
        vector_push(out, sample);
    }
}
