#include "analysis/label_ranking.h"

#include "base/scope.h"

// Row i is that of name i + 1.
static void add_sample(struct ranking *ranking, const char *name, const struct sample *sample,
                       u64 count)
{
    u32 id = interner_add_text(&ranking->names, name);
    if (id > ranking->rows.count)
        vector_push(&ranking->rows,
                    (struct ranking_row){ .name = interner_text(&ranking->names, id) });
    ranking_row_add(&ranking->rows.items[id - 1], count, sample->weight, sample->variance);
}

void label_ranking_build(struct ranking *ranking, const struct profile *profile)
{
    *ranking = (struct ranking){ 0 };
    scoped(buffer_free) struct buffer name = { 0 };
    scoped(profile_reader_free) struct profile_reader in = profile_read_labelled(profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        struct label_list labels = zone_lookup_own_labels(&in.probe);
        if (!labels.count)
            add_sample(ranking, "[no labels]", &sample, in.count);
        for (size_t i = 0; i < labels.count; i++) {
            name.count = 0;
            buffer_add_text(&name, labels.items[i].name);
            buffer_add_byte(&name, '=');
            buffer_add_text(&name, labels.items[i].value);
            add_sample(ranking, buffer_text(&name), &sample, in.count);
        }
    }
    ranking_sort_by_self(ranking);
}
