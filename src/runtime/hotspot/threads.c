// The name of a Java thread, from its object. The kernel has only the first 15 bytes, and before
// JDK 9 none. Nothing else is read of the Java heap.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/hotspot/internal.h"

enum { THREAD_LIMIT = 1 << 16, FLAG_LIMIT = 4096, NAME_LIMIT = 256, COMPACT_CLASS_SHIFT = 42 };

static void list_threads(struct hotspot *vm, struct memory *memory)
{
    const struct thread_layout *layout = &vm->threads;
    u64 list = layout->thread_list ? read_pointer(memory, layout->thread_list) : 0;
    u64 count = list ? read_number(memory, list + layout->list_length, sizeof(u32)) : THREAD_LIMIT;
    u64 link = list ? read_pointer(memory, list + layout->list_threads) : layout->first_thread;
    map_free(&vm->java_threads);
    for (u64 i = 0, thread;
         i < min_u64(count, THREAD_LIMIT) && (thread = read_pointer(memory, link)); i++) {
        u64 id = read_pointer(memory, read_pointer(memory, thread + layout->os_thread) +
                                          layout->pthread_id);
        *(u64 *)map_insert(&vm->java_threads, &id, NULL) = thread;
        link = list ? link + sizeof(u64) : thread + layout->next;
    }
    vm->listed = (struct thread_listing){ list ?: read_pointer(memory, layout->first_thread),
                                          read_number(memory, layout->thread_count, sizeof(u32)) };
}

// The JVM's own threads are in no list, and are asked for again and again.
static u64 find_thread(struct hotspot *vm, struct memory *memory, u64 id)
{
    const struct thread_layout *layout = &vm->threads;
    if (vm->listed.head != read_pointer(memory, layout->thread_list ?: layout->first_thread) ||
        vm->listed.count != read_number(memory, layout->thread_count, sizeof(u32)))
        list_threads(vm, memory);
    const u64 *thread = map_find(&vm->java_threads, &id);
    u64 os_thread = thread ? read_pointer(memory, *thread + layout->os_thread) : 0;
    if (thread && read_pointer(memory, os_thread + layout->pthread_id) == id)
        return *thread;
    if (thread)
        vm->listed.head = 0;
    return 0;
}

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

static void read_object_layout(struct hotspot *vm, struct memory *memory)
{
    struct object_layout *objects = &vm->objects;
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

static u64 read_reference(const struct hotspot *vm, struct memory *memory, u64 address)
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

static bool read_name(const struct hotspot *vm, struct memory *memory, u64 thread,
                      struct buffer *out)
{
    const struct object_layout *objects = &vm->objects;
    u64 object = read_pointer(memory, thread + vm->threads.object);
    if (vm->threads.object_is_handle)
        object = read_pointer(memory, object);
    u64 string = read_reference(vm, memory, object + objects->thread_name);
    if (class_of(vm, memory, string) != read_pointer(memory, vm->threads.string_class))
        return false;

    u64 length_at = objects->has_compact_headers ? 8 : objects->has_narrow_classes ? 12 : 16;
    u64 data_at = length_at == 16 && vm->file->version < 23 ? 24 : length_at + sizeof(u32);
    u64 array = read_reference(vm, memory, string + objects->string_value);
    // Before JDK 9 it is an array of characters, and then one of bytes.
    u64 size = read_number(memory, array + length_at, sizeof(u32)) << !objects->string_coder;
    bool is_wide = !objects->string_coder || read_number(memory, string + objects->string_coder, 1);
    scoped(buffer_free) struct buffer units = { 0 };
    if (!hotspot_read_bytes(memory, array + data_at, min_u64(size, NAME_LIMIT), &units))
        return false;
    add_characters(out, buffer_bytes(&units), is_wide ? 2 : 1);
    return out->count;
}

const char *hotspot_thread_name(struct runtime *runtime, struct memory *memory, u64 thread_pointer)
{
    struct hotspot *vm = hotspot_of(runtime);
    u64 thread = vm->threads.thread_class ? find_thread(vm, memory, thread_pointer) : 0;
    if (!thread || !read_pointer(memory, thread + vm->threads.object))
        return NULL;
    if (!vm->objects.is_known)
        read_object_layout(vm, memory);
    // ZGC leaves references stale until the program next loads them.
    if (vm->objects.has_coloured_pointers || !vm->objects.thread_name)
        return NULL;

    // The collector may move the objects meanwhile.
    scoped(buffer_free) struct buffer again = { 0 };
    vm->thread_name.count = 0;
    bool is_steady = read_name(vm, memory, thread, &vm->thread_name) &&
                     read_name(vm, memory, thread, &again) &&
                     text_equal(buffer_text(&vm->thread_name), buffer_text(&again));
    return is_steady ? buffer_text(&vm->thread_name) : NULL;
}
