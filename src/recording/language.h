// All that readers know of particular languages. A language needs no entry in language.c: what is
// said of one without is made from its name.
#pragma once

#include "recording/tables.h"

// That of the managed functions in files whose function rows have no such column.
extern const char LANGUAGE_OF_FIRST_FILES[];

struct language {
    const char *name;         // As in a function's row, and its `kind` in JSON.
    char title[32];           // For people. By default the name with a capital.
    const char *frame_type;   // OpenTelemetry's profile.frame.type. By default the name.
    const char *tasks;        // What its tasks are called in a sentence. By default "tasks".
    const char *task_library; // The top package of the library that runs them; NULL by default.
    // How the folder of its libraries starts, under lib/. By default the name.
    const char *library_folder;
    const char *library_files[6]; // Or how the names of their files do.
};

// The result points to `name`. "" gives "managed", which stands for any language or for several.
struct language language_named(const char *name);

// Of a FUNCTION_MANAGED row.
static inline struct language language_of(const struct tables *tables, struct function_row function)
{
    return language_named(tables_text(tables, function.language));
}

// False for the runtimes that a process may be said to have, but whose frames are all native.
bool language_has_frames(const char *name);

// Whether a managed function is of the standard library or of an installed package.
bool language_is_library(const struct tables *tables, struct function_row function);

// Whether it finds and loads modules for an import statement.
bool language_is_importer(const struct tables *tables, struct function_row function);

// Whether it is of the library that runs tasks.
bool language_is_task_library(const struct tables *tables, struct function_row function);

// The size of a native module's base name without the tag that a runtime gives its extensions.
size_t language_size_without_tag(const char *name);

// A function's `kind` in JSON: its language, or "native", "kernel", "jit", "mark" or "root".
const char *function_kind_text(const struct tables *tables, struct function_row function);
