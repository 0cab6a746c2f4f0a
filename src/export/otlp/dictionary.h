// The tables that the profiles of one OTLP message share. Each holds encoded entries, so that equal
// ones have one index, and entry 0 is the empty one that the protocol demands.
#pragma once

#include "export/common/stack_table.h"
#include "export/encode/output.h"
#include "export/otlp/trace_link.h"

// In the order of ProfilesDictionary's fields.
enum otlp_table {
    OTLP_MAPPINGS,
    OTLP_LOCATIONS,
    OTLP_FUNCTIONS,
    OTLP_LINKS,
    OTLP_STRINGS,
    OTLP_ATTRIBUTES,
    OTLP_STACKS,
    OTLP_TABLE_COUNT,
};

struct otlp_dictionary {
    struct stack_table table;
    struct interner entries[OTLP_TABLE_COUNT];
    struct buffer drafts[OTLP_TABLE_COUNT]; // The entry that is being encoded.
    u32_vector frame_locations;             // 0 where not yet known.
};

// An AnyValue: the text, or the number where that is NULL.
struct otlp_value {
    const char *text;
    u64 number;
};

void otlp_add_value(struct buffer *out, u32 field, struct otlp_value value);

void otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct profile *profile);
void otlp_dictionary_free(struct otlp_dictionary *dictionary);

// Each gives an index, and adds the entry if it is new.
u32 otlp_dictionary_string(struct otlp_dictionary *dictionary, const char *text);
u32 otlp_dictionary_attribute(struct otlp_dictionary *dictionary, const char *key,
                              struct otlp_value value);
u32 otlp_dictionary_link(struct otlp_dictionary *dictionary, const struct trace_link *link);
u32 otlp_dictionary_stack(struct otlp_dictionary *dictionary, stack_id stack);

void otlp_dictionary_write(const struct otlp_dictionary *dictionary, u32 field, struct output *out);
