#include "support/unit.h"
#include "target/memory/walk_port.h"
#include "walk/jit_guess.h"

static bool starts(struct guess_search *search, u64 pc, u64 sp)
{
    struct native_walk walk = { .registers.pc = pc, .known = 1U << REGISTER_SP };
    walk.registers.general[REGISTER_SP] = sp;
    search->has_start = 1;
    return guess_start(search, &walk);
}

static void a_step_is_skipped_only_if_it_has_been_taken(void **state)
{
    static struct guess_search search;
    for (u64 i = 0; i < 1000000; i++) {
        u64 pc = 0x7f0000000000 + 24 * i, sp = 0x7ffc00000000 + 48 * (i % 5000);
        assert_true(starts(&search, pc, sp));
        assert_false(starts(&search, pc, sp));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_is_skipped_only_if_it_has_been_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
