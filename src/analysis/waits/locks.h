// The locks that threads contended for: who waited where, and who held them meanwhile.
#pragma once

#include "analysis/waits/waits.h"

// The waits for one lock at one place.
struct lock_waiter {
    u32 lock;
    struct wait_place place;
    const char *where; // The place's label.
    u64 weight;
    u32 thread_count;
};

struct lock_row {
    process_id process;
    u64 address; // 0 where the runtime parks each waiter on a futex of its own.
    u64 samples, weight;
    thread_id holder; // The one whose releases ended the most waiting; 0 if none is known.
    u64 holder_weight;
    frame_id holder_frame; // In the function that held it longest; 0 if that is not known.
    const struct lock_waiter *waiters; // At least one, heaviest first.
    u32 waiter_count;
};

struct locks {
    vector(struct lock_row) rows; // Heaviest first.
    u64 weight;
    vector(struct lock_waiter) waiters;
    struct interner labels;
};

// The `address` of the lock that a contended wait is for.
u64 lock_address(const struct sample *sample, enum futex_use use);

// Holders count even where the selection leaves them out.
void locks_build(struct locks *locks, const struct profile *profile);
void locks_free(struct locks *locks);
