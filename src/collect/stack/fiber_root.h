// A fiber's first function was never called, and no unwind data says so. In place of a return
// address, its library has put there the address of code that ends the fiber, or zero, or nothing.
// A walk goes astray at that word, just as at a corrupt one, so the code must tell the two apart.
#pragma once

#include "collect/stack/unwind.h"

// For a walk that has failed. If it had reached a fiber's first function, this drops the frames
// beyond that, and makes the stack complete.
void fiber_root_find(struct native_stack *stack, struct rule_cache *rules,
                     const struct address_space *space, const struct raw_sample *sample);
