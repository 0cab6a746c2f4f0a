#include "analysis/quantiles.h"

enum { FINE_BITS = 7, FINE_COUNT = 1 << FINE_BITS }; // Buckets for each power of two.

static void add_to_bucket(u64_vector *buckets, u64 value)
{
    unsigned shift = 63 - (unsigned)__builtin_clzll(value | FINE_COUNT) - FINE_BITS;
    size_t bucket = (size_t)shift * FINE_COUNT + (value >> shift);
    if (bucket >= buckets->count)
        vector_resize(buckets, bucket + 1);
    buckets->items[bucket]++;
}

static u64 bucket_middle(size_t bucket)
{
    size_t shift = bucket < FINE_COUNT ? 0 : bucket / FINE_COUNT - 1;
    return ((bucket - shift * FINE_COUNT) << shift) + (1ULL << shift) / 2;
}

void quantiles_add(struct quantiles *quantiles, u64 value)
{
    if (quantiles->count == QUANTILES_EXACT) {
        u64_vector buckets = { 0 };
        for (size_t i = 0; i < quantiles->cells.count; i++)
            add_to_bucket(&buckets, quantiles->cells.items[i]);
        vector_free(&quantiles->cells);
        quantiles->cells = buckets;
    }
    quantiles->min = quantiles->count ? min_u64(quantiles->min, value) : value;
    quantiles->max = max_u64(quantiles->max, value);
    if (++quantiles->count > QUANTILES_EXACT)
        add_to_bucket(&quantiles->cells, value);
    else
        vector_push(&quantiles->cells, value);
}

static int compare_values(const void *a, const void *b)
{
    return compare_u64(*(const u64 *)a, *(const u64 *)b);
}

u64 quantiles_get(struct quantiles *quantiles, unsigned percent)
{
    if (!quantiles->count)
        return 0;
    u64 rank = max_u64((quantiles->count * percent + 99) / 100, 1);
    if (quantiles->count <= QUANTILES_EXACT) {
        vector_sort(&quantiles->cells, compare_values);
        return quantiles->cells.items[rank - 1];
    }
    size_t bucket = 0;
    for (u64 seen = 0; (seen += quantiles->cells.items[bucket]) < rank;)
        bucket++;
    return min_u64(max_u64(bucket_middle(bucket), quantiles->min), quantiles->max);
}

void quantiles_free(struct quantiles *quantiles)
{
    vector_free(&quantiles->cells);
}
