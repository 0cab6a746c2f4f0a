// The standard libraries of C, C++ and Rust.
#pragma once

#include "base/types.h"

// By the base name of an ELF file.
bool standard_library_has_module(const char *name);

// Templates and generics are compiled into the program. `source` is "" where unknown.
bool standard_library_has_function(const char *name, const char *source);
