// libstackline-heap.so samples the allocations of a process that it has been preloaded into, or
// that has opened it.
//
// It runs inside malloc, in signal handlers, before constructors and after vfork. So it allocates
// nothing, keeps errno, and takes no lock but the loader's, once, at its start. It is linked to no
// C library, and takes its few functions from whichever the program has.
#pragma once

#include <stddef.h>

#include "heap/layout.h"

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define load(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define store(variable, value) __atomic_store_n(&(variable), (value), __ATOMIC_RELEASE)
#define add(variable, value) __atomic_add_fetch(&(variable), (value), __ATOMIC_ACQ_REL)
#define swap_if(variable, expected, value)                                                 \
    __atomic_compare_exchange_n(&(variable), (expected), (value), false, __ATOMIC_ACQ_REL, \
                                __ATOMIC_ACQUIRE)

// Defines `hook_NAME`, which other files see as NAME in place of the C library's.
// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot have them.
#define HOOK(result, name, parameters)                                                             \
    __attribute__((visibility("default"))) result hook_##name parameters __asm__(#name);           \
    extern __typeof__(hook_##name) own_##name __attribute__((alias(#name), visibility("hidden"))); \
    result hook_##name parameters

// The address of our own hook. `&hook_NAME` would be whatever the loader finds first under NAME.
#define HOOK_ADDRESS(name) own_##name
// NOLINTEND(bugprone-macro-parentheses)

#pragma GCC visibility push(hidden)

struct heap_library {
    bool is_resolved;              // The hooks know what they stand in for.
    bool is_configured;            // The environment has been read.
    bool is_late;                  // It was not preloaded, but opened by the program. See attach.c.
    bool is_sandboxed;             // No system call of our own may be made.
    struct heap_settings settings; // With an interval of 0 if nothing is to be sampled.
    char settings_text[sizeof(struct heap_settings) / sizeof(uint64_t) * 17 + 1];
    const char *path;
    uint64_t code_start, code_end;
};

extern struct heap_library heap_library;

// Other libraries allocate before our constructor has run, so every hook may be the first.
void heap_start(void);

static inline void heap_ensure_started(void)
{
    if (unlikely(!load(heap_library.is_resolved)))
        heap_start();
}

// The parts of the start. The first ones may run several times, and in several threads at once.
void heap_resolve_malloc(void);
void heap_resolve_mmap(void);
void heap_resolve_exec(void);
void heap_resolve_sandbox(void);
void heap_resolve_python(void);
void heap_hook_allocators(void);

// What takes the place of preloading, for a library that is late.
void heap_redirect_mmap(void);
void heap_redirect_sandbox(void);
void heap_hook_python(bool has_pymalloc);

bool heap_parse_settings(const char *text, struct heap_settings *out);

// Once there are settings. The first is false if the kernel cannot clear memory in a child.
bool heap_claim_process(void);
void heap_follow_forks(void);

// Whether that code is an allocator's, whose blocks are counted and so whose mappings are not.
bool heap_is_allocator_code(uint64_t address);

// For an anonymous mapping that the code at `caller` makes. CPython's first is the moment to hook
// its allocator. True if the mapping is that allocator's.
bool heap_python_notice(uint64_t caller, size_t size);
bool heap_python_is_hooked(void);
bool heap_python_is_finalizing(void);

uint64_t heap_now_ns(void);

// Zeros, also in the child of a fork. NULL if there is no room.
void *heap_map_wiped(size_t size);

#pragma GCC visibility pop
