// All mappings of a process, in order of address.
#pragma once

#include "base/buffer.h"
#include "target/proc/mapping_event.h"

struct mapping_list {
    vector(struct mapping_event) all; // Without their time and ids.
    vector(bool) is_code;
    struct buffer text; // Holds the paths.
};

// Empty if the process is gone.
struct mapping_list mapping_list_read(u32 id);
void mapping_list_free(struct mapping_list *list);

// A mapping of another file, whose text may have been where that one is. NULL if there is none.
const struct mapping_event *mapping_list_host(const struct mapping_list *list, size_t index);
