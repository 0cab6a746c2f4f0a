// Tells a thread or task that has nothing to do from one that is held up, by what its stack calls.
#pragma once

#include "analysis/profile.h"

enum wait_kind {
    WAIT_OTHER,
    WAIT_CONTENTION, // For a lock that another holds.
    WAIT_IDLE,       // For work, for events, or for other threads to end.
};

// How the futex of a contended lock is related to the lock.
enum futex_use { FUTEX_IS_WAITERS, FUTEX_IS_LOCK, FUTEX_IN_RWLOCK };

struct wait_traits {
    u8 kind;          // enum wait_kind
    u8 futex;         // enum futex_use
    bool blocks_loop; // It holds up an event loop, and so all of that loop's tasks.
};

// Remembers what it has found. All zeros is a new one.
struct wait_classifier {
    struct map by_stack;
    u32_vector rules; // By function id: 2 more than its rule's index, or 1 for none.
    u32_vector frames;
};

// For a sample off the CPU, with its stack as it was recorded.
struct wait_traits wait_classify(struct wait_classifier *classifier, const struct profile *profile,
                                 const struct sample *sample, stack_id recorded);
void wait_classifier_free(struct wait_classifier *classifier);

// "other", "contention" or "idle".
const char *wait_kind_name(enum wait_kind kind);
