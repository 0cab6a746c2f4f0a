// The part of a command line that says what ran and is safe to show to others: the program, and the
// script, module, class or source file that an interpreter or a compiler was given.
//
// A process can overwrite its command line, and a recording does not always say which spaces lie
// inside an argument. So a word is kept only where the program's grammar is known and
// leaves no doubt about it.
#pragma once

#include <regex.h>

#include "recording/tables.h"

struct command_shortener {
    struct map patterns; // The address of a pattern's text -> regex_t *, compiled at first use.
    vector(regex_t *) compiled;
    struct map script_paths; // Hashes of each way to spell the source files that were sampled.
};

void command_shortener_init(struct command_shortener *shortener, const struct tables *tables);
void command_shortener_free(struct command_shortener *shortener);

struct command {
    const char *text;
    u64 argument_breaks; // As in a process_row.
    const char *program; // The path of what ran, or "" if the first word is to be believed.
};

// Replaces the contents of `out`.
void command_shorten(struct command_shortener *shortener, struct command command,
                     struct buffer *out);
