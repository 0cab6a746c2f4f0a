// Where in its machine code a native function's own weight was sampled. As with its lines, that
// includes what was inlined into it.
#pragma once

#include "analysis/source/line_weights.h"

struct address_weight {
    module_id module;
    u64 elf_addr; // 0 for the samples that have none, such as those of a hidden callee.
    u64 samples, weight;
    bool is_inlined; // The function is, into another one, whose code this is.
};

// By module, then by address.
typedef vector(struct address_weight) address_weights;

// `out` has one for each of the first `count` functions.
void address_weights_find(const struct profile *profile, const struct sampled_function *functions,
                          size_t count, address_weights *out);
