// A name as text for people has it: without the long arguments of templates and generics.
#pragma once

#include "base/buffer.h"

// Appends the name, and if that is long, with "<...>" for its long lists of arguments.
void name_add_short(struct buffer *out, const char *name);
