// What the walk of a goroutine's labels is given. Shared with the kernel.
#pragma once

#include "walk/managed.h"

struct go_config {
    u64 tls_slot_address; // If not 0, the word there takes the place of `tls_offset`.
    s64 tls_offset;       // From the thread pointer to the pointer to the current `g`.
    u32 g_m, m_curg, g_labels;
    u32 labels_are_a_map; // Up to 1.23. Later they are a slice.
};
_Static_assert(sizeof(struct go_config) == 32, "shared with the kernel");

enum { GO_CONFIG_ADDRESSES = 1 };
