// A profile's time off the CPU, as a list of what was waited for, where, and who ended the wait.
#pragma once

#include "analysis/waits/wait_kind.h"

// Where a stack waits, as its author would say it: not the kernel's innermost function, which is
// the same for all waits. Either frame may be 0.
struct wait_place {
    frame_id own; // The innermost of the program's own; a managed one where the stack has any.
    frame_id
        call; // The library's below it: the innermost managed one, else the one that it called.
};

// Remembers the place of each stack. All zeros is a new one.
struct wait_places {
    vector(struct wait_place) by_stack;
    u32_vector frames;
};

struct wait_place wait_places_find(struct wait_places *places, const struct profile *profile,
                                   stack_id stack);
void wait_places_free(struct wait_places *places);

// Like "main (app.py:7) in Condition.wait (threading.py:320)" or "work (job.c:12) in read".
void wait_place_label(const struct profile *profile, struct wait_place place, struct buffer *out);

struct waker_total {
    u32 row;
    u32 kind; // enum waker_kind
    thread_id thread;
    u64 weight;
};

struct wait_row {
    enum activity activity;
    enum wait_kind kind;
    bool blocks_loop;
    struct wait_place place;
    const char *where; // The place's label.
    u64 samples, weight;
    const struct waker_total *wakers; // At least one, heaviest first.
    u32 waker_count;
};

struct waits {
    vector(struct wait_row) rows; // Heaviest first, but the idle ones last.
    u64 weight, by_kind[WAIT_IDLE + 1], blocked_loop_weight;
    vector(struct waker_total) wakers;
    struct interner labels;
};

void waits_build(struct waits *waits, const struct profile *profile);
void waits_free(struct waits *waits);

// A thread's name, or words like "timer or device". "" where it is not known.
const char *waker_name(const struct profile *profile, enum waker_kind kind, thread_id thread);
