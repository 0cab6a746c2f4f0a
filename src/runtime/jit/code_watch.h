// A perf map never says that code has gone. So an entry names a later sample only while the bytes
// around the sample's address are those that were there when the entry was known to be true.
#pragma once

#include "runtime/jit/code_ranges.h"
#include "target/memory/memory.h"

struct code_watch {
    struct map windows;
    struct map first_prints; // A remembered code's index -> its place in `prints`.
    vector(u8) prints;       // One for each word.
};

void code_watch_init(struct code_watch *watch);
void code_watch_free(struct code_watch *watch);

// Notes what the table's codes from `first_index` on look like now, within a limit.
void code_watch_remember(struct code_watch *watch, const struct jit_table *table, u32 first_index,
                         struct memory *memory);

struct watched_sample {
    u32 index; // Of its code in the table.
    u64 address, time_ns;
    bool is_logged; // The code's replacement would have been announced, as far as is known.
};

enum code_fate { CODE_HOLDS, CODE_IN_DOUBT, CODE_IS_STALE };

// `memory` is NULL if there is no process to look at.
enum code_fate code_watch_judge(struct code_watch *watch, const struct jit_table *table,
                                struct watched_sample sample, struct memory *memory);
