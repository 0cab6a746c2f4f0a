// A back end inside the process. The recorder is not one of them: it has a path of its own.
//
// Whatever the program does, a back end sees on each thread begins and ends that nest, and an end
// only for a begin that it saw. Calls come on the program's threads with no lock held. errno is
// saved around them, and what they call may itself hold zones, which are ignored.
#pragma once

#include "stackline/event.h"

// Why a block begins or ends.
enum zone_edge {
    ZONE_EDGE_OWN,    // The program said so, or its thread ended.
    ZONE_EDGE_SWITCH, // Its task was entered or left.
};

// Any function but `start` may be NULL. `state` is the back end's own from a begin to its end.
struct zone_backend {
    // Called under the library's lock until it succeeds. Returns NULL, or why it cannot start.
    const char *(*start)(void);
    void (*begin)(struct stackline_event *event, enum zone_edge edge, uint64_t *state);
    void (*end)(struct stackline_event *event, enum zone_edge edge, uint64_t state);
    // For the innermost block. The text is not terminated.
    void (*text)(struct stackline_event *event, uint64_t state, const char *text, size_t size);
    void (*mark)(struct stackline_event *event, const char *text, size_t size);
    void (*counter)(struct stackline_event *event, double value);
    // `id` is unique in the process, and not 0. The end may come on another thread.
    void (*span_begin)(struct stackline_event *event, uint64_t id, uint64_t *state);
    void (*span_end)(struct stackline_event *event, uint64_t id, uint64_t state);
    void (*thread_exit)(void);
    void (*process_exit)(void);
    // In the child of a fork. Returns whether to go on there; NULL means no.
    bool (*forked)(void);
};

extern const struct zone_backend zone_backend_counts;
extern const struct zone_backend zone_backend_tracy; // If built with STACKLINE_WITH_TRACY.
extern const struct zone_backend zone_backend_itt;   // If built with STACKLINE_WITH_ITT.
