// The two variables that bring the library into a program: LD_PRELOAD and HEAP_VARIABLE.
//
// They are inherited like any others. Where a program gives its child an environment without them,
// they are put in front of it, and the child's library takes them off again. The recorder uses this
// too.
#pragma once

#include <stddef.h>

#include "heap/program.h"

#pragma GCC visibility push(hidden)

// NULL if there are none.
const char *heap_environment_settings(char *const *environment);

// The rest of the same array.
char **heap_environment_without_additions(char **environment, const char *library_path);

// Takes the library out of LD_PRELOAD, in place.
void heap_environment_erase(char **environment, const char *library_path);

struct heap_preload {
    const char *library_path;
    const char *settings; // NULL to add the library nowhere.
    enum heap_program program;
};

// The room that the next call needs, or 0 if the environment is to stay as it is.
size_t heap_environment_room(char *const *environment, const struct heap_preload *preload);

// The environment for that program. It lies in `room`, and points into the old one.
char **heap_environment_adjust(char *const *environment, const struct heap_preload *preload,
                               void *room);

#pragma GCC visibility pop
