// The thread that ends a wait for a lock is the one that released it. It has held the lock since
// the wait began, or since the lock last changed hands, and its samples of that time say where.
#include "analysis/waits/locks.h"

#include "base/scope.h"

enum { RWLOCK_FUTEXES = 8 }; // Where glibc has its two, which share a word.

struct hold {
    u64 start_ns, end_ns;
    u32 lock;
    thread_id holder;
};

// Of one holder, in `holds`.
struct hold_range {
    size_t next, end;
    vector(struct hold) open;
};

struct builder {
    const struct profile *profile;
    struct locks *locks;
    struct wait_places places;
    struct wait_classifier classifier;
    struct map lock_indexes;   // Process, address, and without one the label.
    struct map waiter_indexes; // Lock and label.
    struct map waiter_threads; // Waiter and thread.
    struct map holder_weights; // Lock and thread.
    struct map held_in;        // Lock and function -> struct evidence.
    struct map taken_in;       // Lock, thread and function -> struct evidence.
    vector(struct hold) holds;
    struct buffer text;
};

struct evidence {
    u64 weight;
    frame_id frame;
};

static void builder_free(struct builder *builder)
{
    wait_places_free(&builder->places);
    wait_classifier_free(&builder->classifier);
    map_free(&builder->lock_indexes);
    map_free(&builder->waiter_indexes);
    map_free(&builder->waiter_threads);
    map_free(&builder->holder_weights);
    map_free(&builder->held_in);
    map_free(&builder->taken_in);
    vector_free(&builder->holds);
    buffer_free(&builder->text);
}

static void add_evidence(struct builder *builder, struct map *map, u32 lock, thread_id thread,
                         stack_id recorded, u64 weight)
{
    struct wait_place place = wait_places_find(&builder->places, builder->profile, recorded);
    frame_id frame = place.own ?: place.call;
    function_id function = builder->profile->tables->frames.items[frame].function;
    u32 key[] = { lock, thread, profile_function_alias(builder->profile, function) };
    struct evidence *evidence = map_insert(map, key, NULL);
    *evidence = (struct evidence){ evidence->weight + weight, frame };
}

u64 lock_address(const struct sample *sample, enum futex_use use)
{
    if (use == FUTEX_IN_RWLOCK && sample->futex)
        return (sample->futex - RWLOCK_FUTEXES) & ~7ULL;
    return use == FUTEX_IS_LOCK ? sample->futex : 0;
}

static u32 add_wait(struct builder *builder, const struct sample *sample, u64 address)
{
    struct locks *locks = builder->locks;
    struct wait_place place = wait_places_find(&builder->places, builder->profile, sample->stack);
    builder->text.count = 0;
    wait_place_label(builder->profile, place, &builder->text);
    u32 label = interner_add_text(&locks->labels, buffer_text(&builder->text));
    process_id process = builder->profile->recording->threads.items[sample->thread].process;

    bool added;
    u64 key[] = { process, address, address ? 0 : label };
    u32 *index = map_insert(&builder->lock_indexes, key, &added);
    if (added) {
        *index = (u32)locks->rows.count;
        vector_push(&locks->rows, (struct lock_row){ .process = process, .address = address });
    }
    u32 lock = *index;
    locks->rows.items[lock].samples++;
    locks->rows.items[lock].weight += sample->weight;
    locks->weight += sample->weight;

    index = map_insert(&builder->waiter_indexes, (u32[]){ lock, label }, &added);
    if (added) {
        *index = (u32)locks->waiters.count;
        vector_push(&locks->waiters, (struct lock_waiter){
                                         lock, place, interner_text(&locks->labels, label), 0, 0 });
    }
    map_insert(&builder->waiter_threads, (u32[]){ *index, sample->thread }, &added);
    locks->waiters.items[*index].weight += sample->weight;
    locks->waiters.items[*index].thread_count += added;
    return lock;
}

// A short wait weighs more than it lasted, so when it ended is not known.
static void read_waits(struct builder *builder)
{
    u64 period_ns = recording_period_ns(builder->profile->recording);
    scoped(profile_reader_free) struct profile_reader in = profile_read(builder->profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        if (sample.state == STATE_ON_CPU)
            continue;
        struct wait_traits traits =
            wait_classify(&builder->classifier, builder->profile, &sample, in.recorded);
        if (traits.kind != WAIT_CONTENTION)
            continue;
        u32 lock = add_wait(builder, &sample, lock_address(&sample, traits.futex));
        add_evidence(builder, &builder->taken_in, lock, sample.thread, in.recorded, sample.weight);
        if (!sample.waker)
            continue;
        *(u64 *)map_insert(&builder->holder_weights, (u32[]){ lock, sample.waker }, NULL) +=
            sample.weight;
        if (sample.weight > 2 * period_ns + NS_PER_US)
            vector_push(&builder->holds,
                        (struct hold){ sample.time_ns, sample.time_ns + sample.weight, lock,
                                       sample.waker });
    }
}

static int compare_by_lock(const void *left, const void *right)
{
    const struct hold *a = left, *b = right;
    return compare_u64(a->lock, b->lock) ?: compare_u64(a->end_ns, b->end_ns);
}

static int compare_by_holder(const void *left, const void *right)
{
    const struct hold *a = left, *b = right;
    return compare_u64(a->holder, b->holder) ?: compare_u64(a->start_ns, b->start_ns);
}

static void add_held_time(struct builder *builder, struct hold_range *range,
                          const struct sample *sample)
{
    // A tick is an instant that stands for its weight.
    bool is_tick = sample->state == STATE_ON_CPU;
    u64 end_ns = sample->time_ns + (is_tick ? 1 : sample->weight);
    while (range->next < range->end && builder->holds.items[range->next].start_ns < end_ns)
        vector_push(&range->open, builder->holds.items[range->next++]);
    for (size_t i = range->open.count; i--;) {
        struct hold hold = range->open.items[i];
        u64 from_ns = max_u64(hold.start_ns, sample->time_ns), to_ns = min_u64(hold.end_ns, end_ns);
        if (hold.end_ns <= sample->time_ns)
            range->open.items[i] = range->open.items[--range->open.count];
        else if (from_ns < to_ns)
            add_evidence(builder, &builder->held_in, hold.lock, 0, sample->stack,
                         is_tick ? sample->weight : to_ns - from_ns);
    }
}

static void read_holders(struct builder *builder)
{
    const struct recording *recording = builder->profile->recording;
    struct hold *holds = builder->holds.items;
    vector_sort(&builder->holds, compare_by_lock);
    for (size_t i = 1; i < builder->holds.count; i++) {
        if (holds[i].lock == holds[i - 1].lock)
            holds[i].start_ns = max_u64(holds[i].start_ns, holds[i - 1].end_ns);
    }
    vector_sort(&builder->holds, compare_by_holder);
    scoped(memory_free) struct hold_range *ranges =
        alloc_zeroed(recording->threads.count, sizeof(*ranges));
    for (size_t i = builder->holds.count; i--;) {
        ranges[holds[i].holder].next = i;
        ranges[holds[i].holder].end = ranges[holds[i].holder].end ?: i + 1;
    }

    scoped(sample_reader_free) struct sample_reader in = { .recording = recording };
    for (struct sample sample; builder->holds.count && sample_reader_next(&in, &sample);) {
        if (!sample.suspended_tasks && !unattributed_is_untimed(&recording->tables, sample.stack))
            add_held_time(builder, &ranges[sample.thread], &sample);
    }
    for (size_t i = 0; i < recording->threads.count; i++)
        vector_free(&ranges[i].open);
}

// Where it was never seen while it held the lock, the holder still takes it where it waits for it.
static void choose_holders(struct builder *builder)
{
    struct lock_row *rows = builder->locks->rows.items;
    for (struct map_entry e = { 0 }; map_next(&builder->holder_weights, &e);) {
        const u32 *key = e.key;
        if (*(u64 *)e.value > rows[key[0]].holder_weight) {
            rows[key[0]].holder = key[1];
            rows[key[0]].holder_weight = *(u64 *)e.value;
        }
    }
    const struct map *const sources[] = { &builder->taken_in, &builder->held_in };
    for (size_t i = 0; i < array_count(sources); i++) {
        scoped(memory_free) u64 *most = alloc_zeroed(builder->locks->rows.count + 1, sizeof(u64));
        for (struct map_entry e = { 0 }; map_next(sources[i], &e);) {
            const u32 *key = e.key;
            const struct evidence *evidence = e.value;
            if ((key[1] && key[1] != rows[key[0]].holder) || evidence->weight <= most[key[0]])
                continue;
            most[key[0]] = evidence->weight;
            rows[key[0]].holder_frame = evidence->frame;
        }
    }
}

static int compare_waiters(const void *left, const void *right)
{
    const struct lock_waiter *a = left, *b = right;
    return compare_u64(a->lock, b->lock) ?: compare_u64(b->weight, a->weight)
                                          ?: strcmp(a->where, b->where);
}

static int compare_locks(const void *left, const void *right)
{
    const struct lock_row *a = left, *b = right;
    return compare_u64(b->weight, a->weight) ?: compare_u64(a->waiters->lock, b->waiters->lock);
}

void locks_build(struct locks *locks, const struct profile *profile)
{
    *locks = (struct locks){ 0 };
    scoped(builder_free) struct builder builder = {
        .profile = profile,
        .locks = locks,
        .lock_indexes = map_of(u64[3], u32),
        .waiter_indexes = map_of(u32[2], u32),
        .waiter_threads = map_of(u32[2], bool),
        .holder_weights = map_of(u32[2], u64),
        .held_in = map_of(u32[3], struct evidence),
        .taken_in = map_of(u32[3], struct evidence),
    };
    read_waits(&builder);
    read_holders(&builder);
    choose_holders(&builder);
    vector_sort(&locks->waiters, compare_waiters);
    for (size_t i = locks->waiters.count; i--;) {
        struct lock_row *row = &locks->rows.items[locks->waiters.items[i].lock];
        row->waiters = &locks->waiters.items[i];
        row->waiter_count++;
    }
    vector_sort(&locks->rows, compare_locks);
}

void locks_free(struct locks *locks)
{
    vector_free(&locks->rows);
    vector_free(&locks->waiters);
    interner_free(&locks->labels);
}
