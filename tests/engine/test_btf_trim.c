// The selected types against libbpf's reading of all of them.
#include <stdlib.h>
#include <string.h>

#include "engine/bpf/btf_trim.h"
#include "support/unit.h"

static struct btf *program_naming(const char *const *names)
{
    struct btf *program = btf__new_empty();
    for (; *names; names++)
        btf__add_struct(program, *names, 0);
    return program;
}

static struct bytes raw(const struct btf *btf)
{
    u32 size;
    const u8 *data = btf__raw_data(btf, &size);
    return (struct bytes){ data, size };
}

static struct btf *select_types(struct bytes kernel, const struct btf *program)
{
    struct buffer part = { 0 };
    struct btf *selected =
        btf_trim_select(kernel, program, &part) ? btf__new(part.items, (u32)part.count) : NULL;
    buffer_free(&part);
    return selected;
}

static void assert_same_layout(const struct btf *all, u32 id, const struct btf *part, u32 part_id)
{
    const struct btf_type *type = btf__type_by_id(all, id);
    const struct btf_type *copy = btf__type_by_id(part, part_id);
    assert_int_equal(btf_kind(type), btf_kind(copy));
    assert_string_equal(btf__name_by_offset(all, type->name_off),
                        btf__name_by_offset(part, copy->name_off));
    assert_int_equal(btf__resolve_size(all, id), btf__resolve_size(part, part_id));
    if (btf_is_int(type))
        assert_int_equal(btf_int_encoding(type), btf_int_encoding(copy));
    if (btf_is_mod(type) || btf_is_typedef(type))
        assert_same_layout(all, type->type, part, copy->type);
    if (btf_is_array(type))
        assert_same_layout(all, btf_array(type)->type, part, btf_array(copy)->type);
    if (!btf_is_composite(type))
        return;
    assert_int_equal(btf_vlen(type), btf_vlen(copy));
    for (u32 i = 0; i < btf_vlen(type); i++) {
        const struct btf_member *member = btf_members(type) + i, *own = btf_members(copy) + i;
        assert_string_equal(btf__name_by_offset(all, member->name_off),
                            btf__name_by_offset(part, own->name_off));
        assert_int_equal(btf_member_bit_offset(type, i), btf_member_bit_offset(copy, i));
        assert_int_equal(btf_member_bitfield_size(type, i), btf_member_bitfield_size(copy, i));
        assert_same_layout(all, member->type, part, own->type);
    }
}

static void assert_selects(const struct btf *all, const char *const *names, const char *left_out)
{
    struct btf *program = program_naming(names);
    struct btf *part = select_types(raw(all), program);
    assert_non_null(part);
    for (; *names; names++) {
        s32 id = btf__find_by_name_kind(all, *names, BTF_KIND_STRUCT);
        s32 part_id = btf__find_by_name_kind(part, *names, BTF_KIND_STRUCT);
        assert_true(id > 0 && part_id > 0);
        assert_same_layout(all, (u32)id, part, (u32)part_id);
    }
    assert_true(btf__find_by_name(all, left_out) > 0);
    assert_true(btf__find_by_name(part, left_out) < 0);
    btf__free(part);
    btf__free(program);
}

// struct task { struct far *far; volatile count counts[3]; enum state state; union { int on:1; }; }
static struct btf *small_kernel(void)
{
    struct btf *btf = btf__new_empty();
    int number = btf__add_int(btf, "int", 4, BTF_INT_SIGNED);
    btf__add_func(btf, "run", BTF_FUNC_GLOBAL, btf__add_func_proto(btf, number));
    int far = btf__add_ptr(btf, btf__add_struct(btf, "far", 0));
    int counts = btf__add_array(btf, number,
                                btf__add_volatile(btf, btf__add_typedef(btf, "count", number)), 3);
    int state = btf__add_enum(btf, "state", 4);
    btf__add_enum_value(btf, "RUNNING", 1);
    int bits = btf__add_union(btf, NULL, 4);
    btf__add_field(btf, "on", number, 0, 1);
    btf__add_struct(btf, "task", 32);
    btf__add_field(btf, "far", far, 0, 0);
    btf__add_field(btf, "counts", counts, 64, 0);
    btf__add_field(btf, "state", state, 160, 0);
    btf__add_field(btf, NULL, bits, 192, 0);
    return btf;
}

static void keeps_the_layout_of_each_kind(void **state)
{
    struct btf *all = small_kernel();
    assert_selects(all, (const char *[]){ "task", NULL }, "far");
    btf__free(all);
}

static void keeps_the_layout_of_this_kernel(void **state)
{
    struct btf *all = btf__parse_raw("/sys/kernel/btf/vmlinux");
    if (!all)
        skip();
    assert_selects(all, (const char *[]){ "task_struct", "mm_struct", "pid", "cgroup", NULL },
                   "inode");
    btf__free(all);
}

static void refuses_a_cut_file_and_an_unknown_kind(void **state)
{
    struct btf *all = small_kernel();
    struct btf *program = program_naming((const char *[]){ "task", NULL });
    for (size_t size = 0; size < raw(all).size; size++)
        assert_null(select_types((struct bytes){ raw(all).data, size }, program));

    u8 *changed = memcpy(test_malloc(raw(all).size), raw(all).data, raw(all).size);
    changed[sizeof(struct btf_header) + offsetof(struct btf_type, info) + 3] = 31;
    assert_null(select_types((struct bytes){ changed, raw(all).size }, program));
    test_free(changed);
    btf__free(program);
    btf__free(all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_the_layout_of_each_kind),
        cmocka_unit_test(keeps_the_layout_of_this_kernel),
        cmocka_unit_test(refuses_a_cut_file_and_an_unknown_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
