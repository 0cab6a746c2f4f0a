// Leads from a line of the C that Cython generated back to the .pyx source, by the comments that
// Cython leaves in the C.
#pragma once

#include "runtime/api/runtime.h"

// A look-up fails unless the C file is at hand, where it was compiled or beside the module, and
// still has that function where the frame says. The symbol's file is beside the C file if it is
// there, and otherwise as Cython names it, like pkg/fast.pyx.
extern const struct source_map_ops cython_source_maps;
