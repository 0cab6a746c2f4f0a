// The merge of one runtime's frames with the native ones, where entries are counted off.
//
// Stacks are spelled innermost first, with a character for each frame. Native ones: E is the eval
// function, i another of the interpreter's, 1 to 3 are functions of the interpreter and 4 to 9 of a
// library, and _ is a gap. Managed ones: letters are code, a digit is the body of the frame before
// it, | ends an entry, ? an early entry, $ is the stack's top and G the collector. A capital has
// not begun to run.
//
// Of the interpreter's functions, C calls the eval function, N nests it, S switches fibers and R
// relinks frames. J is generated code. Among the managed frames, + is a spare and & ends the
// resumers.
//
// An entry has an anchor if it ends in @ (in the second native frame), # (in the third) or ^ (on
// another stack).
#include <ctype.h>
#include <string.h>

#include "runtime/interleave.h"
#include "support/unit.h"

enum { FUNCTION_SIZE = 256, FRAME_SIZE = 1024, LIMIT = 32 };

static u64 function_named(char name)
{
    return FUNCTION_SIZE * (u64)((name >= '4' && name <= '9') || name == 'J' ? 256 + name : name);
}

static u64 function_at(void *context, u64 address)
{
    return address - address % FUNCTION_SIZE;
}

static enum native_role classify(struct runtime *runtime, u64 address)
{
    static const u8 roles[256] = { ['E'] = NATIVE_EVAL,
                                   ['C'] = NATIVE_CALLS_EVAL,
                                   ['N'] = NATIVE_NESTS_EVAL,
                                   ['S'] = NATIVE_SWITCH,
                                   ['R'] = NATIVE_RELINKS };
    return roles[address / FUNCTION_SIZE % 256];
}

static const char *path_at(void *context, u64 address)
{
    return function_at(NULL, address) == function_named('J') ? "" : "a file";
}

static struct managed_frame managed_frame_of(char letter, u64 top)
{
    switch (letter) {
    case '|':
        return (struct managed_frame){ .kind = MANAGED_ENTRY };
    case '@':
    case '#':
    case '^': {
        u64 frame = letter == '@' ? 2 : letter == '#' ? 3 : 1 << 20;
        return (struct managed_frame){ .kind = MANAGED_ENTRY, .id = frame * FRAME_SIZE + 64 };
    }
    case '?':
        return (struct managed_frame){ .kind = MANAGED_EARLY_ENTRY };
    case '$':
        return (struct managed_frame){ .kind = MANAGED_STACK_TOP, .id = top };
    case '+':
        return (struct managed_frame){ .kind = MANAGED_SPARE_EVAL };
    case '&':
        return (struct managed_frame){ .kind = MANAGED_RESUMERS };
    case 'G':
        return (struct managed_frame){ .kind = MANAGED_COLLECTOR };
    default:
        if (isdigit(letter))
            return (struct managed_frame){ .kind = MANAGED_NATIVE_BODY,
                                           .id = function_named(letter) };
        return (struct managed_frame){ .position = islower(letter) != 0 };
    }
}

enum native_end { WHOLE, BROKEN, AT_TOP, PAST_TOP };

// In `expected`, a space comes before the frames that lie beyond the end of the native walk.
static void check(const char *native, enum native_end end, const char *managed,
                  enum merge_result result, const char *expected)
{
    static const struct runtime_ops ops = { .classify = classify };
    struct runtime runtime = { .config.text_end = 256UL * FUNCTION_SIZE, .ops = &ops };
    runtime.has_anchors = strpbrk(managed, "@#^") != NULL;
    struct native_frame natives[LIMIT];
    struct managed_frame frames[LIMIT];
    size_t count = strlen(native);
    for (size_t i = 0; i < count; i++)
        natives[i] = (struct native_frame){ function_named(native[i]) + 8, (i + 1) * FRAME_SIZE };
    if (strchr(native, '_'))
        natives[strchr(native, '_') - native].address = MISSING_FRAMES;
    size_t top_frame = end == PAST_TOP ? count - 1 : count + (end != AT_TOP);
    for (size_t i = 0; managed[i]; i++)
        frames[i] = managed_frame_of(managed[i], top_frame * FRAME_SIZE + 16);

    struct merge_input input = { natives, count, end == WHOLE || end == PAST_TOP,
                                 .path_at = path_at, .function_at = function_at };
    struct managed_outcome outcome = { .frame_count = (u16)strlen(managed) };
    struct interleaving out = { 0 };
    assert_int_equal(interleave_frames(&runtime, &input, frames, outcome, &out), result);

    char text[2 * LIMIT] = "", *at = text;
    for (size_t i = 0; i < out.frames.count; i++) {
        struct merged_frame frame = out.frames.items[i];
        if (i + out.unplaced == out.frames.count)
            *at++ = ' ';
        const char *names = frame.kind == MERGED_NATIVE ? native : managed;
        *at++ = (char)(frame.kind == MERGED_COLLECTOR ? 'G' : names[frame.index]);
    }
    assert_string_equal(text, expected);
    interleaving_free(&out);
}

static void entries_are_counted_off(void **state)
{
    check("iE4iEi", WHOLE, "ab|c|$", MERGE_OK, "iEab4iEci");
    check("iE4iEi", WHOLE, "c|$", MERGE_OK, "iE4iEci");
    check("iiiE4iEi", WHOLE, "c|$", MERGE_MISMATCH, "iii");
    check("iEi", WHOLE, "ab|c|$", MERGE_MISMATCH, "i");
}

static void a_gap_that_hides_an_eval_frame_costs_no_managed_frame(void **state)
{
    check("4_iEi", WHOLE, "ab|c|$", MERGE_MISMATCH, "4_ abc");
    check("4_iEi", WHOLE, "ab|$", MERGE_OK, "4_iEabi");
    check("4_Ei", WHOLE, "ab@c#$", MERGE_OK, "4_abEci");
}

static void anchors_in_the_stack_keep_frames_that_do_not_fit(void **state)
{
    check("4Eii", WHOLE, "ab@$", MERGE_OK, "4Eabii");
    check("45Ei", WHOLE, "ab@c#$", MERGE_MISMATCH, "45 abc");
    check("45Ei", WHOLE, "ab^$", MERGE_MISMATCH, "45");
}

static void an_early_entry_waits_for_its_eval_frame(void **state)
{
    check("iEiEi", WHOLE, "a?b|$", MERGE_OK, "iEaiEbi");
    check("iiiEi", WHOLE, "a?b|$", MERGE_OK, "iiiEbi");
    check("iiiEi", BROKEN, "A?b|c|$", MERGE_OK, "iiiEbi c");
    check("iiiEi", BROKEN, "a?b|$", MERGE_OK, "iiiEai b");
    check("iEi", BROKEN, "A?b|$", MERGE_OK, "iEAi b");
    check("", BROKEN, "A?b|$", MERGE_OK, " Ab");
}

static void a_frame_goes_outside_its_native_body(void **state)
{
    check("1i54iEi", WHOLE, "a1b4c|$", MERGE_OK, "1ai54biEci");
    check("1i1iEi", WHOLE, "a1b1c|$", MERGE_OK, "1ai1biEci");
    // Tail calls have left no frame of 2 and 6.
    check("ii54iEi", WHOLE, "a2b4c|$", MERGE_OK, "iai54biEci");
    check("1i5iEi", WHOLE, "a1b6c|$", MERGE_OK, "1ai5iEbci");
    // The innermost eval frame has withdrawn its entry.
    check("iE1iEi", BROKEN, "a1b|c|$", MERGE_OK, "iE1aiEbi c");
}

static void frames_may_have_no_eval_frame(void **state)
{
    check("Ei1i4", WHOLE, "a|b1$", MERGE_OK, "Eai1bi4");
    check("ii4", WHOLE, "b1$", MERGE_OK, "ibi4");
    check("Ei", BROKEN, "a|b1$", MERGE_OK, "Eai b");
}

static void a_fiber_ends_at_the_top_of_its_stack(void **state)
{
    check("iEii", AT_TOP, "a|$", MERGE_OWN_ROOT, "iEaii");
    check("iEii4", PAST_TOP, "a|$", MERGE_OWN_ROOT, "iEaii");
    check("iEii", BROKEN, "a|$", MERGE_OK, "iEaii");
    check("iEi4", AT_TOP, "a|$", MERGE_OK, "iEai4");
}

static void the_collector_is_innermost_in_the_runtime(void **state)
{
    check("4i1iEi", WHOLE, "Ga1b|$", MERGE_OK, "4Gi1aiEbi");
    check("4", BROKEN, "Gb|$", MERGE_OK, "4 Gb");
}

static void spares_take_the_eval_frames_that_are_left_over(void **state)
{
    check("iiiEiEi", WHOLE, "+a|", MERGE_OK, "iiiEiEai");
    check("iiiEiEi", WHOLE, "a|", MERGE_MISMATCH, "iii");
    check("EiEi", WHOLE, "+a|+b|", MERGE_OK, "EaiEbi");
    check("EiEiEi", WHOLE, "+a|+b|", MERGE_OK, "EaiEiEbi");
    check("EiEi", WHOLE, "+a|+", MERGE_OK, "EaiEi");
    check("iiiEiEiEi", WHOLE, "+a|", MERGE_MISMATCH, "iii");
    check("EiEiEiEi", WHOLE, "+a|+b|+c|", MERGE_MISMATCH, "");
    check("EiEiEiEiEi", WHOLE, "+a|+b|+c|", MERGE_OK, "EaiEiEbiEiEci");
}

static void a_caller_can_decide_what_an_eval_frame_is(void **state)
{
    check("iENEi", WHOLE, "a|", MERGE_OK, "iENEai");
    check("iJCEi", WHOLE, "a|b|", MERGE_OK, "iJaCEbi");
    check("4CJiEi", WHOLE, "a|", MERGE_OK, "4CJiEai");
    check("RiEi", WHOLE, "a|", MERGE_MISMATCH, "Ri");
}

static void resumers_go_outside_the_root(void **state)
{
    check("iEii", WHOLE, "a|bc&", MERGE_OK, "iEaiibc");
    check("4SiEi", WHOLE, "a|bc&", MERGE_OWN_ROOT, "4S");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_are_counted_off),
        cmocka_unit_test(anchors_in_the_stack_keep_frames_that_do_not_fit),
        cmocka_unit_test(a_gap_that_hides_an_eval_frame_costs_no_managed_frame),
        cmocka_unit_test(an_early_entry_waits_for_its_eval_frame),
        cmocka_unit_test(a_frame_goes_outside_its_native_body),
        cmocka_unit_test(frames_may_have_no_eval_frame),
        cmocka_unit_test(spares_take_the_eval_frames_that_are_left_over),
        cmocka_unit_test(a_caller_can_decide_what_an_eval_frame_is),
        cmocka_unit_test(resumers_go_outside_the_root),
        cmocka_unit_test(a_fiber_ends_at_the_top_of_its_stack),
        cmocka_unit_test(the_collector_is_innermost_in_the_runtime),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
