// Entries of a port's memo that hold for one epoch: a time in which, by some proof of the
// runtime's, no address can come to mean other code. Epoch 0 stands for none.
#pragma once

#include "walk/port.h"

// NULL if there is none.
walk_inline const struct memo_entry *memo_find(struct walk_port *port, u64 key, u64 epoch)
{
    const struct memo_set *set = epoch ? port_memo(port, &key) : NULL;
    if (!set)
        return NULL;
    if (set->newer.check == (key ^ epoch))
        return &set->newer;
    return set->older.check == (key ^ epoch) ? &set->older : NULL;
}

// An entry whose words the caller is to fill, or NULL.
walk_inline struct memo_entry *memo_add(struct walk_port *port, u64 key, u64 epoch)
{
    struct memo_set *set = epoch ? port_memo(port, &key) : NULL;
    if (!set)
        return NULL;
    set->older = set->newer;
    set->newer.check = key ^ epoch;
    return &set->newer;
}
