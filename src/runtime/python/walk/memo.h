// Remembers code objects from one sample to the next, so that a frame costs no read of the heap.
//
// An address can only come to mean other code if one code object is freed and another is made. From
// 3.12 the interpreter counts one or the other, and the time for which that count stands is an
// epoch. Earlier versions count neither.
#pragma once

#include "runtime/python/walk/state.h"
#include "walk/memo.h"

// 0 for none. Only for a process with one interpreter, since each has a count of its own.
walk_inline u64 python_epoch(struct python_walk *walk, struct walk_port *port,
                             const struct python_config *process)
{
    const struct python_layout *layout = &process->layout;
    walk->word = 0;
    if (process->code_count_address) {
        port_read(port, process->code_count_address, &walk->word, 4);
    } else if (layout->interpreter_code_count && walk->reader.trusts_versions) {
        port_read(port, walk->interpreter + layout->interpreter_code_count, &walk->word, 8);
    }
    // 3.13 does not publish where the count is. Around it are only pointers.
    return walk->word >> 32 ? 0 : walk->word;
}

// Leaves `address` and `copies` alone. A free-threaded build, which needs the latter, has no epoch.
walk_inline bool python_memo_find(const struct python_walk *walk, struct walk_port *port,
                                  u64 address, struct python_code *code)
{
    const struct memo_entry *entry = memo_find(port, address, walk->epoch);
    if (!entry)
        return false;
    code->fingerprint = entry->words[0];
    code->size = (u32)entry->words[1];
    code->first_traceable = (u32)entry->words[2];
    return true;
}

walk_inline void python_memo_keep(const struct python_walk *walk, struct walk_port *port,
                                  const struct python_code *code)
{
    struct memo_entry *entry = code->size ? memo_add(port, code->address, walk->epoch) : NULL;
    if (!entry)
        return;
    entry->words[0] = code->fingerprint;
    entry->words[1] = code->size;
    entry->words[2] = code->first_traceable;
}
