// What a program's file says about preloading the library into it. The recorder uses this too.
#pragma once

#include <stdbool.h>

#pragma GCC visibility push(hidden)

enum heap_program {
    HEAP_PROGRAM_LOADS,
    // It is static, set-uid or unreadable. It comes to no harm, and may pass the library on.
    HEAP_PROGRAM_IGNORES,
    // It is for another processor, or has a sanitizer. Its loader would complain, or worse.
    HEAP_PROGRAM_OBJECTS,
};

// These are safe after vfork. A script is judged by its interpreter. An empty path stands for the
// descriptor's own file.
enum heap_program heap_program_at(int folder_fd, const char *path);

// As execvp finds it.
enum heap_program heap_program_named(const char *name);

// Whether a library's name, or any in a list, is that of a sanitizer's runtime.
bool heap_names_sanitizer(const char *names);

#pragma GCC visibility pop
