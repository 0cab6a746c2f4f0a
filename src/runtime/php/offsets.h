// The versions of PHP whose structs are known. All releases of a minor version have one ABI, which
// is the same with thread safety and without.
#pragma once

#include "base/types.h"
#include "runtime/php/walk/types.h"

struct php_row {
    u32 major, minor;
    struct php_layout layout;
};

// In order.
extern const struct php_row php_rows[];
extern const size_t php_row_count;
