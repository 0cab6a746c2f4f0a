// Keeps a thread's clock its own while it starts short threads or processes.
//
// At a switch between a thread and its heir, the kernel saves time by swapping their events. An
// heir that ends then takes its creator's clock along, and leaves one that has a whole period to
// go: a thread that starts another every millisecond would never be sampled. The kernel swaps only
// while the two have the same events, so such a thread gets one more, which is not inherited.
#pragma once

#include "base/map.h"

struct spawners {
    struct map by_tid;
    u64 exits;
};

struct spawners spawners_new(void);
void spawners_free(struct spawners *spawners);

void spawners_note_fork(struct spawners *spawners, u32 parent_tid);
void spawners_note_exit(struct spawners *spawners, u32 tid);
