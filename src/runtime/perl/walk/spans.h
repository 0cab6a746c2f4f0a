// Finds the texts that name a frame, and notes all memory that it reads on the way. Naming takes
// the same way later, through copies of that memory.
#pragma once

#include "runtime/perl/walk/code.h"

enum { PERL_TEXT_LIMIT = 512 };

// What a search keeps in the room of its spans. Each text has size 0 if it was not found.
struct perl_search {
    struct code_span package, name;
    struct code_span file, file_rest; // It may end at a NUL, so the next page is apart.
    u64 first_line;
    struct perl_reader reader;
};
_Static_assert(sizeof(struct perl_search) <= sizeof((struct code_spans){ 0 }.room), "");

walk_inline struct perl_search *perl_search_of(struct code_spans *spans)
{
    return (struct perl_search *)spans->room;
}

// 0 if it cannot be read.
walk_inline u64 perl_note_word(struct walk_port *port, struct code_spans *spans, u64 address)
{
    code_spans_add(spans, address, 8);
    return perl_read_word(&perl_search_of(spans)->reader, port, address);
}

// Its body, or 0 if it has another type. The head stays in the reader's room.
walk_inline u64 perl_note_value(struct walk_port *port, struct code_spans *spans, u64 address,
                                u8 type)
{
    union struct_copy *room = &perl_search_of(spans)->reader.room;
    const struct perl_head *head = (const struct perl_head *)room;
    if (!port_read(port, address, room, sizeof(*head)))
        return 0;
    code_spans_add(spans, address, sizeof(*head));
    return (u8)head->flags == type ? head->body : 0;
}

walk_inline struct code_span perl_note_key(struct walk_port *port, struct code_spans *spans,
                                           u64 key)
{
    u64 size = perl_read_word(&perl_search_of(spans)->reader, port, key) >> 32;
    size = size < PERL_TEXT_LIMIT ? size : PERL_TEXT_LIMIT;
    code_spans_add(spans, key, sizeof(struct perl_key) + size);
    return (struct code_span){ key + sizeof(struct perl_key), size };
}

walk_inline void perl_note_package(struct walk_port *port, const struct perl_layout *layout,
                                   struct code_spans *spans, u64 stash)
{
    struct perl_search *search = perl_search_of(spans);
    const struct perl_head *head = (const struct perl_head *)&search->reader.room;
    u64 body = perl_note_value(port, spans, stash, PERL_TYPE_HASH);
    if (!body || !(head->flags & PERL_HASH_HAS_AUX))
        return;
    u64 aux = layout->stash_aux
                  ? body + layout->stash_aux
                  : head->items + 8 * (perl_note_word(port, spans, body + layout->stash_max) + 1);
    u64 key = perl_note_word(port, spans, aux + layout->aux_name);
    if ((u32)perl_note_word(port, spans, aux + layout->aux_name_count))
        key = perl_note_word(port, spans, key);
    search->package = perl_note_key(port, spans, key);
}

// Of the sub in the reader.
walk_inline void perl_note_name(struct walk_port *port, const struct perl_layout *layout,
                                struct code_spans *spans)
{
    struct perl_search *search = perl_search_of(spans);
    const struct perl_sub *sub = &search->reader.sub;
    u64 key = sub->glob, stash = sub->stash;
    if (!(sub->flags & PERL_SUB_HAS_KEY)) {
        u64 body = perl_note_value(port, spans, sub->glob, PERL_TYPE_GLOB);
        key = perl_note_word(port, spans, body + layout->glob_name);
        stash = perl_note_word(port, spans, body + layout->glob_stash);
    }
    search->name = perl_note_key(port, spans, key);
    if (!(sub->flags & PERL_SUB_LEXICAL))
        perl_note_package(port, layout, spans, stash);

    // Where a sub begins is not recorded, so its first statement stands for that.
    u64 first = perl_note_word(port, spans, sub->start + layout->op_type);
    u64 type = first & PERL_OP_TYPE_MASK;
    if (type == layout->nextstate_op || type == layout->dbstate_op)
        search->first_line = (u32)perl_note_word(port, spans, sub->start + layout->cop_line);
}

// Without threads it is the name of a glob, after "_<".
walk_inline void perl_note_file(struct walk_port *port, const struct perl_config *config,
                                struct code_spans *spans, u64 file)
{
    struct perl_search *search = perl_search_of(spans);
    if (!config->key) {
        u64 body = perl_note_value(port, spans, file, PERL_TYPE_GLOB);
        struct code_span name = perl_note_key(
            port, spans, perl_note_word(port, spans, body + config->layout.glob_name));
        if (name.size > 2)
            search->file = (struct code_span){ name.address + 2, name.size - 2 };
        return;
    }
    u64 size = PERL_PAGE_BYTES - file % PERL_PAGE_BYTES;
    size = size < PERL_TEXT_LIMIT ? size : PERL_TEXT_LIMIT;
    search->file = (struct code_span){ file, size };
    search->file_rest = (struct code_span){ file + size, PERL_TEXT_LIMIT - size };
    code_spans_add(spans, file, size);
    code_spans_add(spans, file + size, PERL_TEXT_LIMIT - size);
}

walk_inline void perl_code_spans(struct walk_port *port, const struct perl_config *config,
                                 const struct managed_frame *frame, struct code_spans *out)
{
    const struct perl_layout *layout = &config->layout;
    struct perl_search *search = perl_search_of(out);
    search->package.size = search->name.size = search->file.size = search->file_rest.size = 0;
    search->first_line = 0;
    perl_reader_forget(&search->reader);

    u64 sub = perl_address_of(frame->id), cop = perl_address_of(frame->cookie);
    if (perl_sub_read(&search->reader, port, layout, sub)) {
        code_spans_add(out, sub, sizeof(struct perl_head));
        code_spans_add(out, search->reader.sub.body, layout->sub_size);
        if (frame->flags == PERL_FRAME_SUB)
            perl_note_name(port, layout, out);
    }
    u64 file = cop ? perl_read_word(&search->reader, port, cop + layout->cop_file) : 0;
    if (cop)
        code_spans_add(out, cop, layout->cop_size);
    if (file)
        perl_note_file(port, config, out, file);
}
