// The name of a Java thread, from its object. The kernel has only the first 15 bytes, and before
// JDK 9 none.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/hotspot/internal.h"

enum { THREAD_LIMIT = 1 << 16 };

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

static bool read_name(const struct hotspot *vm, struct memory *memory, u64 thread,
                      struct buffer *out)
{
    u64 object = read_pointer(memory, thread + vm->threads.object);
    if (vm->threads.object_is_handle)
        object = read_pointer(memory, object);
    u64 name = hotspot_read_reference(vm, memory, object + vm->objects.thread_name);
    return hotspot_read_string(vm, memory, name, out);
}

const char *hotspot_thread_name(struct runtime *runtime, struct memory *memory, u64 thread_pointer)
{
    struct hotspot *vm = hotspot_of(runtime);
    u64 thread = vm->threads.thread_class ? find_thread(vm, memory, thread_pointer) : 0;
    if (!thread || !read_pointer(memory, thread + vm->threads.object))
        return NULL;
    hotspot_read_object_layout(vm, memory);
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
