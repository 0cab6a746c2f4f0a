#include "recording/provisional.h"

struct provisional_thread {
    vector(struct sample) samples; // From `first` on, in order of time.
    size_t first;
    bool has_final;
    struct sample last_final;
};

// Samples of suspended tasks are in an order of their own.
static struct provisional_thread *thread_of(struct provisional *provisional,
                                            const struct sample *sample)
{
    if (!provisional->places.key_size)
        provisional->places = map_of(u32[2], size_t);
    bool added;
    u32 key[] = { sample->thread, sample->suspended_tasks != 0 };
    size_t *place = map_insert(&provisional->places, key, &added);
    if (added) {
        *place = provisional->threads.count;
        vector_push(&provisional->threads, (struct provisional_thread){ 0 });
    }
    return &provisional->threads.items[*place];
}

// A wait can begin in the very microsecond of the tick before it.
static bool supersedes(const struct sample *later, const struct sample *sample)
{
    if (later->time_ns == sample->time_ns && !sample->weight)
        return later->state != STATE_ON_CPU;
    return later->time_ns >= sample->time_ns;
}

void provisional_add(struct provisional *provisional, const struct sample *sample)
{
    struct provisional_thread *thread = thread_of(provisional, sample);
    if (thread->has_final && supersedes(&thread->last_final, sample))
        return;
    if (thread->samples.count > thread->first && !vector_last(&thread->samples).weight)
        thread->samples.count--;
    vector_push(&thread->samples, *sample);
}

void provisional_supersede(struct provisional *provisional, const struct sample *sample)
{
    struct provisional_thread *thread = thread_of(provisional, sample);
    thread->has_final = true;
    thread->last_final = *sample;
    while (thread->first < thread->samples.count &&
           supersedes(sample, &thread->samples.items[thread->first]))
        thread->first++;
    if (thread->first == thread->samples.count)
        thread->first = thread->samples.count = 0;
}

bool provisional_next(struct provisional *provisional, struct sample *out)
{
    for (; provisional->next_thread < provisional->threads.count; provisional->next_thread++) {
        struct provisional_thread *thread = &provisional->threads.items[provisional->next_thread];
        if (thread->first < thread->samples.count) {
            *out = thread->samples.items[thread->first++];
            return true;
        }
    }
    return false;
}

void provisional_free(struct provisional *provisional)
{
    for (size_t i = 0; i < provisional->threads.count; i++)
        vector_free(&provisional->threads.items[i].samples);
    vector_free(&provisional->threads);
    map_free(&provisional->places);
    provisional->next_thread = 0;
}
