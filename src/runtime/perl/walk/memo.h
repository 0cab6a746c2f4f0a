// Remembers a frame's hash and line from one sample to the next.
//
// The compiler counts up at each block that it begins or ends. No new statement runs before its
// block has ended, so while that count stands the address of one means the same.
#pragma once

#include "runtime/perl/walk/state.h"
#include "walk/memo.h"

// Each interpreter counts for itself.
walk_inline u64 perl_epoch(struct perl_walk *walk, struct walk_port *port,
                           const struct perl_config *config)
{
    u64 address = perl_variable_address(walk, port, config, PERL_COP_SEQMAX);
    u64 *word = &walk->reader.word;
    return port_read_word(port, address & ~7ULL, word)
               ? hash_word(walk->instance, (u32)(*word >> 8 * (address & 4)))
               : 0;
}

// A sub can be given another name, and a closure's address can go to another of the same code.
// `body` is 0 for a closure.
walk_inline bool perl_has_same_name(struct perl_reader *reader, struct walk_port *port,
                                    const struct perl_layout *layout, u64 sub, u64 body, u64 glob)
{
    if (body)
        return perl_read_word(reader, port, body + layout->sub_glob) == glob;
    return perl_sub_read(reader, port, layout, sub) && reader->sub.glob == glob &&
           reader->sub.flags & PERL_SUB_ANONYMOUS;
}

// As perl_code_hash(), but it leaves only the line in the reader.
walk_inline u32 perl_frame_hash(struct perl_walk *walk, struct walk_port *port,
                                const struct perl_layout *layout, u32 kind, u64 sub, u64 cop)
{
    struct perl_reader *reader = &walk->reader;
    u64 key = hash_word(hash_word(kind, sub), cop);
    const struct memo_entry *known = memo_find(port, key, walk->epoch);
    if (known &&
        (!sub || perl_has_same_name(reader, port, layout, sub, known->words[1], known->words[2]))) {
        reader->line = known->words[0] >> 32;
        return (u32)known->words[0];
    }

    u32 hash = (u32)perl_code_hash(reader, port, layout, kind, sub, cop);
    // A sub that was given a name has a glob of its own, whose address may go to the next name.
    bool is_closure = sub && reader->sub.flags & PERL_SUB_CLONED;
    bool is_renamed = sub && reader->sub.flags & (PERL_SUB_CLONED | PERL_SUB_OWNS_GLOB) &&
                      !(reader->sub.flags & PERL_SUB_ANONYMOUS);
    bool lasts = hash && reader->has_serial && !is_renamed;
    struct memo_entry *entry = lasts ? memo_add(port, key, walk->epoch) : NULL;
    if (entry) {
        entry->words[0] = hash | reader->line << 32;
        entry->words[1] = is_closure ? 0 : reader->sub.body;
        entry->words[2] = reader->sub.glob;
    }
    return hash;
}
