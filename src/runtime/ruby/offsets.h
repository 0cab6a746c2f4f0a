// The builds of Ruby whose structs are known. Patch releases move fields too, so a row is for one.
#pragma once

#include "base/types.h"
#include "runtime/ruby/walk/types.h"

struct ruby_row {
    const char *version;
    const char *processor; // As RUBY_PLATFORM begins.
    struct ruby_layout layout;
};

extern const struct ruby_row ruby_rows[];
extern const size_t ruby_row_count;
