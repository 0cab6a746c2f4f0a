#include "cli/report/growth.h"

#include "analysis/measure.h"
#include "base/scope.h"
#include "base/text.h"
#include "recording/growth.h"

enum { UNEXPLAINED_SHARE = 10 };

static process_id process_of(const struct recording *recording, const struct sample *sample)
{
    return recording->threads.items[sample->thread].process;
}

bool growth_is_explained(const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    sample_type_id allocated = recording->heap_types[HEAP_ALLOCATED];
    if (!allocated || !text_equal(profile_measure_name(profile), GROWTH_TYPE_NAME))
        return false;
    scoped(map_free) struct map sampled = map_of(process_id, u8);
    scoped(sample_reader_free) struct sample_reader blocks = { .recording = recording,
                                                               .type = allocated };
    for (struct sample sample; sample_reader_next(&blocks, &sample);)
        map_insert(&sampled, &(process_id){ process_of(recording, &sample) }, NULL);

    u64 all_bytes = 0, other_bytes = 0;
    scoped(sample_reader_free) struct sample_reader pages = { .recording = recording,
                                                              .type = profile->type };
    for (struct sample sample; sample_reader_next(&pages, &sample);) {
        all_bytes += sample.weight;
        if (!map_find(&sampled, &(process_id){ process_of(recording, &sample) }))
            other_bytes += sample.weight;
    }
    return other_bytes < all_bytes / UNEXPLAINED_SHARE;
}
