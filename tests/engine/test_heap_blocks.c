// Sampled mappings against a model with an owner for each page, and the draws between samples
// against their distribution.
#include <math.h>

#include "engine/heap/blocks.h"
#include "heap/random.h"
#include "support/unit.h"

enum { PAGES = 64, STEPS = 4000 };

static void on_change(void *sizes, enum heap_op op, u64 block, u64 value)
{
    u64 *size = (u64 *)sizes + block;
    assert_true(value < *size);
    assert_int_equal(op, value ? HEAP_SHRINK : HEAP_FREE);
    *size = value;
}

static void mappings_shrink_as_their_pages_go(void **state)
{
    static u64 sizes[STEPS + 1];
    u64 owners[PAGES] = { 0 }, seed = 1;
    struct heap_blocks blocks = heap_blocks_new(on_change, sizes);
    for (u64 step = 1; step <= STEPS; step++) {
        u64 start = random_below(&seed, PAGES);
        u64 size = 1 + random_below(&seed, min_u64(PAGES - start, step % 3 ? 6 : PAGES));
        u64 block = random_below(&seed, 2) ? step : 0;
        sizes[block] = size;
        if (block)
            assert_true(heap_blocks_map(&blocks, start, size, block));
        else
            heap_blocks_unmap(&blocks, start, size);
        for (u64 page = start; page < start + size; page++)
            owners[page] = block;

        size_t live = 0;
        for (u64 each = 1; each <= step; each++) {
            u64 pages = 0;
            for (u64 page = 0; sizes[each] && page < PAGES; page++)
                pages += owners[page] == each;
            assert_int_equal(sizes[each], pages);
            live += pages > 0;
        }
        for (u64 page = 0; page < PAGES; page++)
            assert_true(!owners[page] || sizes[owners[page]]);
        assert_int_equal(heap_blocks_count(&blocks), live);
    }
    heap_blocks_free(&blocks);
}

// A block of S bytes is sampled if the draw is at most S. Its weight assumes this chance.
static void draws_are_exponential(void **state)
{
    enum { DRAWS = 200000 };
    static const u64 cases[][2] = { { 1, 1 },
                                    { 16, 3 },
                                    { 1 << 19, 4096 },
                                    { 1 << 19, 1 << 19 },
                                    { 1 << 19, 3 << 20 },
                                    { 1ULL << 40, 1ULL << 39 } };
    u64 seed = 1;
    for (size_t i = 0; i < array_count(cases); i++) {
        u64 mean = cases[i][0], size = cases[i][1], hits = 0;
        for (int draw = 0; draw < DRAWS; draw++)
            hits += heap_random_exponential(&seed, mean) <= size;
        double chance = -expm1(-(double)size / (double)mean);
        assert_true(fabs((double)hits - DRAWS * chance) < 4 * sqrt(DRAWS * chance * (1 - chance)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mappings_shrink_as_their_pages_go),
        cmocka_unit_test(draws_are_exponential),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
