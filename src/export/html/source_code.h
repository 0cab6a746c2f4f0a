// Tells a program's code from its comments and strings.
#pragma once

#include "base/types.h"

enum source_syntax {
    SYNTAX_OTHER,
    SYNTAX_PYTHON,
    SYNTAX_C,
    SYNTAX_RUST,
    SYNTAX_C_LIKE, // Go, Java, JavaScript and others with C's comments and braces.
};

enum { SOURCE_CODE_FILLER = '\1' };

// By its first line.
bool source_is_python_script(const char *text);

enum source_syntax source_syntax_of(const char *path, const char *text);

// Overwrites comments and C's directives with spaces, and strings, from their second byte on, with
// the filler. Line ends stay.
void source_code_strip(char *text, enum source_syntax syntax);
