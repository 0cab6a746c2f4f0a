// Gets libstackline-heap.so into a command. From there on, the library passes itself on.
#pragma once

#include <limits.h>

#include "base/error.h"
#include "heap/layout.h"

#define HEAP_DEFAULT_INTERVAL_BYTES (UINT64_C(512) << 10)
#define HEAP_INTERVAL_LIMIT_BYTES (UINT64_C(1) << 40)

struct heap_injection {
    struct heap_settings settings;
    char library_path[PATH_MAX];
};

// An interval of 0 is the default, under which samples are thinned where they cost too much.
must_use struct error *heap_injection_prepare(u64 interval_bytes, struct heap_injection *out);

// As the library takes them. The caller frees the result.
char *heap_settings_text(const struct heap_settings *settings);

// Changes the environment of our child, which has its final user and is about to run `program`.
// False if that user cannot read the library.
bool heap_injection_apply(const struct heap_injection *injection, const char *program);
