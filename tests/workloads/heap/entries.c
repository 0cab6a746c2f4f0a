// Calls each way to allocate that this process has. Each `by_` function takes three blocks of SIZE
// and frees one, unless it says otherwise, and prints what it has allocated and what it still
// holds. Its argument is a library whose `by_plugin` does likewise.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SIZE = 1 << 20, RW = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

#define WEAK __attribute__((weak))
WEAK void *_Znwm(size_t), *_Znam(size_t), *_ZnwmSt11align_val_t(size_t, size_t);
WEAK void _ZdlPvm(void *, size_t), _ZdaPv(void *), _ZdlPvSt11align_val_t(void *, size_t);
WEAK void *mallocx(size_t, int), *rallocx(void *, size_t, int), sdallocx(void *, size_t, int);
WEAK void *tc_malloc(size_t), *tc_calloc(size_t, size_t), tc_free(void *);
WEAK void *mi_malloc(size_t), *mi_zalloc_aligned(size_t, size_t), mi_free(void *);
WEAK void *mi_realloc(void *, size_t);

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 2;

static void tell(const char *name, double allocated, double live)
{
    printf("%s %.0f %.0f\n", name, allocated * SIZE, live * SIZE);
}

// The library that has the allocator. Its handle leads past any that is preloaded.
static const char *c_library(void)
{
    return getenv("ALLOCATOR") ?: "libc.so.6";
}

static void *(*found)(size_t);

#define ENTRY(name, exists, times, allocate, release)               \
    __attribute__((noipa, constructor)) static void by_##name(void) \
    {                                                               \
        void *block = NULL;                                         \
        for (int i = 0; (exists) && i < 3; i++)                     \
            kept = block = (allocate);                              \
        if (block) {                                                \
            release;                                                \
            tell(__func__, 3 * (times), 2);                         \
        }                                                           \
    }

ENTRY(malloc, 1, 1, malloc(SIZE), free(block))
ENTRY(calloc, 1, 1, calloc(SIZE / 8, 8), free(block))
ENTRY(realloc, 1, 1.5, realloc(kept = malloc(SIZE / 2), SIZE), free(block))
ENTRY(reallocarray, 1, 3, reallocarray(kept = malloc(2 * SIZE), SIZE / 8, 8), free(block))
ENTRY(failed_realloc, 1, 1, (block = malloc(SIZE), realloc(block, too_much) ?: block), free(block))
ENTRY(posix_memalign, 1, 1, posix_memalign(&block, 64, SIZE) ? NULL : block, free(block))
ENTRY(aligned_alloc, 1, 1, aligned_alloc(4096, SIZE), free(block))
ENTRY(memalign, 1, 1, memalign(256, SIZE), free(block))
ENTRY(valloc, 1, 1, valloc(SIZE), free(block))
ENTRY(handle, *(void **)&found = dlsym(dlopen(c_library(), RTLD_NOW), "malloc"), 1, found(SIZE),
      ((void (*)(void *))dlsym(dlopen(c_library(), RTLD_NOW), "free"))(block))
ENTRY(new, _Znwm, 1, _Znwm(SIZE), _ZdlPvm(block, SIZE))
ENTRY(new_array, _Znam, 1, _Znam(SIZE), _ZdaPv(block))
ENTRY(new_aligned, _Znwm, 1, _ZnwmSt11align_val_t(SIZE, 128), _ZdlPvSt11align_val_t(block, 128))
ENTRY(mallocx, mallocx, 1, mallocx(SIZE, 0), sdallocx(block, SIZE, 0))
ENTRY(rallocx, mallocx, 1.5, rallocx(mallocx(SIZE / 2, 0), SIZE, 0), free(block))
ENTRY(tc_malloc, tc_malloc, 1, tc_malloc(SIZE), tc_free(block))
ENTRY(tc_calloc, tc_malloc, 1, tc_calloc(8, SIZE / 8), tc_free(block))
ENTRY(mi_malloc, mi_malloc, 1, mi_malloc(SIZE), mi_free(block))
ENTRY(mi_aligned, mi_malloc, 1, mi_zalloc_aligned(SIZE, 64), mi_free(block))
ENTRY(mi_realloc, mi_malloc, 1.5, mi_realloc(mi_malloc(SIZE / 2), SIZE), mi_free(block))
ENTRY(mmap, 1, 1, mmap(NULL, SIZE, RW, ANONYMOUS, -1, 0), munmap(block, SIZE))
ENTRY(mmap_over, 1, 1, mmap(NULL, SIZE, RW, ANONYMOUS, -1, 0),
      kept = mmap(block, SIZE, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0))
ENTRY(mremap, 1, 1.25,
      mremap(mmap(NULL, SIZE / 4, RW, ANONYMOUS, -1, 0), SIZE / 4, SIZE, MREMAP_MAYMOVE),
      munmap(block, SIZE))

// Both ends and the middle go.
__attribute__((noipa)) static void by_trimmed_mapping(void)
{
    char *start = mmap(NULL, 8 * SIZE, RW, ANONYMOUS, -1, 0);
    munmap(start, SIZE);
    munmap(start + 6 * SIZE, 2 * SIZE);
    munmap(start + 3 * SIZE, SIZE);
    tell(__func__, 8, 4);
}

__attribute__((noipa)) static void by_no_memory(void)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    kept = mremap(mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE, fd, 0), SIZE, 2 * SIZE, MREMAP_MAYMOVE);
    kept = mmap(NULL, SIZE, PROT_NONE, ANONYMOUS, -1, 0);
    kept = mmap(NULL, SIZE, RW, ANONYMOUS | MAP_NORESERVE, -1, 0);
    kept = malloc(too_much);
    kept = calloc(too_much, 8);
    tell(__func__, 0, 0);
}

int main(int count, char **arguments)
{
    by_trimmed_mapping();
    by_no_memory();
    void *plugin = count > 1 ? dlopen(arguments[1], RTLD_LAZY) : NULL;
    if (plugin) {
        ((void (*)(size_t))dlsym(plugin, "by_plugin"))(SIZE);
        tell("by_plugin", 3, 2);
    }
    return count > 1 && !plugin;
}
