#include "base/cursor.h"
#include "base/interner.h"
#include "base/text.h"
#include "support/unit.h"

static void a_key_that_is_there_moves_nothing(void **state)
{
    struct map map = map_of(u32, u64);
    for (u32 key = 0; key < 200; key++) {
        const void *newest = map_insert(&map, &key, NULL);
        map_insert(&map, &(u32){ 0 }, NULL);
        assert_ptr_equal(map_find(&map, &key), newest);
    }
    map_free(&map);
}

static void map_agrees_with_an_array(void **state)
{
    enum { KEYS = 500 };
    u64 truth[KEYS] = { 0 };
    struct map map = map_of(u32, u64);
    u64 seed = 1;
    for (u64 step = 1; step < 50000; step++) {
        u32 key = (u32)random_below(&seed, KEYS);
        const u64 *found = map_find(&map, &key);
        assert_int_equal(found ? *found : 0, truth[key]);
        truth[key] = random_below(&seed, 2) ? step : 0;
        if (truth[key])
            *(u64 *)map_insert(&map, &key, NULL) = step;
        else
            map_remove(&map, &key);
    }
    size_t visited = 0;
    for (struct map_entry entry = { 0 }; map_next(&map, &entry); visited++)
        assert_int_equal(*(u64 *)entry.value, truth[*(const u32 *)entry.key]);
    assert_int_equal(visited, map.count);
    map_free(&map);
}

static void interner_gives_equal_texts_one_id(void **state)
{
    struct interner interner = { 0 };
    assert_int_equal(interner_add_text(&interner, ""), 0);
    assert_int_equal(interner_add_text(&interner, "a"), 1);
    assert_int_equal(interner_add(&interner, "ab", 2), 2);
    assert_int_equal(interner_add(&interner, "ab", 1), 1);
    assert_string_equal(interner_text(&interner, 2), "ab");
    interner_free(&interner);
}

static void cursor_fails_past_the_end(void **state)
{
    static const u8 data[] = { 0xe5, 0x8e, 0x26, 0xc0, 0xbb, 0x78, 0x80 };
    struct cursor in = cursor_over((struct bytes){ data, sizeof(data) });
    assert_int_equal(cursor_varint(&in), 624485);
    assert_true(cursor_signed_varint(&in) == -123456);
    assert_false(in.failed);
    assert_int_equal(cursor_varint(&in), 0);
    assert_true(in.failed);
    assert_int_equal(cursor_u32(&in), 0);
}

static void decimals_are_exact(void **state)
{
    struct buffer out = { 0 };
    buffer_add_decimal(&out, 0, 0);
    buffer_add_byte(&out, ' ');
    buffer_add_decimal(&out, 1500, 6);
    buffer_add_byte(&out, ' ');
    buffer_add_decimal(&out, UINT64_MAX, 3);
    assert_string_equal(buffer_text(&out), "0 0.001500 18446744073709551.615");
    buffer_free(&out);
}

static void printable_text_escapes_controls_and_bad_utf8(void **state)
{
    struct buffer out = { 0 };
    text_add_printable(&out,
                       "caf\xc3\xa9\n\x1b[0m\xff\xc0\x80\xed\xa0\x80\xc2\x9b\xf0\xa0\x80\x80");
    assert_string_equal(buffer_text(&out), "caf\xc3\xa9\\x0a\\x1b[0m\\xff\\xc0\\x80\\xed\\xa0\\x80"
                                           "\\u009b\xf0\xa0\x80\x80");
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_that_is_there_moves_nothing),
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(interner_gives_equal_texts_one_id),
        cmocka_unit_test(cursor_fails_past_the_end),
        cmocka_unit_test(decimals_are_exact),
        cmocka_unit_test(printable_text_escapes_controls_and_bad_utf8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
