// For a runtime's `is_plumbing`.
#pragma once

#include "base/types.h"

// Whether the symbol is NULL, or fits one of the shell patterns without a suffix like .cold.
bool plumbing_matches(const char *const *patterns, size_t count, const char *symbol);
