#include "runtime/api/plumbing.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

bool plumbing_matches(const char *const *patterns, size_t count, const char *symbol)
{
    if (!symbol)
        return true;
    char bare[96];
    snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(symbol, ". "), symbol);
    for (size_t i = 0; i < count; i++)
        if (!fnmatch(patterns[i], bare, 0))
            return true;
    return false;
}
