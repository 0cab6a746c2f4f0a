// Anonymous mappings. The C library makes its own without coming through here.
#include <sys/mman.h>

#include "heap/objects.h"
#include "heap/sampler.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

static struct {
    void *(*mmap)(void *hint, size_t size, int protection, int flags, int fd, off_t offset);
    int (*munmap)(void *start, size_t size);
    void *(*mremap)(void *old, size_t old_size, size_t size, int flags, ...);
} next;

void heap_resolve_mmap(void)
{
    next.mmap = heap_find_next("mmap", NULL);
    next.munmap = heap_find_next("munmap", NULL);
    next.mremap = heap_find_next("mremap", NULL);
}

static size_t whole_pages(size_t size)
{
    return (size + heap_page_bytes() - 1) & -heap_page_bytes();
}

// The others only set addresses aside, often gigabytes of them.
static bool is_memory(int protection, int flags)
{
    return flags & MAP_ANONYMOUS && protection != PROT_NONE && !(flags & MAP_NORESERVE);
}

// Nothing else tells mremap what kind of mapping it has. So the start of each that counts is in the
// set of blocks, at an odd address.
static void mark(void *start)
{
    if (heap_is_sampling())
        heap_set_add((void *)((uintptr_t)start | 3));
}

static bool unmark(void *start)
{
    uint32_t slot = heap_detach((void *)((uintptr_t)start | 3));
    if (slot)
        heap_set_release(slot);
    return slot;
}

static void *map(uint64_t caller, void *hint, size_t size, int protection, int flags, int fd,
                 off_t offset)
{
    uint64_t left = heap_hold();
    bool is_allocators = heap_is_allocator_code(caller) ||
                         (flags & MAP_ANONYMOUS && heap_python_notice(caller, size));
    void *start = next.mmap(hint, size, protection, flags, fd, offset);
    if (start != MAP_FAILED && flags & MAP_FIXED)
        heap_report_unmap(start, whole_pages(size));
    bool counts = start != MAP_FAILED && !is_allocators && is_memory(protection, flags);
    unmark(start);
    if (counts)
        mark(start);
    heap_count_as(HEAP_RECORD_MAP, left, start, counts ? whole_pages(size) : 0);
    return start;
}

HOOK(void *, mmap, (void *hint, size_t size, int protection, int flags, int fd, off_t offset))
{
    return map((uintptr_t)__builtin_return_address(0), hint, size, protection, flags, fd, offset);
}

HOOK(void *, mmap64, (void *hint, size_t size, int protection, int flags, int fd, off_t offset))
{
    return map((uintptr_t)__builtin_return_address(0), hint, size, protection, flags, fd, offset);
}

HOOK(int, munmap, (void *start, size_t size))
{
    heap_ensure_started();
    if ((uintptr_t)start % heap_page_bytes() == 0 && size) { // Or else it fails.
        unmark(start);
        heap_report_unmap(start, whole_pages(size));
    }
    return next.munmap(start, size);
}

// Like realloc, it is a free and an allocation. The free must come first wherever another thread
// could get the range, and so a failure is made good by a new allocation.
HOOK(void *, mremap, (void *old, size_t old_size, size_t size, int flags, void *wanted))
{
    uint64_t left = heap_hold();
    bool counts = unmark(old);
    bool keeps_old = flags & MREMAP_DONTUNMAP;
    bool frees_first = !keeps_old && (flags & MREMAP_MAYMOVE || size < old_size);
    if (frees_first)
        heap_report_unmap(old, whole_pages(old_size));
    void *start = next.mremap(old, old_size, size, flags, wanted);
    bool has_failed = start == MAP_FAILED;
    if (!has_failed && (flags & MREMAP_FIXED || !frees_first))
        heap_report_unmap(start, whole_pages(size));
    if (counts && (has_failed || keeps_old))
        mark(old);
    if (counts && !has_failed)
        mark(start);
    size_t counted = !has_failed ? size : frees_first ? old_size : 0;
    heap_count_as(HEAP_RECORD_MAP, left, has_failed ? old : start,
                  counts ? whole_pages(counted) : 0);
    return start;
}

void heap_redirect_mmap(void)
{
    const struct heap_redirect redirects[] = {
        HEAP_REDIRECT(munmap, next.munmap),
        HEAP_REDIRECT(mremap, next.mremap),
        HEAP_REDIRECT(mmap, next.mmap),
        HEAP_REDIRECT(mmap64, next.mmap),
    };
    heap_redirect_exported(redirects, sizeof(redirects) / sizeof(*redirects));
}
