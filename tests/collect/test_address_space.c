// The address space against a model that keeps each page's code at each moment.
#include <string.h>

#include "collect/process/address_space.h"
#include "support/unit.h"

enum { PAGES = 24, PAGE_SIZE = 4096, MODULES = 3, STEPS = 40, RUNS = 150 };

struct page {
    bool is_mapped;
    struct module *module;
    u64 bias;
};

struct model {
    struct module modules[MODULES];
    struct page pages[STEPS + 1][PAGES]; // By time.
    u64 now, forgotten_before;
};

static bool holds(const struct page *page, const struct mapping *mapping)
{
    return page->module == mapping->module && page->bias == mapping->bias;
}

static void add_random_mapping(struct address_space *space, struct model *model, u64 *seed)
{
    u64 first = random_below(seed, PAGES);
    u64 end = min_u64(first + 1 + random_below(seed, 8), PAGES);
    u64 which = random_below(seed, MODULES + 1);
    struct mapping mapping = { .start = first * PAGE_SIZE, .end = end * PAGE_SIZE };
    if (which < MODULES) {
        mapping.module = module_share(&model->modules[which]);
        mapping.bias = random_below(seed, 2) * PAGE_SIZE;
    }

    model->now++;
    struct page *pages = model->pages[model->now];
    memcpy(pages, model->pages[model->now - 1], sizeof(model->pages[0]));
    bool replaces = false;
    for (u64 i = first; i < end; i++) {
        replaces |= pages[i].is_mapped && !holds(&pages[i], &mapping);
        pages[i] = (struct page){ true, mapping.module, mapping.bias };
    }
    assert_int_equal(address_space_add(space, mapping, model->now), replaces);
}

static void check_address(const struct address_space *space, const struct model *model, u64 address,
                          u64 time)
{
    const struct page *page = &model->pages[time][address / PAGE_SIZE];
    const struct mapping *found = address_space_find(space, address, time);
    // No mapping has a time of birth, so a page that is empty counts only in the present.
    if (!page->is_mapped) {
        assert_true(time < model->now || !found);
        return;
    }
    assert_non_null(found);
    assert_true(holds(page, found));
    assert_in_range(address, found->start, found->end - 1);
}

static void check_space(const struct address_space *space, const struct model *model)
{
    for (u64 time = model->forgotten_before; time <= model->now; time++) {
        for (u64 page = 0; page < PAGES; page++) {
            check_address(space, model, page * PAGE_SIZE, time);
            check_address(space, model, (page + 1) * PAGE_SIZE - 1, time);
        }
    }
    for (size_t i = 1; i < space->current.count; i++) {
        const struct mapping *left = &space->current.items[i - 1];
        const struct mapping *right = left + 1;
        assert_true(left->start < left->end && left->end <= right->start);
        assert_true(left->end < right->start || left->module != right->module ||
                    left->bias != right->bias);
    }
    for (size_t i = 0; i < space->replaced.count; i++)
        assert_true(space->replaced.items[i].until_ns >= model->forgotten_before);
}

static u32 count_mappings_of(const mapping_vector *mappings, const struct module *module)
{
    u32 count = 0;
    for (size_t i = 0; i < mappings->count; i++)
        count += mappings->items[i].module == module;
    return count;
}

static void check_holds(const struct address_space *space, const struct model *model)
{
    for (const struct module *module = model->modules; module < model->modules + MODULES; module++)
        assert_int_equal(module->users, count_mappings_of(&space->current, module) +
                                            count_mappings_of(&space->replaced, module));
}

static void go_on_in_child(struct address_space *space, u64 time)
{
    struct address_space child = { 0 };
    address_space_copy(&child, space);
    address_space_free(space, time);
    *space = child;
}

static void agrees_with_a_table_of_pages(void **state)
{
    u64 seed = 1;
    for (int run = 0; run < RUNS; run++) {
        struct model model = { 0 };
        struct address_space space = { 0 };
        while (model.now < STEPS) {
            add_random_mapping(&space, &model, &seed);
            if (!random_below(&seed, 8))
                go_on_in_child(&space, model.now);
            if (!random_below(&seed, 8)) {
                model.forgotten_before += random_below(&seed, model.now - model.forgotten_before);
                address_space_forget(&space, model.forgotten_before);
            }
            check_space(&space, &model);
            check_holds(&space, &model);
        }
        address_space_free(&space, model.now);
        check_holds(&space, &model);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(agrees_with_a_table_of_pages) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
