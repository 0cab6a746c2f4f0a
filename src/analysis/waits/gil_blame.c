#include "analysis/waits/gil_blame.h"

#include "base/scope.h"

struct row_key {
    thread_id thread;
    struct wait_place place;
    thread_id holder;
    function_id holder_function;
    u32 unheld;
};

struct gil_blamer gil_blamer_new(const struct profile *profile)
{
    struct gil_blamer blamer = { profile, .period_ns = recording_period_ns(profile->recording) };
    if (profile->counts.by_activity_ns[ACTIVITY_GIL])
        gil_holds_build(&blamer.holds, profile->recording);
    return blamer;
}

void gil_blamer_free(struct gil_blamer *blamer)
{
    gil_holds_free(&blamer->holds);
    wait_places_free(&blamer->places);
    vector_free(&blamer->shares);
}

static void charge(struct gil_blamer *blamer, struct gil_row share, u64 weight)
{
    share.weight = weight;
    if (weight)
        vector_push(&blamer->shares, share);
}

static u64 time_covered(struct gil_hold_reader in, thread_id except)
{
    u64 covered_ns = 0;
    for (struct gil_hold hold; gil_hold_next(&in, &hold);)
        covered_ns += hold.thread == except ? 0 : hold.end_ns - hold.start_ns;
    return covered_ns;
}

// Samples miss the ends of a hold and the time that a handover takes, so the holders that were seen
// share those. They do not answer for a wait of which they cover only a little.
static u64 time_to_share(const struct gil_blamer *blamer, u64 covered_ns, u64 wait_ns)
{
    if (!covered_ns)
        return 0;
    return min_u64(wait_ns, covered_ns + max_u64(covered_ns, 2 * blamer->period_ns));
}

void gil_blamer_split(struct gil_blamer *blamer, const struct sample *wait)
{
    blamer->shares.count = 0;
    process_id process = blamer->profile->recording->threads.items[wait->thread].process;
    u64 end_ns = wait->time_ns + wait->weight;
    struct gil_hold_reader in =
        gil_holds_during(&blamer->holds.held, process, wait->time_ns, end_ns);
    u64 covered_ns = time_covered(in, wait->thread);
    u64 shared_ns = time_to_share(blamer, covered_ns, wait->weight);
    struct gil_row waiter = {
        .thread = wait->thread,
        .place = wait_places_find(&blamer->places, blamer->profile, wait->stack),
    };

    u64 seen_ns = 0, charged_ns = 0;
    for (struct gil_hold hold; covered_ns && gil_hold_next(&in, &hold);) {
        if (hold.thread == wait->thread)
            continue;
        seen_ns += hold.end_ns - hold.start_ns;
        u64 due_ns = (u64)((unsigned __int128)shared_ns * seen_ns / covered_ns);
        struct gil_row key = waiter;
        key.holder = hold.thread;
        key.holder_function = profile_identity(blamer->profile, hold.function).function;
        charge(blamer, key, due_ns - charged_ns);
        charged_ns = due_ns;
    }

    u64 rest_ns = wait->weight - shared_ns;
    in = gil_holds_during(&blamer->holds.unheld, process, wait->time_ns, end_ns);
    u64 unheld_ns = rest_ns ? min_u64(rest_ns, time_covered(in, wait->thread)) : 0;
    charge(blamer, waiter, rest_ns - unheld_ns);
    waiter.unheld = true;
    charge(blamer, waiter, unheld_ns);
}

enum gil_use gil_use_of(const struct sample *sample)
{
    switch (sample->gil) {
    case GIL_THIS_THREAD:
        return GIL_USE_HOLDING;
    case GIL_AWAITED:
        return GIL_USE_AWAITING;
    case GIL_OTHER_THREAD:
    case GIL_NOBODY:
        return sample->state == STATE_ON_CPU ? GIL_USE_RUNNING_WITHOUT : GIL_USE_IDLE_WITHOUT;
    default:
        return GIL_USE_COUNT;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct gil_row *a = left, *b = right;
    int order = compare_u64(b->weight, a->weight);
    order = order ? order : compare_u64(a->thread, b->thread);
    order = order ? order : compare_u64(a->holder, b->holder);
    order = order ? order : compare_u64(a->holder_function, b->holder_function);
    return order ? order : compare_u64(a->place.own, b->place.own);
}

static int compare_threads(const void *left, const void *right)
{
    const struct gil_thread *a = left, *b = right;
    int order = compare_u64(b->by_use_ns[GIL_USE_AWAITING], a->by_use_ns[GIL_USE_AWAITING]);
    order = order ? order : compare_u64(b->weight, a->weight);
    return order ? order : compare_u64(a->thread, b->thread);
}

static void collect(struct gil_blame *blame, const struct map *times)
{
    for (struct map_entry entry = { 0 }; map_next(times, &entry);) {
        const struct row_key *key = entry.key;
        vector_push(&blame->rows,
                    (struct gil_row){ key->thread, key->place, key->holder, key->holder_function,
                                      key->unheld, *(u64 *)entry.value });
        blame->weight += *(u64 *)entry.value;
    }
    vector_sort(&blame->rows, compare_rows);
    vector_sort(&blame->threads, compare_threads);
    while (blame->threads.count && !vector_last(&blame->threads).weight)
        blame->threads.count--;
}

void gil_blame_build(struct gil_blame *blame, const struct profile *profile)
{
    *blame = (struct gil_blame){ 0 };
    scoped(gil_blamer_free) struct gil_blamer blamer = gil_blamer_new(profile);
    scoped(map_free) struct map times = map_of(struct row_key, u64);
    vector_resize(&blame->threads, profile->recording->threads.count);

    scoped(profile_reader_free) struct profile_reader in = profile_read(profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        enum gil_use use = gil_use_of(&sample);
        if (use == GIL_USE_COUNT)
            continue;
        struct gil_thread *thread = &blame->threads.items[sample.thread];
        thread->thread = sample.thread;
        thread->by_use_ns[use] += sample.weight;
        thread->weight += sample.weight;
        if (use != GIL_USE_AWAITING)
            continue;
        gil_blamer_split(&blamer, &sample);
        for (size_t i = 0; i < blamer.shares.count; i++) {
            const struct gil_row *share = &blamer.shares.items[i];
            struct row_key key = { share->thread, share->place, share->holder,
                                   share->holder_function, share->unheld };
            *(u64 *)map_insert(&times, &key, NULL) += share->weight;
        }
    }
    collect(blame, &times);
}

void gil_blame_free(struct gil_blame *blame)
{
    vector_free(&blame->rows);
    vector_free(&blame->threads);
}

const char *gil_holder_name(const struct profile *profile, const struct gil_row *row)
{
    if (row->holder)
        return profile_thread_name(profile, row->holder);
    return row->unheld ? "nobody" : "unknown";
}
