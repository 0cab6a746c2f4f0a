// Finds the texts that name a frame, and notes all memory that it reads on the way. Naming takes
// the same way later, through copies of that memory.
#pragma once

#include "runtime/ruby/walk/objects.h"

enum {
    RUBY_SYMBOLS_PER_CHUNK = 512,
    // A class's name is set when it is assigned to a constant, and seldom has much before it.
    RUBY_SEARCHED_VARIABLES = 16,
};

// Each has size 0 if it was not found.
struct ruby_parts {
    struct code_span label, path, owner;
    struct code_span lines, ranks;
    u64 is_singleton; // The method is one of `owner` itself, not of its instances.
};

// What a search keeps in the room of its spans.
struct ruby_search {
    struct ruby_parts parts;
    union struct_copy body, object;
    struct {
        u64 hash, key, value;
    } variables[RUBY_SEARCHED_VARIABLES];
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

walk_inline u64 ruby_note_item(struct walk_port *port, struct code_spans *spans, u64 array,
                               u64 index)
{
    if (ruby_note_object(port, spans, array) != RUBY_ARRAY)
        return 0;
    return ruby_note_word(port, spans,
                          ruby_array_item(array, &ruby_search_of(spans)->object, index));
}

walk_inline void ruby_note_text(struct walk_port *port, struct code_spans *spans, u64 string,
                                struct code_span *out)
{
    if (ruby_note_object(port, spans, string) != RUBY_STRING)
        return;
    *out = ruby_string_text(string, &ruby_search_of(spans)->object);
    code_spans_add(spans, out->address, out->size);
}

// Reads a class's first instance variables into the search, and leaves the class in its `object`.
// The keys of those that it lacks are 0.
walk_inline void ruby_note_variables(struct walk_port *port, const struct ruby_layout *layout,
                                     struct code_spans *spans, u64 class)
{
    struct ruby_search *search = ruby_search_of(spans);
    for (u32 i = 0; i < RUBY_SEARCHED_VARIABLES; i++)
        search->variables[i].key = 0;
    if (!ruby_type_is_class(ruby_note_object(port, spans, class)))
        return;
    u64 extension = field_u64(&search->object, layout->class_extension);
    u64 table = ruby_note_word(port, spans, extension + layout->extension_variables);
    u8 table_size = layout->table_entries + 8;
    if (!table || !port_read(port, table, &search->body, table_size))
        return;
    code_spans_add(spans, table, table_size);
    u64 count = field_u64(&search->body, layout->table_count);
    u64 entries = field_u64(&search->body, layout->table_entries);
    u64 size = (count < RUBY_SEARCHED_VARIABLES ? count : RUBY_SEARCHED_VARIABLES) *
               sizeof(search->variables[0]);
    code_spans_add(spans, entries, size);
    port_read(port, entries, search->variables, (u32)size & 511);
}

// Without a branch for the verifier to follow. Keys are below 2^63, and no two are the same.
walk_inline u64 ruby_variable(const struct ruby_search *search, u64 key)
{
    u64 value = 0;
    for (u32 i = 0; i < RUBY_SEARCHED_VARIABLES; i++)
        value |=
            search->variables[i].value & (u64)((s64)((search->variables[i].key ^ key) - 1) >> 63);
    return value;
}

// A class has its name in a hidden instance variable. The key of that is made at start-up, and is
// the first that Object has. An anonymous class has no such variable.
walk_inline void ruby_note_owner(struct walk_port *port, const struct ruby_layout *layout,
                                 struct code_spans *spans, u64 roots, u64 owner)
{
    struct ruby_search *search = ruby_search_of(spans);
    ruby_note_variables(port, layout, spans,
                        ruby_note_item(port, spans, roots, layout->root_class));
    u64 name_key = search->variables[0].key;
    if (!name_key)
        return;
    ruby_note_variables(port, layout, spans, owner);
    search->parts.is_singleton = search->object.words[0] & RUBY_SINGLETON;
    if (search->parts.is_singleton)
        ruby_note_variables(port, layout, spans, ruby_variable(search, layout->attached_id));
    ruby_note_text(port, spans, ruby_variable(search, name_key), &search->parts.owner);
}

// No symbol leads to the table of IDs in a stripped file, but the collector's roots do. It is an
// array of arrays, with a string and a symbol for each ID.
walk_inline void ruby_note_id(struct walk_port *port, const struct ruby_layout *layout,
                              struct code_spans *spans, u64 roots, u64 id)
{
    u64 serial = id > layout->last_operator_id ? id >> 4 : id;
    u64 table = ruby_note_item(port, spans, roots, layout->root_symbols);
    u64 chunk = ruby_note_item(port, spans, table, serial / RUBY_SYMBOLS_PER_CHUNK);
    u64 string = ruby_note_item(port, spans, chunk, serial % RUBY_SYMBOLS_PER_CHUNK * 2);
    ruby_note_text(port, spans, string, &ruby_search_of(spans)->parts.label);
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

    ruby_note_text(port, spans, field_u64(body, layout->body_label), &parts->label);
    u64 path = field_u64(body, layout->body_path);
    code_spans_add(spans, path, RUBY_OBJECT_SIZE);
    ruby_note_text(port, spans, ruby_path_string(port, path, &search->object), &parts->path);
}

// What it finds is in ruby_search_of(spans)->parts.
walk_inline void ruby_code_spans(struct walk_port *port, const struct ruby_config *config,
                                 const struct managed_frame *frame, struct code_spans *spans)
{
    const struct ruby_layout *layout = &config->layout;
    ruby_search_of(spans)->parts = (struct ruby_parts){ 0 };
    u64 vm = ruby_note_word(port, spans, config->vm_pointer);
    u64 roots = ruby_note_item(port, spans, ruby_note_word(port, spans, vm + layout->vm_roots), 0);
    if (frame->flags & RUBY_FRAME_C_METHOD)
        ruby_note_id(port, layout, spans, roots, ruby_address_of(frame->id));
    else
        ruby_note_iseq(port, layout, spans, ruby_address_of(frame->id));
    if (ruby_address_of(frame->cookie))
        ruby_note_owner(port, layout, spans, roots, ruby_address_of(frame->cookie));
}
