#include "analysis/labelled_totals.h"

#include "base/scope.h"

static u32 intern_labels(struct labelled_totals *totals, struct label_list labels,
                         struct buffer *text)
{
    text->count = 0;
    for (size_t i = 0; i < labels.count; i++) {
        buffer_add(text, labels.items[i].name, strlen(labels.items[i].name) + 1);
        buffer_add(text, labels.items[i].value, strlen(labels.items[i].value) + 1);
    }
    return interner_add(&totals->lists, text->items, text->count);
}

struct labelled_total *labelled_totals_find(struct labelled_totals *totals, struct map *indexes,
                                            struct profile_reader *in, const struct sample *sample)
{
    u32 labels = intern_labels(totals, profile_reader_labels(in), &totals->text);
    bool added;
    u64 elf_addr = totals->is_by_address ? sample->elf_addr : 0;
    size_t *index =
        map_insert(indexes, (u64[]){ sample->thread, sample->stack, labels, elf_addr }, &added);
    if (added) {
        *index = totals->list.count;
        struct stack_total empty = { .thread = sample->thread, .stack = sample->stack };
        vector_push(&totals->list, (struct labelled_total){ empty, elf_addr, .labels = labels });
    }
    return &totals->list.items[*index];
}

static void add_samples(struct labelled_totals *totals, const struct profile *profile)
{
    scoped(map_free) struct map indexes = labelled_totals_index();
    scoped(profile_reader_free) struct profile_reader in = profile_read_labelled(profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        struct stack_total *total = &labelled_totals_find(totals, &indexes, &in, &sample)->total;
        total->samples += in.count;
        total->weight += sample.weight;
        total->variance += sample.variance;
    }
}

void labelled_totals_build(struct labelled_totals *totals, const struct profile *profile)
{
    *totals = (struct labelled_totals){ 0 };
    if (zones_any(&profile->recording->zones)) {
        add_samples(totals, profile);
        return;
    }
    for (size_t i = 0; i < profile->totals.count; i++)
        vector_push(&totals->list, (struct labelled_total){ .total = profile->totals.items[i] });
}

void labelled_totals_build_by_address(struct labelled_totals *totals, const struct profile *profile)
{
    *totals = (struct labelled_totals){ .is_by_address = true };
    add_samples(totals, profile);
}

void labelled_totals_free(struct labelled_totals *totals)
{
    vector_free(&totals->list);
    interner_free(&totals->lists);
    vector_free(&totals->scratch);
    buffer_free(&totals->text);
}

struct label_list labelled_totals_labels(struct labelled_totals *totals, size_t index)
{
    struct cursor in =
        cursor_over(interner_bytes(&totals->lists, totals->list.items[index].labels));
    totals->scratch.count = 0;
    while (cursor_left(&in)) {
        const char *name = cursor_text(&in);
        vector_push(&totals->scratch, (struct label){ name, cursor_text(&in) });
    }
    return (struct label_list){ totals->scratch.items, totals->scratch.count };
}
