// The releases of Ruby whose structs are known. Patch releases move fields too.
#pragma once

#include "base/types.h"
#include "runtime/ruby/walk/types.h"

struct ruby_row {
    u8 first_patch, last_patch;
    struct ruby_layout layout; // Without the sizes that follow from its offsets.
};

extern const struct ruby_row ruby_rows[]; // In order.
extern const size_t ruby_row_count;

struct ruby_layout ruby_layout_of(const struct ruby_row *row);
