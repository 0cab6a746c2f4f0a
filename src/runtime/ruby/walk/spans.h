// Finds the texts that name a frame, and notes all memory that it reads on the way. Naming takes
// the same way later, through copies of that memory.
#pragma once

#include "runtime/ruby/walk/objects.h"

enum { RUBY_SYMBOLS_PER_CHUNK = 512 };

// Each has size 0 if it was not found.
struct ruby_parts {
    struct code_span label, path, owner;
    struct code_span lines, ranks;
};

// What a search keeps in the room of its spans.
struct ruby_search {
    struct ruby_parts parts;
    union struct_copy body, object;
    u64 word;
};
_Static_assert(sizeof(struct ruby_search) <= sizeof((struct code_spans){ 0 }.room), "");

walk_inline struct ruby_search *ruby_search_of(struct code_spans *spans)
{
    return (struct ruby_search *)spans->room;
}

// 0 if it cannot be read.
walk_inline u64 ruby_note_word(struct walk_port *port, struct code_spans *spans, u64 address)
{
    struct ruby_search *search = ruby_search_of(spans);
    if (!port_read(port, address, &search->word, 8))
        return 0;
    code_spans_add(spans, address, 8);
    return search->word;
}

// Leaves it in the search's `object`.
walk_inline u32 ruby_note_object(struct walk_port *port, struct code_spans *spans, u64 address)
{
    u32 type = ruby_object_read(port, address, &ruby_search_of(spans)->object);
    if (type)
        code_spans_add(spans, address, RUBY_OBJECT_SIZE);
    return type;
}

walk_inline u64 ruby_note_item(struct walk_port *port, const struct ruby_layout *layout,
                               struct code_spans *spans, u64 array, u64 index)
{
    if (ruby_note_object(port, spans, array) != RUBY_ARRAY)
        return 0;
    return ruby_note_word(port, spans,
                          ruby_array_item(layout, array, &ruby_search_of(spans)->object, index));
}

walk_inline void ruby_note_text(struct walk_port *port, const struct ruby_layout *layout,
                                struct code_spans *spans, u64 string, struct code_span *out)
{
    if (ruby_note_object(port, spans, string) != RUBY_STRING)
        return;
    *out = ruby_string_text(layout, string, &ruby_search_of(spans)->object);
    code_spans_add(spans, out->address, out->size);
}

// The table of IDs is an array of arrays, with a string and a symbol for each ID.
walk_inline void ruby_note_id(struct walk_port *port, const struct ruby_config *config,
                              struct code_spans *spans, u64 id)
{
    const struct ruby_layout *layout = &config->layout;
    u64 serial = id > layout->last_operator_id ? id >> 4 : id;
    u64 table = ruby_note_word(port, spans, config->ids_pointer);
    u64 chunk = ruby_note_item(port, layout, spans, table, serial / RUBY_SYMBOLS_PER_CHUNK);
    u64 string = ruby_note_item(port, layout, spans, chunk, serial % RUBY_SYMBOLS_PER_CHUNK * 2);
    ruby_note_text(port, layout, spans, string, &ruby_search_of(spans)->parts.label);
}

walk_inline void ruby_note_iseq(struct walk_port *port, const struct ruby_layout *layout,
                                struct code_spans *spans, u64 iseq)
{
    struct ruby_search *search = ruby_search_of(spans);
    struct ruby_parts *parts = &search->parts;
    const union struct_copy *body = &search->body;
    if (ruby_note_object(port, spans, iseq) != RUBY_ISEQ)
        return;
    u64 address = field_u64(&search->object, layout->iseq_body);
    if (!port_read(port, address, &search->body, layout->body_size))
        return;
    code_spans_add(spans, address, layout->body_size);

    parts->lines.address = field_u64(body, layout->body_lines);
    parts->lines.size = (u64)field_u32(body, layout->body_line_count) * layout->line_size;
    code_spans_add(spans, parts->lines.address, parts->lines.size);
    parts->ranks.address = field_u64(body, layout->body_ranks);
    parts->ranks.size = ruby_ranks_size(field_u32(body, layout->body_length));
    code_spans_add(spans, parts->ranks.address, parts->ranks.size);

    u64 label = field_u64(body, layout->body_label);
    u64 lender = ruby_lender_of_label(layout, body);
    if (lender) {
        u64 other_body = ruby_note_word(port, spans, lender + layout->iseq_body);
        label = ruby_note_word(port, spans, other_body + layout->body_label);
    }
    ruby_note_text(port, layout, spans, label, &parts->label);
    u64 path = field_u64(body, layout->body_path);
    code_spans_add(spans, path, RUBY_OBJECT_SIZE);
    ruby_note_text(port, layout, spans, ruby_path_string(port, path, &search->object),
                   &parts->path);
}

// What it finds is in ruby_search_of(spans)->parts.
walk_inline void ruby_code_spans(struct walk_port *port, const struct ruby_config *config,
                                 const struct managed_frame *frame, struct code_spans *spans)
{
    const struct ruby_layout *layout = &config->layout;
    ruby_search_of(spans)->parts = (struct ruby_parts){ 0 };
    if (frame->flags & RUBY_FRAME_C_METHOD)
        ruby_note_id(port, config, spans, ruby_address_of(frame->id));
    else
        ruby_note_iseq(port, layout, spans, ruby_address_of(frame->id));
    ruby_note_text(port, layout, spans, ruby_owner_name_of(frame),
                   &ruby_search_of(spans)->parts.owner);
}
