// Threads' names, from sys.modules["threading"]._active[ident]._name.
#include "runtime/python/internal.h"
#include "runtime/python/objects.h"

enum { MAX_INTERPRETERS = 64 };

static u64 find_active(struct python_name_hints *hints, const struct python_heap *heap,
                       u64 interpreter)
{
    u64 modules = python_read_field(heap, interpreter, heap->row->interpreter_modules);
    u64 signature = python_dict_signature(heap, modules);
    if (signature == hints->modules_without_threading)
        return 0;
    u64 module = python_dict_get(heap, modules, "threading", &hints->threading_key);
    if (!module)
        hints->modules_without_threading = signature;
    u64 globals = python_read_field(heap, module, heap->row->object_size);
    return python_dict_get(heap, globals, "_active", &hints->active_key);
}

// A subinterpreter that imports threading takes the importing thread for its own main thread, so
// the main interpreter, which is the last, has the last word.
static u64 find_thread(struct python *python, const struct python_heap *heap, u64 pthread_id)
{
    u64 thread = python_dict_get_by_hash(heap, python->hints.active, pthread_id);
    if (thread)
        return thread;
    u64 interpreter = python_read_field(heap, python->process.interpreters_address, 0);
    for (int i = 0; interpreter && i < MAX_INTERPRETERS; i++) {
        python->hints.active = find_active(&python->hints, heap, interpreter);
        u64 found = python_dict_get_by_hash(heap, python->hints.active, pthread_id);
        thread = found ? found : thread;
        interpreter = python_read_field(heap, interpreter, heap->row->layout.interpreter_next);
    }
    return thread;
}

const char *python_thread_name(struct runtime *runtime, struct memory *memory, u64 pthread_id)
{
    struct python *python = python_of(runtime);
    if (!pthread_id)
        return NULL;
    struct python_heap heap = { &python->file->row, memory };
    u64 thread = find_thread(python, &heap, pthread_id);
    const char *attribute = heap.row->minor == PYTHON_2 ? "_Thread__name" : "_name";
    u64 name = python_attribute(&heap, thread, attribute, &python->hints.name_key);
    if (!python_read_string(&heap, name, &python->thread_name) || !python->thread_name.count)
        return NULL;
    return buffer_text(&python->thread_name);
}
