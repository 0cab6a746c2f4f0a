// Command lines that are found by a sample: in /proc, or in a copy of the first stack.
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/perf/command_lines.h"
#include "support/unit.h"

enum { PID = 77, STACK = 0x7000 };

struct first_stack {
    u64 frames[3];
    u64 count, arguments[3], environment[2];
    char strings[16];
};

static void assert_recovers(struct process process, const char *expected)
{
    u64 strings = STACK + offsetof(struct first_stack, strings);
    struct first_stack stack = {
        { 1, 2, 3 }, 2, { strings, strings + 3, 0 }, { strings + 6, 0 }, "ls\0-l\0A=b"
    };
    struct taken_sample *sample = taken_sample_new();
    sample->raw.tid = process.pid = PID;
    sample->registers.general[REGISTER_SP] = STACK;
    copied_memory_add(&sample->memory, STACK, (struct bytes){ (const u8 *)&stack, sizeof(stack) });

    command_lines_recover(&process, &process, sample);
    assert_string_equal(process.command ? process.command : "", expected);
    free(process.command);
    taken_sample_free(sample);
}

static void of_a_process_that_has_ended(void **state)
{
    assert_recovers((struct process){ .end_ns = 1 }, "ls -l");
}

static void of_a_new_program_whose_exit_is_not_announced_yet(void **state)
{
    struct command_lines lines = { 0 };
    struct process process = { .awaits_details = true };
    command_lines_await(&lines, &process);
    assert_recovers(process, "ls -l");
    slots_free(&process.slots);
    command_lines_free(&lines);
}

static void not_of_any_other(void **state)
{
    assert_recovers((struct process){ 0 }, "");
}

static struct taken_sample *own_sample(struct seen_programs *seen, u64 sp)
{
    struct taken_sample *sample = taken_sample_new();
    sample->raw.native_status = NATIVE_MORE;
    sample->raw.pid = sample->raw.tid = (u32)getpid();
    sample->registers.general[REGISTER_SP] = sp;
    command_lines_attach(seen, sample);
    return sample;
}

static void of_a_sample_without_a_copy_unless_an_exec_came_between(void **state)
{
    struct seen_programs seen = seen_programs_new();
    struct taken_sample *sample = own_sample(&seen, 1ULL << 40);
    struct process process = { .pid = sample->raw.pid, .end_ns = 1 }, next = process;
    command_lines_recover(&process, &next, sample);
    assert_null(process.command);
    command_lines_recover(&process, &process, sample);
    assert_string_equal(process.command, program_invocation_name);
    free(process.command);
    taken_sample_free(sample);
    map_free(&seen.by_pid);
}

static void read_once_for_each_stack_and_not_for_ever(void **state)
{
    struct seen_programs seen = seen_programs_new();
    for (u64 i = 0; i < 40; i++) {
        struct taken_sample *sample = own_sample(&seen, ((1 + i / 2) << 32) + i % 2 * 5000);
        assert_int_equal(sample->arguments.count > 0, i % 2 == 0 && i < 16);
        taken_sample_free(sample);
    }
    map_free(&seen.by_pid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_a_process_that_has_ended),
        cmocka_unit_test(of_a_new_program_whose_exit_is_not_announced_yet),
        cmocka_unit_test(not_of_any_other),
        cmocka_unit_test(of_a_sample_without_a_copy_unless_an_exec_came_between),
        cmocka_unit_test(read_once_for_each_stack_and_not_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
