// What is kept of the code that Maglev or TurboFan has made: its positions, and what it inlines.
#pragma once

#include "runtime/v8/functions.h"

// Appends the frame's functions to `symbols` of `v8`, the innermost first. False if that very code
// is not to be had.
bool v8_name_optimized(struct v8 *v8, struct v8_heap *heap, const struct managed_frame *frame);
void v8_optimized_free(void *code);
