#include "analysis/zones/zone_weights.h"

#include "base/scope.h"

void zone_weights_build(struct ranking *ranking, const struct profile *profile)
{
    const struct zones *zones = &profile->recording->zones;
    *ranking = (struct ranking){ 0 };
    vector_resize(&ranking->rows, max_u64(zones->events.count, 1));
    struct ranking_row *rows = ranking->rows.items;
    rows[0].name = NO_ZONE_LABEL;
    for (zone_event_id id = 1; id < zones->events.count; id++) {
        rows[id].name = tables_text(profile->tables, zones->events.items[id].row.name);
        rows[id].zone = id;
    }

    scoped(vector_release) u32_vector groups = { 0 };
    scoped(profile_reader_free) struct profile_reader in = profile_read_labelled(profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        zone_event_id innermost = zone_lookup_innermost(&in.probe);
        struct ranking_row *own = &rows[innermost ? zones->events.items[innermost].group : 0];
        own->self_samples++;
        own->self_weight += sample.weight;
        own->self_variance += sample.variance;
        zone_lookup_groups(&in.probe, &groups);
        if (!innermost)
            vector_push(&groups, 0);
        for (size_t i = 0; i < groups.count; i++) {
            rows[groups.items[i]].total_samples++;
            rows[groups.items[i]].total_weight += sample.weight;
            rows[groups.items[i]].total_variance += sample.variance;
        }
    }
    ranking_sort_by_self(ranking);
}
