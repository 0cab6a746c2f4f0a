// Turns a linker's name for a function into its programmer's.
#pragma once

#include "base/buffer.h"

enum { NAME_MAX_SIZE = 4096 };

// Whether it looks like a name from C++ or Rust.
bool is_mangled(const char *symbol);

// Appends the name without its symbol version and the suffixes of a compiler's clones (.cold,
// .isra.0). C++ comes without parameters and Rust without hashes. A name that does not demangle
// stays as it is, and a very long one is cut.
void demangle(const char *symbol, struct buffer *out);
