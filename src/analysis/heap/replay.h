// Plays a recording's allocations and frees in order of time, and so knows which sampled blocks
// each process holds. Memory follows the blocks that are held, and those that exits have left.
//
//     scoped(heap_replay_free) struct heap_replay replay;
//     heap_replay_init(&replay, recording, scope, observer);
//     heap_replay_advance(&replay);
#pragma once

#include "recording/recording.h"

// All zeros is the whole recording.
struct heap_scope {
    u32 pid;
    bool has_from; // Only blocks that were allocated from `from_ns` on count.
    u64 from_ns;
    u64 to_ns; // Where the replay stops, exclusive; 0 for the end.
};

struct heap_block {
    // Its weight is in bytes, and its time is that of the allocation. Where that was before the
    // recording, the time is 0 and `block_age_ns` says how long before.
    struct sample sample;
    u64 mark;    // For the observer.
    bool counts; // False if it is from before the scope. The observer is not told of those.
};

// Each hook may be NULL. A block that shrinks ends and begins again, as does one that the next of
// an agent's files takes over.
struct heap_observer {
    void *context;
    void (*on_begin)(void *context, struct heap_block *block, u64 time_ns);
    void (*on_end)(void *context, struct heap_block *block, u64 time_ns);
};

struct process_heap {
    struct map blocks;      // Id -> struct heap_block.
    struct map early_frees; // Ids whose allocation has not come, or was lost.
    u32 file;               // The latest that has the process.
    bool is_shutting_down;  // What it held when that began is in `left_at_exit`.
};

typedef vector(struct sample) sample_vector;

struct heap_replay {
    const struct recording *recording;
    struct heap_scope scope;
    struct heap_observer observer;

    vector(struct process_heap) heaps; // By process id.
    sample_vector left_at_exit;
    u32 command_pid; // Of the scope's first process.
    bool command_has_exited;
    bool is_damaged; // Rows may be missing.
};

void heap_replay_init(struct heap_replay *replay, const struct recording *recording,
                      struct heap_scope scope, struct heap_observer observer);
void heap_replay_free(struct heap_replay *replay);

// Plays all that the recording has; of one that is being tailed, the latest advance.
void heap_replay_advance(struct heap_replay *replay);

// Appends the blocks that a process holds and that count, in no order.
void heap_replay_list(const struct heap_replay *replay, process_id process, sample_vector *out);

bool heap_scope_has_process(const struct heap_scope *scope, const struct recording *recording,
                            process_id process);
