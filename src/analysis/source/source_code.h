// Tells a program's code from its comments and strings.
#pragma once

#include "analysis/source/source_language.h"

enum { SOURCE_CODE_FILLER = '\1' };

// Overwrites comments and C's directives with spaces, and strings, from their second byte on, with
// the filler. Line ends stay.
void source_code_strip(char *text, const struct source_language *language);
