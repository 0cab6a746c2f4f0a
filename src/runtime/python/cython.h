// Leads from a line of the C that Cython generated back to the .pyx source, by the comments that
// Cython leaves in the C.
#pragma once

#include "base/fs/target_root.h"
#include "binary/symbols/symbols.h"

// The generated files of one extension module, each read at its first use.
struct cython;

// The texts live as long as the `struct cython`.
struct cython_place {
    const char *function;   // Qualified, without its module.
    const char *file;       // Beside the C file if it is there; otherwise the same as the next.
    const char *short_file; // As Cython names it, like pkg/fast.pyx.
    u32 line;
    u32 first_line;
    bool is_wrapper; // It only unpacks arguments, and calls another C function with the same place.
};

// Whether a C function's name is of the kind that Cython makes.
bool cython_may_own(const char *c_name);

// Whether it is one of Cython's helpers that only pass a call on.
bool cython_is_plumbing(const char *c_name);

// The module's path and root folder are as for symbols_new(), and must outlive the result.
struct cython *cython_new(const char *module_path, const struct root *root);
void cython_free(struct cython *cython);

// False unless the C file is at hand, where it was compiled or beside the module, and still has
// that function where the frame says.
bool cython_lookup(struct cython *cython, const struct symbol_frame *frame,
                   struct cython_place *out);
