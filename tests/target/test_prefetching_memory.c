#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "support/unit.h"
#include "target/memory/prefetching_memory.h"

enum { BYTES = (PREFETCHING_MEMORY_LIMIT + 64) * MEMORY_BLOCK_BYTES };

struct scene {
    u8 *bytes;
    struct prefetching_memory cache;
    prefetch_hints hints;
};

static int set_up(void **state)
{
    struct scene *scene = *state = alloc_new(struct scene);
    scene->bytes = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return scene->bytes == MAP_FAILED;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    munmap(scene->bytes, BYTES);
    vector_free(&scene->hints);
    free(scene);
    return 0;
}

static void begin_walk(struct scene *scene)
{
    prefetching_memory_learn(&scene->cache, &scene->hints);
    prefetching_memory_begin(&scene->cache, (u32)getpid(), &scene->hints);
}

// 0 if it cannot be read.
static u8 byte_at(struct scene *scene, size_t offset)
{
    u8 byte;
    return memory_read(&scene->cache.memory, (u64)scene->bytes + offset, &byte, 1) ? byte : 0;
}

static void each_walk_reads_what_is_there_now(void **state)
{
    struct scene *scene = *state;
    u64 seed = 1;
    for (int walk = 0; walk < 60; walk++) {
        for (size_t i = 0; i < BYTES; i += 7)
            scene->bytes[i] = (u8)random_below(&seed, 256);
        begin_walk(scene);
        u64 reach = walk % 3 ? 8 * MEMORY_BLOCK_BYTES : BYTES;
        for (u64 reads = random_below(&seed, 900); reads; reads--) {
            u8 copy[2 * MEMORY_BLOCK_BYTES];
            size_t size = 1 + random_below(&seed, reads % 50 ? 300 : sizeof(copy));
            const u8 *start = scene->bytes + random_below(&seed, reach - size);
            assert_true(memory_read(&scene->cache.memory, (u64)start, copy, size));
            assert_memory_equal(copy, start, size);
        }
    }
}

static void only_what_was_needed_is_fetched_ahead(void **state)
{
    struct scene *scene = *state;
    memset(scene->bytes, 1, BYTES);
    begin_walk(scene);
    assert_int_equal(byte_at(scene, 8), 1);
    begin_walk(scene);
    memset(scene->bytes, 2, BYTES);
    assert_int_equal(byte_at(scene, 8), 1);
    assert_int_equal(byte_at(scene, MEMORY_BLOCK_BYTES - 1), 2);
}

static void a_page_that_has_gone_hides_no_other(void **state)
{
    struct scene *scene = *state;
    size_t page = (size_t)getpagesize();
    memset(scene->bytes, 1, BYTES);
    begin_walk(scene);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(byte_at(scene, i * page), 1);
    assert_int_equal(mprotect(scene->bytes + page, page, PROT_NONE), 0);
    begin_walk(scene);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(byte_at(scene, i * page), i != 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_walk_reads_what_is_there_now, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_what_was_needed_is_fetched_ahead, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_page_that_has_gone_hides_no_other, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
