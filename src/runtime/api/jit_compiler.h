// A runtime that is not walked, and whose generated code is named from a perf map.
#pragma once

#include "base/types.h"

struct jit_compiler {
    bool (*is_library)(const char *path);
    const char *perf_map_advice;
};
