// Text that a user has copied from a report into an option.
#pragma once

#include "base/types.h"

// Whether `pasted` is `text` as a report prints it: as it is, with escapes, or with "..." in place
// of its middle or of its template arguments.
bool pasted_is(const char *pasted, const char *text);

// The same for `text` and then a remark like " (tid 7)", in which any number stands between
// `before` and `after`. *number gets it.
bool pasted_is_with_number(const char *pasted, const char *text, const char *before,
                           const char *after, u64 *number);
