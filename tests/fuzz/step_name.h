// What the images of JITs share.
#pragma once

#include <string.h>

#include "runtime/api/runtime.h"

// Whether the step's frame has a name. Every text of it is read, so that a sanitizer sees a bad
// one.
static inline bool step_is_named(struct runtime *runtime, struct memory *memory,
                                 const struct jit_step *step)
{
    struct managed_symbol symbol = { 0 };
    if (!step->code.id || !runtime->ops->symbolize(runtime, memory, &step->code, &symbol))
        return false;
    size_t size = 0;
    for (const struct managed_symbol *at = &symbol; at; at = at->inlined_into)
        size += strlen(at->name) + strlen(at->file) + strlen(at->short_file);
    return size;
}
