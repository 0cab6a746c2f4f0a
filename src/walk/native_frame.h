#pragma once

#include "walk/types.h"

struct native_frame {
    // Inside the instruction that the frame is at: a return address has had 1 taken off.
    u64 address;
    u64 sp;
};
_Static_assert(sizeof(struct native_frame) == 16, "shared with the kernel");
