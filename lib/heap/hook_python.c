// CPython's allocator of objects, which serves small ones from arenas of its own.
//
// The hooks go in when it maps its first memory. By then it has settled on an allocator, which
// options such as -X dev replace during its start; and an interpreter that was loaded late is found
// too.
#include "heap/objects.h"
#include "heap/sampler.h"

enum {
    DOMAIN_MEM = 1,
    DOMAIN_OBJECT = 2,
    OLD_ARENA_BYTES = 256 << 10,
    ARENA_BYTES = 1 << 20, // From 3.10.
    SMALL_LIMIT = 480,     // pymalloc's, less what the debug hooks add.
};

// PyMemAllocatorEx and PyObjectArenaAllocator.
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

struct arena_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void (*free)(void *context, void *arena, size_t size);
};

static struct heap_object at_start; // The interpreter, if it was there then.
static bool is_hooked;
static int (*is_finalizing)(void);
static void *const *finalizing_thread; // Before 3.7.
static struct allocator next_mem, next_object;
static struct arena_allocator next_arenas;
static size_t small_limit; // Below it, an allocation goes through no other hook that counts.

static bool ask_if_finalizing(void)
{
    return is_finalizing ? is_finalizing() : finalizing_thread && load(*finalizing_thread);
}

__attribute__((noinline)) static void *counted_malloc(void *context, size_t size,
                                                      const struct allocator *next)
{
    uint64_t left = heap_hold();
    return heap_count(left, next->malloc(context, size), size);
}

__attribute__((noinline)) static void counted_free(void *context, void *block,
                                                   const struct allocator *next)
{
    uint32_t slot = heap_detach(block);
    if (slot && !at_start.end && ask_if_finalizing())
        heap_report_shutdown();
    if (slot)
        heap_report_free(slot);
    next->free(context, block);
}

// They keep the context, so that a thread that meets half the change comes to no harm.
#define DEFINE_HOOKS(domain)                                                                 \
    static void *domain##_malloc(void *context, size_t size)                                 \
    {                                                                                        \
        return likely(size < small_limit && heap_passes(size))                               \
                   ? next_##domain.malloc(context, size)                                     \
                   : counted_malloc(context, size, &next_##domain);                          \
    }                                                                                        \
    static void *domain##_calloc(void *context, size_t count, size_t size)                   \
    {                                                                                        \
        uint64_t left = heap_hold();                                                         \
        return heap_count(left, next_##domain.calloc(context, count, size),                  \
                          heap_product(count, size));                                        \
    }                                                                                        \
    static void *domain##_realloc(void *context, void *old, size_t size)                     \
    {                                                                                        \
        uint64_t left = heap_hold();                                                         \
        uint32_t slot = heap_detach(old);                                                    \
        return heap_count_resize(left, slot, old, next_##domain.realloc(context, old, size), \
                                 size);                                                      \
    }                                                                                        \
    static void domain##_free(void *context, void *block)                                    \
    {                                                                                        \
        if (unlikely(heap_set_may_hold(block)))                                              \
            counted_free(context, block, &next_##domain);                                    \
        else                                                                                 \
            next_##domain.free(context, block);                                              \
    }
DEFINE_HOOKS(mem)
DEFINE_HOOKS(object)

static void *allocate_arena(void *context, size_t size)
{
    uint64_t left = heap_hold();
    return heap_count(left, next_arenas.allocate(context, size), 0);
}

static bool install(const struct heap_object *python, bool has_pymalloc)
{
    void (*set)(int, struct allocator *) = heap_object_find(python, "PyMem_SetAllocator");
    if (!set)
        return false;
    void (*get)(int, struct allocator *) = heap_object_find(python, "PyMem_GetAllocator");
    void (*get_arenas)(void *) = heap_object_find(python, "PyObject_GetArenaAllocator");
    void (*set_arenas)(void *) = heap_object_find(python, "PyObject_SetArenaAllocator");
    if (!get || !get_arenas || !set_arenas || !heap_object_find(python, "PyMem_Calloc") ||
        __atomic_exchange_n(&is_hooked, true, __ATOMIC_ACQ_REL))
        return false;

    is_finalizing =
        heap_object_find(python, "Py_IsFinalizing") ?: heap_object_find(python, "_Py_IsFinalizing");
    finalizing_thread = heap_object_find(python, "_Py_Finalizing");
    small_limit = has_pymalloc ? SMALL_LIMIT : 0;
    get_arenas(&next_arenas);
    set_arenas(&(struct arena_allocator){ next_arenas.context, allocate_arena, next_arenas.free });
    get(DOMAIN_MEM, &next_mem);
    get(DOMAIN_OBJECT, &next_object);
    set(DOMAIN_MEM,
        &(struct allocator){ next_mem.context, mem_malloc, mem_calloc, mem_realloc, mem_free });
    set(DOMAIN_OBJECT, &(struct allocator){ next_object.context, object_malloc, object_calloc,
                                            object_realloc, object_free });
    return true;
}

void heap_resolve_python(void)
{
    heap_find_first("PyMem_SetAllocator", &at_start);
}

void heap_hook_python(bool has_pymalloc)
{
    if (at_start.end)
        install(&at_start, has_pymalloc);
}

bool heap_python_notice(uint64_t caller, size_t size)
{
    if (load(is_hooked) || !heap_library.settings.interval_bytes)
        return false;
    bool is_arena = size == ARENA_BYTES || size == OLD_ARENA_BYTES;
    if (at_start.end)
        return caller >= at_start.start && caller < at_start.end && install(&at_start, is_arena);
    struct heap_object object;
    return heap_object_at(caller, &object) && install(&object, is_arena);
}

bool heap_python_is_hooked(void)
{
    return load(is_hooked);
}

// One that was loaded late may have been unloaded again, and so is asked only from its own hooks.
bool heap_python_is_finalizing(void)
{
    return at_start.end && ask_if_finalizing();
}
