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

struct symbol_traits {
    bool is_rust;
    bool is_clone; // It has a compiler's suffix.
    // Of a static that was renamed to be unique in the program, as "f.lto_priv.1" is. Otherwise 0.
    u32 private_number;
};

// What demangle() left out of `demangled`. Appends a C++ function's parameters and qualifiers, or
// the hash of a Rust name, to `signature`.
struct symbol_traits demangle_traits(const char *symbol, const char *demangled,
                                     struct buffer *signature);
