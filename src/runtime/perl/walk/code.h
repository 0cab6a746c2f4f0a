// Reading subs and statements, and the hash that tells them from later ones at their addresses.
//
// Each statement has a serial number, so code that is compiled later never has the same hash. But
// a closure shares its statements with others, and any sub may be given another name.
#pragma once

#include "runtime/perl/walk/types.h"
#include "walk/port.h"
#include "walk/struct_copy.h"

enum { PERL_PAGE_BYTES = 4096 };

// Each value starts with this. Freeing it changes its type.
struct perl_head {
    u64 body;
    u32 references, flags;
    u64 items;
};

// Each shared name starts with this, and goes on with its text.
struct perl_key {
    u32 hash, size;
};

struct perl_sub {
    u64 address; // 0 if there is none.
    u64 body, stash, start, root, glob;
    u64 flags;
};

struct perl_reader {
    struct perl_sub sub;
    // Most closures have the same. Forget both whenever the target may have run.
    u64 glob, glob_hash;
    u64 file, line, has_serial; // Of the last statement.
    u64 word;
    union struct_copy room;
};

walk_inline void perl_reader_forget(struct perl_reader *reader)
{
    reader->sub.address = reader->glob = reader->glob_hash = 0;
}

// 0 if it cannot be read.
walk_inline u64 perl_read_word(struct perl_reader *reader, struct walk_port *port, u64 address)
{
    return port_read(port, address, &reader->word, 8) ? reader->word : 0;
}

// Into `reader->sub`. False if there is no sub or format at that address.
walk_inline bool perl_sub_read(struct perl_reader *reader, struct walk_port *port,
                               const struct perl_layout *layout, u64 address)
{
    if (!address || address & 7)
        return false;
    if (reader->sub.address == address)
        return true;
    const struct perl_head *head =
        port_view(port, PORT_HEAP_STRINGS, address, &reader->room, sizeof(*head));
    if (!head || (u8)(head->flags - PERL_TYPE_SUB) > PERL_TYPE_FORMAT - PERL_TYPE_SUB)
        return false;
    u64 body = head->body;
    const union struct_copy *copy =
        port_view(port, PORT_HEAP_CODE, body & ~7ULL, &reader->room, layout->sub_size);
    if (!copy)
        return false;
    reader->sub = (struct perl_sub){ .address = address,
                                     .body = body,
                                     .stash = field_u64(copy, layout->sub_stash),
                                     .start = field_u64(copy, layout->sub_start),
                                     .root = field_u64(copy, layout->sub_root),
                                     .glob = field_u64(copy, layout->sub_glob),
                                     .flags = field_u32(copy, layout->sub_flags) };
    return true;
}

// Of `reader->sub`.
walk_inline u64 perl_sub_hash(struct perl_reader *reader, struct walk_port *port,
                              const struct perl_layout *layout)
{
    const struct perl_sub *sub = &reader->sub;
    if (!(sub->flags & (PERL_SUB_CLONED | PERL_SUB_ANONYMOUS | PERL_SUB_OWNS_GLOB)) ||
        sub->flags & PERL_SUB_HAS_KEY)
        return sub->glob;
    if (reader->glob != sub->glob) {
        u64 body = perl_read_word(reader, port, sub->glob);
        const u64 *name_and_stash = reader->room.words;
        reader->glob = sub->glob;
        reader->glob_hash =
            port_read(port, body + layout->glob_name, &reader->room, 16)
                ? hash_word(name_and_stash[1], perl_read_word(reader, port, name_and_stash[0]))
                : 0;
    }
    return reader->glob_hash;
}

// Of the start of `reader->file`, in a threaded build.
walk_shared int perl_file_hash(struct perl_reader *reader, struct walk_port *port)
{
    enum { WORDS = 16 };
    const u64 ones = 0x0101010101010101;

    if (!reader || !port)
        return 0;
    for (u32 i = 0; i < WORDS; i++)
        reader->room.words[i] = 0;
    u64 size = PERL_PAGE_BYTES - reader->file % PERL_PAGE_BYTES;
    port_read(port, reader->file, &reader->room, size < 8 * WORDS ? (u8)size : 8 * WORDS);
    u64 hash = 0, nuls = 0;
    for (u32 i = 0; i < WORDS && !nuls; i++) {
        u64 word = reader->room.words[i];
        nuls = (word - ones) & ~word & ones << 7;
        hash = hash_word(hash, word & (nuls ^ (nuls - 1)));
    }
    return (int)hash;
}

// Of a frame. It leaves the statement's file and line in the reader. 0 if the code is not there.
//
// Code that is being compiled has no statement yet. PL_compiling stands in, and has no serial
// number; so `sub` is then the one that is being made, whose own comes before its flags. Its
// file changes at each `#line`, and the new name often gets the address of the old.
walk_inline u64 perl_code_hash(struct perl_reader *reader, struct walk_port *port,
                               const struct perl_layout *layout, u32 kind, u64 sub, u64 cop)
{
    u64 hash = kind;
    if (sub && !perl_sub_read(reader, port, layout, sub))
        return 0;
    if (sub && kind == PERL_FRAME_SUB)
        hash = perl_sub_hash(reader, port, layout);
    else if (sub)
        hash |= perl_read_word(reader, port, reader->sub.body + layout->sub_flags - 4) << 32;
    reader->file = reader->line = reader->has_serial = 0;
    if (!cop)
        return hash_word(hash, 0) | 1;
    if (cop & 7 || !port_read(port, cop, &reader->room, layout->cop_size))
        return 0;
    reader->file = field_u64(&reader->room, layout->cop_file);
    reader->line = field_u32(&reader->room, layout->cop_line);
    hash = hash_word(hash_word(0, hash), reader->file);
    reader->has_serial = field_u32(&reader->room, layout->op_type) & PERL_OP_TYPE_MASK;
    if (reader->has_serial)
        return hash_word(hash, field_u32(&reader->room, layout->cop_serial)) | 1;
    bool is_threaded = layout->variables[PERL_CURCOP];
    return hash_word(hash, is_threaded ? (u32)perl_file_hash(reader, port) : 0) | 1;
}

// All ops of a sub or a file lie in slabs that have one head. 0 if it cannot be read.
walk_inline u64 perl_op_owner(struct perl_reader *reader, struct walk_port *port,
                              const struct perl_layout *layout, u64 op)
{
    u64 slot = op - 8, words_before = (u16)(perl_read_word(reader, port, slot) >> 16);
    return op ? perl_read_word(reader, port, slot - 8 * words_before + (u64)layout->slab_head) : 0;
}
