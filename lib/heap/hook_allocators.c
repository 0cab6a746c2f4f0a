// What jemalloc, tcmalloc and mimalloc have beside the malloc family, and the C library from C23
// on. These hooks are put in place only where the program has such a function.
#include "heap/hook_malloc.h"
#include "heap/objects.h"
#include "heap/sampler.h"

enum shape {
    // No exception passes through these.
    SIZE,
    ALIGNMENT_SIZE,
    COUNT_SIZE,
    OUT_ALIGNMENT_SIZE,
    RESIZE,
    RESIZE_COUNT,
    RESIZE_IN_PLACE, // Returns the size that the block now has.
    FREE,
    // These can throw, and are in the library that has malloc.
    NEW,
    NEW_ALIGNED,
};

// clang-format off
#define EACH_FUNCTION(X)                                                                           \
    X(_Znwm, NEW) X(_Znam, NEW) X(_ZnwmRKSt9nothrow_t, NEW) X(_ZnamRKSt9nothrow_t, NEW)            \
    X(_ZnwmSt11align_val_t, NEW_ALIGNED) X(_ZnwmSt11align_val_tRKSt9nothrow_t, NEW_ALIGNED)        \
    X(_ZnamSt11align_val_t, NEW_ALIGNED) X(_ZnamSt11align_val_tRKSt9nothrow_t, NEW_ALIGNED)        \
    X(_ZdlPv, FREE) X(_ZdlPvm, FREE) X(_ZdlPvRKSt9nothrow_t, FREE)                                 \
    X(_ZdaPv, FREE) X(_ZdaPvm, FREE) X(_ZdaPvRKSt9nothrow_t, FREE)                                 \
    X(_ZdlPvSt11align_val_t, FREE) X(_ZdlPvmSt11align_val_t, FREE)                                 \
    X(_ZdaPvSt11align_val_t, FREE) X(_ZdaPvmSt11align_val_t, FREE)                                 \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, FREE) X(_ZdaPvSt11align_val_tRKSt9nothrow_t, FREE)      \
    X(free_sized, FREE) X(free_aligned_sized, FREE) X(cfree, FREE)                                 \
    X(mallocx, SIZE) X(rallocx, RESIZE) X(xallocx, RESIZE_IN_PLACE)                                \
    X(dallocx, FREE) X(sdallocx, FREE)                                                             \
    X(tc_malloc, SIZE) X(tc_malloc_skip_new_handler, SIZE) X(tc_valloc, SIZE) X(tc_pvalloc, SIZE)  \
    X(tc_calloc, COUNT_SIZE) X(tc_memalign, ALIGNMENT_SIZE)                                        \
    X(tc_posix_memalign, OUT_ALIGNMENT_SIZE) X(tc_realloc, RESIZE)                                 \
    X(tc_free, FREE) X(tc_free_sized, FREE) X(tc_cfree, FREE)                                      \
    X(tc_new, NEW) X(tc_newarray, NEW) X(tc_delete, FREE) X(tc_deletearray, FREE)                  \
    X(tc_delete_sized, FREE) X(tc_deletearray_sized, FREE)                                         \
    X(mi_malloc, SIZE) X(mi_zalloc, SIZE) X(mi_malloc_small, SIZE) X(mi_zalloc_small, SIZE)        \
    X(mi_malloc_aligned, SIZE) X(mi_zalloc_aligned, SIZE)                                          \
    X(mi_calloc, COUNT_SIZE) X(mi_mallocn, COUNT_SIZE) X(mi_calloc_aligned, COUNT_SIZE)            \
    X(mi_memalign, ALIGNMENT_SIZE) X(mi_aligned_alloc, ALIGNMENT_SIZE)                             \
    X(mi_posix_memalign, OUT_ALIGNMENT_SIZE)                                                       \
    X(mi_realloc, RESIZE) X(mi_rezalloc, RESIZE)                                                   \
    X(mi_realloc_aligned, RESIZE) X(mi_rezalloc_aligned, RESIZE)                                   \
    X(mi_reallocn, RESIZE_COUNT) X(mi_recalloc, RESIZE_COUNT) X(mi_reallocarray, RESIZE_COUNT)     \
    X(mi_free, FREE) X(mi_free_size, FREE) X(mi_free_aligned, FREE) X(mi_free_size_aligned, FREE)  \
    X(mi_new, NEW) X(mi_new_nothrow, NEW)                                                          \
    X(mi_new_aligned, NEW_ALIGNED) X(mi_new_aligned_nothrow, NEW_ALIGNED)
// clang-format on

#define NAME_INDEX(name, shape) INDEX_##name,
enum { EACH_FUNCTION(NAME_INDEX) FUNCTION_COUNT };

// All take at most four integers or pointers, and any that they lack do no harm.
typedef void *any_function(size_t a, size_t b, size_t c, size_t d);

static struct heap_redirect redirects[FUNCTION_COUNT];

static void *resize_in_place(any_function *next, size_t a, size_t b, size_t c, size_t d)
{
    uint64_t left = heap_hold();
    uint32_t slot = heap_detach((void *)a);
    size_t size = (size_t)next(a, b, c, d);
    heap_count_resize(left, slot, (void *)a, size >= b ? (void *)a : NULL, b ?: 1);
    return (void *)size;
}

// Inlined, so that each hook has only its own shape.
__attribute__((always_inline)) static inline void *call(enum shape shape, any_function *next,
                                                        size_t a, size_t b, size_t c, size_t d)
{
    if (shape == FREE) {
        heap_forget((void *)a);
        return next(a, b, c, d);
    }
    // Only the allocator's own function knows what to do on a failure. It may throw, and so must be
    // called with nothing held.
    if (shape == NEW)
        return heap_malloc(a) ?: next(a, b, c, d);
    if (shape == NEW_ALIGNED)
        return heap_memalign(b, a) ?: next(a, b, c, d);
    if (shape == RESIZE_IN_PLACE)
        return resize_in_place(next, a, b, c, d);

    uint64_t left = heap_hold();
    uint32_t slot = shape == RESIZE || shape == RESIZE_COUNT ? heap_detach((void *)a) : 0;
    void *result = next(a, b, c, d);
    if (shape == RESIZE || shape == RESIZE_COUNT)
        heap_count_resize(left, slot, (void *)a, result, shape == RESIZE ? b : heap_product(b, c));
    else if (shape == OUT_ALIGNMENT_SIZE)
        heap_count(left, (int)(uintptr_t)result ? NULL : *(void **)a, c);
    else
        heap_count(left, result, shape == SIZE ? a : shape == COUNT_SIZE ? heap_product(a, b) : b);
    return result;
}

#define DEFINE_HOOK(name, shape)                                      \
    static void *hook_##name(size_t a, size_t b, size_t c, size_t d)  \
    {                                                                 \
        return call(shape, redirects[INDEX_##name].next, a, b, c, d); \
    }
EACH_FUNCTION(DEFINE_HOOK)

#define DESCRIBE(name, shape) { #name, hook_##name, shape },
static const struct {
    const char *name;
    any_function *hook;
    enum shape shape;
} functions[] = { EACH_FUNCTION(DESCRIBE) };

// The one that has malloc, and one beside it.
static struct heap_object allocators[2];

bool heap_is_allocator_code(uint64_t address)
{
    return (address >= allocators[0].start && address < allocators[0].end) ||
           (address >= allocators[1].start && address < allocators[1].end);
}

static bool is_operator(const char *name)
{
    return name[0] == '_';
}

void heap_hook_allocators(void)
{
    struct heap_object first = { 0 };
    heap_find_first("malloc", &first);
    heap_find_next("malloc", &allocators[0]);
    // The program has its own. It is the one object without a path.
    if (heap_library.is_late ? !first.path || !*first.path : first.start != heap_library.code_start)
        return;
    heap_redirect_malloc();
    if (!heap_find_next("mi_malloc", &allocators[1]) && !heap_find_next("mallocx", &allocators[1]))
        heap_find_next("tc_malloc", &allocators[1]);
    // glibc's free_sized calls free.
    if (!allocators[1].end && heap_object_find(&allocators[0], "gnu_get_libc_version"))
        return;

    bool has_any = false;
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        struct heap_object object = { 0 };
        void *next = heap_find_first(functions[i].name, &object);
        bool needs_malloc = functions[i].shape >= NEW || is_operator(functions[i].name);
        if (needs_malloc ? object.start != allocators[0].start
                         : !heap_is_allocator_code(object.start))
            next = NULL;
        redirects[i] = (struct heap_redirect){ functions[i].name, functions[i].hook, next };
        has_any |= next != NULL;
    }
    if (has_any)
        heap_redirect_all(redirects, FUNCTION_COUNT);
}
