// The parts of ITT's ABI that the collector uses. Each program or library has its own copy of ITT's
// "static part", which makes domains, strings and counters itself until it has loaded a collector.
#pragma once

#include "itt_nvtx/ranges.h"

struct itt_domain {
    int is_on;
    const char *name;
};

struct itt_string {
    const char *text;
};

struct itt_id {
    uint64_t words[3];
};

// A function that the collector offers. A table of them ends with a NULL name.
struct itt_hook {
    const char *name;
    void *function;
};

extern const struct itt_hook itt_counter_hooks[];

static inline struct stackline_event *itt_event(const struct itt_domain *domain,
                                                const struct itt_string *name)
{
    return range_event(domain && domain->name ? domain->name : "itt", name ? name->text : NULL, 0);
}
