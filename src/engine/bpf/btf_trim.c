#include "engine/bpf/btf_trim.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"

struct selection {
    struct bytes types, names; // The kernel's.
    u32_vector offsets;        // By its ids: where each is in `types`.
    struct map new_ids;
    u32_vector chosen; // Its ids, in the order of the new ones.
    struct buffer new_types, new_names;
};

static void selection_free(struct selection *selection)
{
    vector_free(&selection->offsets);
    map_free(&selection->new_ids);
    vector_free(&selection->chosen);
    buffer_free(&selection->new_types);
    buffer_free(&selection->new_names);
}

// The size of what follows a type's own record, or UINT64_MAX.
static u64 details_size(const struct btf_type *type)
{
    static const struct {
        u8 fixed, each;
    } sizes[BTF_KIND_ENUM64 + 1] = {
        [BTF_KIND_INT] = { sizeof(u32), 0 },
        [BTF_KIND_ARRAY] = { sizeof(struct btf_array), 0 },
        [BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
        [BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
        [BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
        [BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
        [BTF_KIND_VAR] = { sizeof(struct btf_var), 0 },
        [BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
        [BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag), 0 },
        [BTF_KIND_ENUM64] = { 0, 3 * sizeof(u32) },
    };
    u32 kind = btf_kind(type);
    return kind < array_count(sizes) ? sizes[kind].fixed + (u64)sizes[kind].each * btf_vlen(type)
                                     : UINT64_MAX;
}

static bool take_struct(struct cursor *in, void *out, size_t size)
{
    struct bytes bytes = cursor_bytes(in, size);
    return bytes.data && memcpy(out, bytes.data, size);
}

static struct bytes section(struct bytes file, u64 offset, u64 size)
{
    struct cursor in = cursor_at(file, offset);
    return cursor_bytes(&in, size);
}

static const char *name_at(const struct selection *selection, u32 offset)
{
    struct cursor in = cursor_at(selection->names, offset);
    return cursor_text(&in);
}

// Returns the type's new id.
static u32 choose(struct selection *selection, u32 id)
{
    if (!id)
        return 0;
    u32 *new_id = map_insert(&selection->new_ids, &id, NULL);
    if (!*new_id) {
        vector_push(&selection->chosen, id);
        *new_id = (u32)selection->chosen.count;
    }
    return *new_id;
}

enum { NAME_STARTS = 1 << 12 };

static u32 start_of(const u8 *name)
{
    return (name[0] << 5 ^ name[1]) % NAME_STARTS;
}

static bool choose_namesakes(struct selection *selection, const struct btf *program)
{
    scoped(map_free) struct map wanted = map_of(u64, bool);
    bool is_wanted_start[NAME_STARTS] = { 0 }; // Spares most names the hash.
    for (u32 id = 1; id < btf__type_cnt(program); id++) {
        const struct btf_type *type = btf__type_by_id(program, id);
        if (!btf_is_struct(type) || !type->name_off)
            continue;
        const char *name = btf__name_by_offset(program, type->name_off);
        map_insert(&wanted, &(u64){ text_hash(name) }, NULL);
        is_wanted_start[start_of((const u8 *)name)] = true;
    }
    struct cursor in = cursor_over(selection->types);
    vector_push(&selection->offsets, 0);
    for (struct btf_type type; cursor_left(&in) && take_struct(&in, &type, sizeof(type));) {
        if (btf_is_struct(&type) && (u64)type.name_off + 1 < selection->names.size &&
            is_wanted_start[start_of(selection->names.data + type.name_off)] &&
            map_find(&wanted, &(u64){ text_hash(name_at(selection, type.name_off)) }))
            choose(selection, (u32)selection->offsets.count);
        vector_push(&selection->offsets, (u32)(in.at - selection->types.data - sizeof(type)));
        cursor_skip(&in, details_size(&type));
    }
    return !in.failed;
}

static u32 copy_name(struct selection *selection, u32 offset)
{
    const char *name = name_at(selection, offset);
    u32 new_offset = *name ? (u32)selection->new_names.count : 0;
    buffer_add(&selection->new_names, name, *name ? strlen(name) + 1 : 0);
    return new_offset;
}

// Chooses the types that it refers to.
static bool copy_type(struct selection *selection, u32 id)
{
    if (id >= selection->offsets.count)
        return false;
    struct buffer *out = &selection->new_types;
    struct cursor in = cursor_at(selection->types, selection->offsets.items[id]);
    struct btf_type type;
    if (!take_struct(&in, &type, sizeof(type)))
        return false;
    type.name_off = copy_name(selection, type.name_off);
    if (btf_is_any_enum(&type))
        type.info -= btf_vlen(&type);
    else if (btf_is_ptr(&type))
        type.type = 0;
    else if (btf_is_mod(&type) || btf_is_typedef(&type))
        type.type = choose(selection, type.type);
    else if (!btf_is_int(&type) && !btf_is_float(&type) && !btf_is_array(&type) &&
             !btf_is_composite(&type))
        return false;
    buffer_add(out, &type, sizeof(type));

    struct btf_array array;
    struct btf_member member;
    if (btf_is_int(&type))
        buffer_add(out, &(u32){ cursor_u32(&in) }, sizeof(u32));
    if (btf_is_array(&type) && take_struct(&in, &array, sizeof(array))) {
        array.type = choose(selection, array.type);
        array.index_type = choose(selection, array.index_type);
        buffer_add(out, &array, sizeof(array));
    }
    for (u32 left = btf_is_composite(&type) ? btf_vlen(&type) : 0;
         left && take_struct(&in, &member, sizeof(member)); left--) {
        member.name_off = copy_name(selection, member.name_off);
        member.type = choose(selection, member.type);
        buffer_add(out, &member, sizeof(member));
    }
    return !in.failed;
}

bool btf_trim_select(struct bytes kernel, const struct btf *program, struct buffer *out)
{
    struct cursor in = cursor_over(kernel);
    struct btf_header header;
    if (!take_struct(&in, &header, sizeof(header)) || header.magic != BTF_MAGIC)
        return false;
    scoped(selection_free) struct selection selection = {
        .types = section(kernel, (u64)header.hdr_len + header.type_off, header.type_len),
        .names = section(kernel, (u64)header.hdr_len + header.str_off, header.str_len),
        .new_ids = map_of(u32, u32),
    };
    if (!selection.types.size || !selection.names.size || !choose_namesakes(&selection, program))
        return false;
    buffer_add_byte(&selection.new_names, 0);
    for (size_t i = 0; i < selection.chosen.count; i++) {
        if (!copy_type(&selection, selection.chosen.items[i]))
            return false;
    }

    header = (struct btf_header){
        .magic = BTF_MAGIC,
        .version = BTF_VERSION,
        .hdr_len = sizeof(header),
        .type_len = (u32)selection.new_types.count,
        .str_off = (u32)selection.new_types.count,
        .str_len = (u32)selection.new_names.count,
    };
    buffer_add(out, &header, sizeof(header));
    buffer_add(out, selection.new_types.items, selection.new_types.count);
    buffer_add(out, selection.new_names.items, selection.new_names.count);
    return true;
}

static bool select_from_file(int fd, const struct btf *program, struct buffer *out)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    size_t size = (size_t)status.st_size;
    // Only from Linux 6.16 can the file be mapped.
    void *mapped = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapped == MAP_FAILED) {
        scoped(buffer_free) struct buffer all = { 0 };
        return file_read_at(fd, 0, size, &all) && btf_trim_select(buffer_bytes(&all), program, out);
    }
    bool selected = btf_trim_select((struct bytes){ mapped, size }, program, out);
    munmap(mapped, size);
    return selected;
}

// The limit on the size of files holds for one in memory too, and passing it raises a signal.
static bool may_write(size_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

void btf_trim_narrow(int fd, const struct btf *program)
{
    scoped(buffer_free) struct buffer part = { 0 };
    scoped(fd_close) int part_fd = memfd_create("kernel types", MFD_CLOEXEC);
    if (part_fd >= 0 && select_from_file(fd, program, &part) && may_write(part.count) &&
        file_write_all(part_fd, buffer_bytes(&part)))
        dup3(part_fd, fd, O_CLOEXEC);
}
