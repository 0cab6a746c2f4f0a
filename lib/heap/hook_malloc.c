// The malloc family. operator new and Rust's default allocator come through here too.
#include "heap/hook_malloc.h"

#include <errno.h>

#include "heap/objects.h"
#include "heap/sampler.h"

static void first_free(void *block);

static struct {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void *(*reallocarray)(void *block, size_t count, size_t size);
    int (*posix_memalign)(void **out, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
    bool is_glibc; // Whose malloc calls none of our hooks.
} next = { .free = first_free };

void heap_resolve_malloc(void)
{
    struct heap_object object = { 0 };
    next.malloc = heap_find_next("malloc", &object);
    next.is_glibc = heap_object_find(&object, "gnu_get_libc_version");
    next.calloc = heap_find_next("calloc", NULL);
    next.realloc = heap_find_next("realloc", NULL);
    next.reallocarray = heap_find_next("reallocarray", NULL);
    next.posix_memalign = heap_find_next("posix_memalign", NULL);
    next.aligned_alloc = heap_find_next("aligned_alloc", NULL);
    next.memalign = heap_find_next("memalign", NULL);
    next.valloc = heap_find_next("valloc", NULL);
    next.pvalloc = heap_find_next("pvalloc", NULL);
    next.free = heap_find_next("free", NULL);
}

static void first_free(void *block)
{
    heap_start();
    next.free(block);
}

// Apart, so that the usual path needs no frame.
__attribute__((noinline)) void *heap_malloc(size_t size)
{
    uint64_t left = heap_hold();
    return heap_count(left, next.malloc(size), size);
}

__attribute__((noinline)) static void heap_free(void *block)
{
    heap_forget(block);
    next.free(block);
}

void *heap_memalign(size_t alignment, size_t size)
{
    uint64_t left = heap_hold();
    return heap_count(left, next.memalign(alignment, size), size);
}

HOOK(void *, malloc, (size_t size))
{
    return likely(next.is_glibc && heap_passes(size)) ? next.malloc(size) : heap_malloc(size);
}

HOOK(void, free, (void *block))
{
    if (unlikely(heap_set_may_hold(block)))
        heap_free(block);
    else
        next.free(block);
}

HOOK(void *, calloc, (size_t count, size_t size))
{
    uint64_t left = heap_hold();
    return heap_count(left, next.calloc(count, size), heap_product(count, size));
}

HOOK(void *, realloc, (void *old, size_t size))
{
    uint64_t left = heap_hold();
    uint32_t slot = heap_detach(old);
    return heap_count_resize(left, slot, old, next.realloc(old, size), size);
}

HOOK(void *, reallocarray, (void *old, size_t count, size_t size))
{
    size_t total = heap_product(count, size);
    uint64_t left = heap_hold();
    uint32_t slot = heap_detach(old);
    void *block =
        next.reallocarray ? next.reallocarray(old, count, size) : next.realloc(old, total);
    return heap_count_resize(left, slot, old, block, total);
}

HOOK(int, posix_memalign, (void **out, size_t alignment, size_t size))
{
    uint64_t left = heap_hold();
    int code = next.posix_memalign(out, alignment, size);
    heap_count(left, code ? NULL : *out, size);
    return code;
}

HOOK(void *, aligned_alloc, (size_t alignment, size_t size))
{
    uint64_t left = heap_hold();
    return heap_count(left, next.aligned_alloc(alignment, size), size);
}

HOOK(void *, memalign, (size_t alignment, size_t size))
{
    return heap_memalign(alignment, size);
}

HOOK(void *, valloc, (size_t size))
{
    uint64_t left = heap_hold();
    return heap_count(left, next.valloc(size), size);
}

// musl has none.
HOOK(void *, pvalloc, (size_t size))
{
    uint64_t left = heap_hold();
    if (!next.pvalloc)
        errno = ENOMEM;
    return heap_count(left, next.pvalloc ? next.pvalloc(size) : NULL, size);
}

void heap_redirect_malloc(void)
{
    const struct heap_redirect redirects[] = {
        HEAP_REDIRECT(free, next.free),
        HEAP_REDIRECT(malloc, next.malloc),
        HEAP_REDIRECT(calloc, next.calloc),
        HEAP_REDIRECT(realloc, next.realloc),
        HEAP_REDIRECT(posix_memalign, next.posix_memalign),
        HEAP_REDIRECT(aligned_alloc, next.aligned_alloc),
        HEAP_REDIRECT(memalign, next.memalign),
    };
    heap_redirect_exported(redirects, sizeof(redirects) / sizeof(*redirects));
}
