#include "export/otlp/dictionary.h"

#include "export/encode/protobuf.h"

enum { VALUE_TEXT = 1, VALUE_NUMBER = 3 };
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE = 2 };
enum { MAPPING_FILE = 4, MAPPING_ATTRIBUTES = 5 };
enum { LOCATION_MAPPING = 1, LOCATION_LINE = 3, LOCATION_ATTRIBUTES = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_NAME = 1, FUNCTION_FILE = 3, FUNCTION_START_LINE = 4 };
enum { STACK_LOCATIONS = 1 };

void otlp_add_value(struct buffer *out, u32 field, struct otlp_value value)
{
    size_t message = protobuf_begin(out, field);
    if (value.text)
        protobuf_text(out, VALUE_TEXT, value.text);
    else
        protobuf_uint(out, VALUE_NUMBER, value.number);
    protobuf_end(out, message);
}

void otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct profile *profile)
{
    *dictionary = (struct otlp_dictionary){ 0 };
    stack_table_build(&dictionary->table, profile, DETAIL_FULL);
    vector_resize(&dictionary->frame_locations, dictionary->table.frames.count);
}

void otlp_dictionary_free(struct otlp_dictionary *dictionary)
{
    stack_table_free(&dictionary->table);
    for (size_t i = 0; i < OTLP_TABLE_COUNT; i++) {
        interner_free(&dictionary->entries[i]);
        buffer_free(&dictionary->drafts[i]);
    }
    vector_free(&dictionary->frame_locations);
}

static u32 add_draft(struct otlp_dictionary *dictionary, enum otlp_table table)
{
    struct buffer *draft = &dictionary->drafts[table];
    u32 index = interner_add(&dictionary->entries[table], draft->items, draft->count);
    draft->count = 0;
    return index;
}

static void add_unless_zero(struct buffer *out, u32 field, u32 value)
{
    if (value)
        protobuf_uint(out, field, value);
}

static void add_list_of_one(struct buffer *out, u32 field, u32 index)
{
    size_t list = protobuf_begin(out, field);
    buffer_add_varint(out, index);
    protobuf_end(out, list);
}

u32 otlp_dictionary_string(struct otlp_dictionary *dictionary, const char *text)
{
    return interner_add_text(&dictionary->entries[OTLP_STRINGS], text);
}

u32 otlp_dictionary_attribute(struct otlp_dictionary *dictionary, const char *key,
                              struct otlp_value value)
{
    struct buffer *out = &dictionary->drafts[OTLP_ATTRIBUTES];
    protobuf_uint(out, ATTRIBUTE_KEY, otlp_dictionary_string(dictionary, key));
    otlp_add_value(out, ATTRIBUTE_VALUE, value);
    return add_draft(dictionary, OTLP_ATTRIBUTES);
}

u32 otlp_dictionary_link(struct otlp_dictionary *dictionary, const struct trace_link *link)
{
    enum { LINK_TRACE = 1, LINK_SPAN = 2 };
    struct buffer *out = &dictionary->drafts[OTLP_LINKS];
    protobuf_bytes(out, LINK_TRACE, (struct bytes){ link->trace_id, sizeof(link->trace_id) });
    protobuf_bytes(out, LINK_SPAN, (struct bytes){ link->span_id, sizeof(link->span_id) });
    return add_draft(dictionary, OTLP_LINKS);
}

static u32 recorded_string(struct otlp_dictionary *dictionary, string_id id)
{
    return otlp_dictionary_string(dictionary, tables_text(dictionary->table.profile->tables, id));
}

static u32 mapping_of(struct otlp_dictionary *dictionary, module_id module)
{
    const struct tables *tables = dictionary->table.profile->tables;
    struct module_row row = tables->modules.items[module];
    struct buffer *out = &dictionary->drafts[OTLP_MAPPINGS];
    add_unless_zero(out, MAPPING_FILE, recorded_string(dictionary, row.path));
    if (row.build_id) {
        struct otlp_value id = { .text = tables_text(tables, row.build_id) };
        add_list_of_one(
            out, MAPPING_ATTRIBUTES,
            otlp_dictionary_attribute(dictionary, "process.executable.build_id.gnu", id));
    }
    return add_draft(dictionary, OTLP_MAPPINGS);
}

// The frame's type says that a function is the kernel's, so its name has no "_[k]".
static u32 function_of(struct otlp_dictionary *dictionary, u32 frame)
{
    const struct stack_table *table = &dictionary->table;
    struct buffer *out = &dictionary->drafts[OTLP_FUNCTIONS];
    protobuf_uint(out, FUNCTION_NAME,
                  otlp_dictionary_string(dictionary, stack_table_name(table, frame)));
    add_unless_zero(out, FUNCTION_FILE,
                    recorded_string(dictionary, table->frames.items[frame].file));
    add_unless_zero(out, FUNCTION_START_LINE, stack_table_function(table, frame).first_line);
    return add_draft(dictionary, OTLP_FUNCTIONS);
}

static const char *frame_type(const struct tables *tables, struct function_row function)
{
    if (function.kind == FUNCTION_MANAGED)
        return language_of(tables, function).frame_type;
    return function.kind == FUNCTION_KERNEL ? "kernel" : "native";
}

// A location is a frame and those that it is inlined into.
static u32 location_of(struct otlp_dictionary *dictionary, u32 id)
{
    u32 *known = &dictionary->frame_locations.items[id];
    if (*known)
        return *known;

    const struct table_frame *frames = dictionary->table.frames.items;
    struct function_row function = stack_table_function(&dictionary->table, id);
    struct buffer *out = &dictionary->drafts[OTLP_LOCATIONS];
    add_unless_zero(out, LOCATION_MAPPING, mapping_of(dictionary, function.module));
    for (u32 frame = id; frame; frame = frames[frame].host) {
        size_t line = protobuf_begin(out, LOCATION_LINE);
        protobuf_uint(out, LINE_FUNCTION, function_of(dictionary, frame));
        add_unless_zero(out, LINE_NUMBER, frames[frame].line);
        protobuf_end(out, line);
    }
    struct otlp_value type = { .text = frame_type(dictionary->table.profile->tables, function) };
    add_list_of_one(out, LOCATION_ATTRIBUTES,
                    otlp_dictionary_attribute(dictionary, "profile.frame.type", type));
    return *known = add_draft(dictionary, OTLP_LOCATIONS);
}

u32 otlp_dictionary_stack(struct otlp_dictionary *dictionary, stack_id stack)
{
    const struct stack_table *table = &dictionary->table;
    struct buffer *out = &dictionary->drafts[OTLP_STACKS];
    size_t list = protobuf_begin(out, STACK_LOCATIONS);
    u32 host = 0;
    for (u32 id = table->by_stack_id.items[stack]; id; id = table->stacks.items[id].parent) {
        u32 frame = table->stacks.items[id].frame;
        if (!host)
            buffer_add_varint(out, location_of(dictionary, frame));
        host = table->frames.items[frame].host;
    }
    protobuf_end(out, list);
    return add_draft(dictionary, OTLP_STACKS);
}

void otlp_dictionary_write(const struct otlp_dictionary *dictionary, u32 field, struct output *out)
{
    size_t message = protobuf_begin(&out->buffer, field);
    for (u32 table = 0; table < OTLP_TABLE_COUNT; table++) {
        const struct interner *entries = &dictionary->entries[table];
        for (u32 index = 0; index < interner_count(entries); index++)
            protobuf_bytes(&out->buffer, table + 1, interner_bytes(entries, index));
    }
    protobuf_end(&out->buffer, message);
}
