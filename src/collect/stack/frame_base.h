// Lets a walk go on where a rule counts from a register that the walk does not know, as in a
// blocked thread, of which the kernel tells only the stack pointer. The register's value follows
// from the function's own code (binary/unwind/frame_height.h), and must then lead to a return
// address.
#pragma once

#include "collect/stack/raw_sample.h"
#include "collect/stack/rule_cache.h"

// One frame of a walk, which is in the code of a file.
struct frame_query {
    struct rule_cache *rules;
    const struct address_space *space;
    const struct raw_sample *sample;
    const struct mapping *mapping;
    struct unwind_rule rule;
};

// Makes the rule's register known, unless it is so already. False if its value cannot be proven.
bool frame_base_recover(const struct frame_query *query, struct native_walk *walk);
