// The versions of Perl whose structs are known. All releases of a version have one ABI.
#pragma once

#include "base/types.h"
#include "runtime/perl/walk/types.h"

struct perl_row {
    u32 version; // The 36 of 5.36.
    bool is_threaded;
    struct perl_layout layout;
};

// In order.
extern const struct perl_row perl_rows[];
extern const size_t perl_row_count;
