// Whose labels a sample gets, when its thread is read a moment later.
#include <string.h>

#include "base/scope.h"
#include "runtime/go/walk/types.h"
#include "runtime/managed_stack.h"
#include "runtime/registry.h"
#include "support/unit.h"

struct goroutine {
    u64 stack_low, stack_high, m, labels;
    u64 pairs, count, key, key_size, value, value_size, text;
};

struct program {
    struct memory memory;
    u64 current, thread_pointer; // The first is the thread-local `g`.
    u64 curg;                    // All that the walk needs of an `m`.
    struct goroutine system, one, other;
};

#define AT(member) offsetof(struct program, member)

static bool read_program(struct memory *memory, u64 address, void *out, size_t size)
{
    if (address > sizeof(struct program) - size)
        return false;
    memcpy(out, (const u8 *)memory + address, size);
    return true;
}

static struct goroutine labelled(u64 address, u64 stack_low, char letter)
{
    u64 key = address + offsetof(struct goroutine, key);
    u64 text = address + offsetof(struct goroutine, text);
    return (struct goroutine){ stack_low,  stack_low + 8192,
                               0,          address + offsetof(struct goroutine, pairs),
                               key,        1,
                               text,       1,
                               text,       1,
                               (u64)letter };
}

// The thread has left `one` for `other`.
static char label_of(u64 stack_pointer, u64 goroutine_register)
{
    struct program program = {
        .memory = { read_program },
        .current = AT(other),
        .curg = AT(other),
        .system = { 0x10000, 0x14000, .m = AT(curg) },
        .one = labelled(AT(one), 0x20000, '1'),
        .other = labelled(AT(other), 0x30000, '2'),
    };
    program.other.m = AT(curg);
    struct go_config config = { .tls_offset = -8,
                                .g_m = offsetof(struct goroutine, m),
                                .g_labels = offsetof(struct goroutine, labels) };
    struct runtime_configs configs = { .count = 1, .items = { { .runtime = RUNTIME_GO } } };
    memcpy(configs.items[0].own, &config, sizeof(config));
    scoped(managed_stack_free) struct managed_stack stack = { 0 };
    managed_stack_walk(&stack, &(struct walk_request){ &configs, &program.memory,
                                                       .thread_pointer = AT(thread_pointer),
                                                       .stack_pointer = stack_pointer,
                                                       .goroutine_register = goroutine_register });
    struct managed_walks walks = managed_stack_walks(&stack);
    assert_int_equal(walks.outcomes[0].frame_count, 2);
    return (char)walks.frames[1].id;
}

static void the_sampled_goroutine_counts_after_a_switch(void **state)
{
    assert_int_equal(label_of(0x21000, AT(one)), '1');
}

static void the_system_stack_works_for_the_current_goroutine(void **state)
{
    assert_int_equal(label_of(0x11000, AT(system)), '2');
}

static void a_register_that_c_has_borrowed_does_not_count(void **state)
{
    assert_int_equal(label_of(0x11000, AT(one)), '2');
    assert_int_equal(label_of(0x11000, 12345), '2');
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sampled_goroutine_counts_after_a_switch),
        cmocka_unit_test(the_system_stack_works_for_the_current_goroutine),
        cmocka_unit_test(a_register_that_c_has_borrowed_does_not_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
