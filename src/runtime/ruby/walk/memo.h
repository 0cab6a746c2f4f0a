// Remembers a frame's code from one sample to the next, so that a frame costs no read of the heap.
//
// An iseq and a method entry that have been on a stack were alive, and only the collector frees or
// moves them. So their addresses mean the same until it next starts or finishes marking: an epoch.
// For old objects only major collections count, which are rare.
#pragma once

#include "runtime/ruby/walk/state.h"
#include "walk/memo.h"

// The counts come first. Another thread may start a collection meanwhile, and the flags then show
// it.
walk_inline void ruby_heap_read(struct ruby_walk *walk, struct walk_port *port,
                                const struct ruby_heap_layout *layout)
{
    walk->epochs = (struct ruby_epochs){ 0 };
    walk->is_collecting = false;
    u64 heap = layout->vm_heap ? ruby_read_word(walk, port, walk->vm + layout->vm_heap) : 0;
    if (!heap)
        return;
    u8 count_at = (u8)(layout->count - layout->minor_count);
    bool has_counts =
        count_at && port_read(port, heap + layout->minor_count, &walk->copy, (u8)(count_at + 8));
    u64 flags = ruby_read_word(walk, port, heap + layout->flags);
    walk->is_collecting = flags >> RUBY_HEAP_COLLECTING_BIT & 1;
    if (!has_counts)
        return;

    // Nothing is remembered during a collection, so a minor one can use what was before it.
    u64 is_marking = !walk->is_collecting && (flags & RUBY_HEAP_MODE) == RUBY_HEAP_MARKING;
    u64 minor = walk->copy.words[0], major = walk->copy.words[1];
    u64 count = field_u64(&walk->copy, count_at);
    walk->epochs.young = count << 3 | is_marking << 2 | 1;
    // No code shows where these two are, so their sum must.
    walk->epochs.old =
        minor + major == count ? major << 3 | is_marking << 2 | 2 : walk->epochs.young;
}

walk_inline u64 ruby_memo_key(const struct ruby_walk *walk)
{
    return hash_word(hash_word(0, walk->iseq), walk->method);
}

// A C method's entry has its ID in place of a length.
walk_inline void ruby_memo_keep(struct ruby_walk *walk, struct walk_port *port)
{
    const struct ruby_code *code = &walk->code;
    u64 extra = walk->iseq ? code->length : code->id;
    u64 epoch = walk->is_old ? walk->epochs.old : walk->epochs.young;
    struct memo_entry *entry =
        walk->is_collecting || extra >> 32 ? NULL : memo_add(port, ruby_memo_key(walk), epoch);
    if (!entry)
        return;
    entry->words[0] = code->hash | extra << 32;
    entry->words[1] = code->owner;
    entry->words[2] = code->start;
}

walk_inline bool ruby_memo_holds(const struct ruby_walk *walk, const struct memo_entry *entry,
                                 u64 key)
{
    u64 epoch = entry->check ^ key;
    return epoch == walk->epochs.old || epoch == walk->epochs.young;
}

// Fills `walk->code`.
walk_inline bool ruby_memo_find(struct ruby_walk *walk, struct walk_port *port)
{
    u64 key = ruby_memo_key(walk);
    const struct memo_set *set = port_memo(port, &key);
    if (!set)
        return false;
    const struct memo_entry *entry = &set->newer;
    if (!ruby_memo_holds(walk, entry, key)) {
        entry = &set->older;
        if (!ruby_memo_holds(walk, entry, key))
            return false;
    }
    u32 extra = (u32)(entry->words[0] >> 32);
    walk->code = (struct ruby_code){ (u32)entry->words[0], extra, entry->words[1], entry->words[2],
                                     walk->iseq ? walk->iseq : extra };
    return true;
}
