// The program and its libraries, as the loader has mapped them. dlsym would not do: it allocates,
// resets dlerror, and before glibc 2.34 is in a library that the program may lack.
#pragma once

#include <link.h>

#include "heap/library.h"

#pragma GCC visibility push(hidden)

struct heap_object {
    const char *path;
    uint64_t bias, start, end;
    const ElfW(Dyn) * dynamic;
    const ElfW(Phdr) * segments; // NULL from heap_object_at.
    size_t segment_count;
};

// The address of a function that the object exports, or NULL.
void *heap_object_find(const struct heap_object *object, const char *name);

// Takes no lock, but needs glibc 2.35.
bool heap_object_at(uint64_t address, struct heap_object *out);

// The rest takes the loader's lock, and so is only for the start.

bool heap_object_holding(uint64_t address, struct heap_object *out);

// The first definition of a function: in any object, or in those after this library. One that is
// late counts as if it came first, but hid nothing. `out` may be NULL.
void *heap_find_first(const char *name, struct heap_object *out);
void *heap_find_next(const char *name, struct heap_object *out);

struct heap_redirect {
    const char *name;
    void *hook;
    void *next; // NULL if it is not to be redirected.
};

// A hook that is exported, for a table of `struct heap_redirect`.
#define HEAP_REDIRECT(name, next) ((struct heap_redirect){ #name, HOOK_ADDRESS(name), (next) })

// Has the loader give the hook for `next`, wherever that is looked up from now on: also by a handle
// of its own library, as ctypes does, or under RTLD_DEEPBIND. A library that is late also
// redirects the calls that are bound already.
void heap_redirect_exported(const struct heap_redirect *redirects, size_t count);

// Sends all calls of `next` by that name to the hook, from the objects that are there and from
// those to come. To export the hook would make programs believe that its library is there.
void heap_redirect_all(const struct heap_redirect *redirects, size_t count);

#pragma GCC visibility pop
