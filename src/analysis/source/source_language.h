// Which files are source code, and how their functions are laid out. A file's name and first line
// decide, and never what a recording says its language is.
#pragma once

#include "base/types.h"

enum source_syntax {
    SYNTAX_OTHER,
    SYNTAX_INDENTED, // Comments start with #, and a function's body is indented.
    SYNTAX_C,
    SYNTAX_RUST,
    SYNTAX_C_LIKE, // Others with C's comments and braces.
};

// Each list is of words with a space after them. All but `endings` may be NULL.
struct source_language {
    const char *endings;
    const char *interpreter; // In the #! line of its scripts.

    // For SYNTAX_INDENTED, the words that a line can start with.
    const char *functions;
    const char *declarations; // Of a function or of anything else.
    const char *modifiers;    // Before any of those.
    const char *scopes;       // Of what holds functions.
    const char *clauses;      // Part of a function, though indented like its heading.
    const char *closers;      // The same, and its last line.
    bool has_decorators, has_triple_quotes;

    enum source_syntax syntax;
};

// NULL for a file that is no source code.
const struct source_language *source_language_of(const char *path, const char *text);

// Whether the `size` bytes at `word` are in one of a language's lists.
bool source_words_have(const char *list, const char *word, size_t size);
