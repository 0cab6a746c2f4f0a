// The syntax of the agent's config file: one "name = value" on each line, and comments from '#' or
// ';'.
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct config_entry {
    char *name; // In lower case, with '-' for '_'.
    char *value;
    u32 line;
};

typedef vector(struct config_entry) config_entries;

// Appends to `out`, also before a failure. An error begins with "<file_name>:<line>: ", and quotes
// no value, which might hold a password.
must_use struct error *config_parse(struct bytes text, const char *file_name, config_entries *out);
void config_entries_free(config_entries *entries);
