// Objects on the Java heap. The collector may move them at any moment.
#include "base/scope.h"
#include "base/text.h"
#include "runtime/hotspot/internal.h"

enum { FLAG_LIMIT = 4096, STRING_LIMIT = 256, COMPACT_CLASS_SHIFT = 42 };
enum { SUPERCLASS_LIMIT = 16, KNOWN_FIELD_LIMIT = 4096 };

static void read_flags(const struct hotspot *vm, struct memory *memory, struct object_layout *out)
{
    const struct {
        const char *name;
        bool *value;
    } wanted[] = {
        { "UseCompressedOops", &out->has_narrow_oops },
        { "UseCompressedClassPointers", &out->has_narrow_classes },
        { "UseCompactObjectHeaders", &out->has_compact_headers },
        { "UseZGC", &out->has_coloured_pointers },
    };
    const struct thread_layout *layout = &vm->threads;
    u64 flag = read_pointer(memory, layout->flags);
    for (u64 left = min_u64(read_pointer(memory, layout->flag_count), FLAG_LIMIT); left; left--) {
        const char *name = hotspot_constant_at(vm, read_pointer(memory, flag + layout->flag_name));
        for (size_t i = 0; i < array_count(wanted); i++) {
            if (text_equal(name, wanted[i].name))
                *wanted[i].value =
                    read_number(memory, read_pointer(memory, flag + layout->flag_value), 1);
        }
        flag += layout->flag_size;
    }
}

void hotspot_read_object_layout(struct hotspot *vm, struct memory *memory)
{
    struct object_layout *objects = &vm->objects;
    if (objects->is_known)
        return;
    u64 string = read_pointer(memory, vm->threads.string_class);
    read_flags(vm, memory, objects);
    objects->thread_name =
        hotspot_field_offset(vm, memory, read_pointer(memory, vm->threads.thread_class), "name");
    objects->string_value = hotspot_field_offset(vm, memory, string, "value");
    objects->string_coder = hotspot_field_offset(vm, memory, string, "coder");
    objects->is_known = true;
}

static u64 expand(struct memory *memory, u64 narrow, u64 base, u64 shift)
{
    return narrow ? read_pointer(memory, base) + (narrow << read_number(memory, shift, 1) % 32) : 0;
}

u64 hotspot_read_reference(const struct hotspot *vm, struct memory *memory, u64 address)
{
    return vm->objects.has_narrow_oops ? expand(memory, read_number(memory, address, sizeof(u32)),
                                                vm->threads.heap_base, vm->threads.heap_shift)
                                       : read_pointer(memory, address);
}

static u64 class_of(const struct hotspot *vm, struct memory *memory, u64 object)
{
    if (!vm->objects.has_narrow_classes)
        return read_pointer(memory, object + sizeof(u64));
    u64 narrow = vm->objects.has_compact_headers
                     ? read_pointer(memory, object) >> COMPACT_CLASS_SHIFT
                     : read_number(memory, object + sizeof(u64), sizeof(u32));
    return expand(memory, narrow, vm->threads.class_base, vm->threads.class_shift);
}

static void add_characters(struct buffer *out, struct bytes units, size_t unit_size)
{
    for (struct cursor in = cursor_over(units); cursor_left(&in);) {
        u32 unit = (u32)cursor_uint(&in, unit_size);
        if (unit >> 10 == 0x36 && cursor_left(&in))
            unit = 0x10000 + ((unit & 0x3ff) << 10 | (cursor_u16(&in) & 0x3ffU));
        text_add_code_point(out, unit);
    }
}

struct java_array hotspot_read_array(const struct hotspot *vm, struct memory *memory, u64 array,
                                     u32 item_size)
{
    const struct object_layout *objects = &vm->objects;
    u64 length_at = objects->has_compact_headers ? 8 : objects->has_narrow_classes ? 12 : 16;
    u64 data_at = length_at + sizeof(u32);
    if (vm->file->version < 23 || item_size == sizeof(u64))
        data_at = (data_at + 7) & ~7ULL;
    return (struct java_array){ array + data_at,
                                array ? read_number(memory, array + length_at, sizeof(u32)) : 0 };
}

bool hotspot_read_string(const struct hotspot *vm, struct memory *memory, u64 string,
                         struct buffer *out)
{
    const struct object_layout *objects = &vm->objects;
    if (class_of(vm, memory, string) != read_pointer(memory, vm->threads.string_class))
        return false;
    u64 value = hotspot_read_reference(vm, memory, string + objects->string_value);
    struct java_array array = hotspot_read_array(vm, memory, value, 1);
    // Before JDK 9 it is an array of characters, and then one of bytes.
    u64 size = array.length << !objects->string_coder;
    bool is_wide = !objects->string_coder || read_number(memory, string + objects->string_coder, 1);
    scoped(buffer_free) struct buffer units = { 0 };
    if (!hotspot_read_bytes(memory, array.data, min_u64(size, STRING_LIMIT), &units))
        return false;
    add_characters(out, buffer_bytes(&units), is_wide ? 2 : 1);
    return units.count;
}

// Of a class or of its ancestors.
static u32 find_field(struct hotspot *vm, struct memory *memory, u64 class, const char *name)
{
    if (vm->fields.count > KNOWN_FIELD_LIMIT)
        map_free(&vm->fields);
    bool added;
    u32 *offset = map_insert(&vm->fields, (u64[]){ class, (uintptr_t)name }, &added);
    for (u32 i = 0; added && class && !*offset && i < SUPERCLASS_LIMIT; i++) {
        *offset = hotspot_field_offset(vm, memory, class, name);
        class = read_pointer(memory, class + vm->classes.superclass);
    }
    return *offset;
}

u64 hotspot_field_address(struct hotspot *vm, struct memory *memory, u64 object, const char *name)
{
    u32 offset = object ? find_field(vm, memory, class_of(vm, memory, object), name) : 0;
    return offset ? object + offset : 0;
}

u64 hotspot_read_field(struct hotspot *vm, struct memory *memory, u64 object, const char *name)
{
    u64 address = hotspot_field_address(vm, memory, object, name);
    return address ? hotspot_read_reference(vm, memory, address) : 0;
}

// It is in the class's mirror, which a handle leads to.
u64 hotspot_read_static(struct hotspot *vm, struct memory *memory, u64 class, const char *name)
{
    u32 offset = class ? find_field(vm, memory, class, name) : 0;
    u64 mirror =
        offset ? read_pointer(memory, read_pointer(memory, class + vm->classes.mirror)) : 0;
    return mirror ? hotspot_read_reference(vm, memory, mirror + offset) : 0;
}
