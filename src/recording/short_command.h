// The part of a command line that says what ran and is safe to show to others: the program, and the
// script, module, class or source file that an interpreter or a compiler was given.
//
// A recording has a command line as one text, in which a space may also lie inside an argument, and
// a process can overwrite its own. So a word is kept only where the program's grammar is known and
// leaves no doubt about it.
#pragma once

#include <regex.h>

#include "recording/tables.h"

struct command_shortener {
    struct map patterns; // The address of a pattern's text -> regex_t *, compiled at first use.
    vector(regex_t *) compiled;
    struct map script_paths; // Hashes of each way to spell the Python files that were sampled.
};

void command_shortener_init(struct command_shortener *shortener, const struct tables *tables);
void command_shortener_free(struct command_shortener *shortener);

// Replaces the contents of `out`. `program` is the path of what ran, or "" if the command's first
// word is to be believed.
void command_shorten(struct command_shortener *shortener, const char *command, const char *program,
                     struct buffer *out);
