// The part of a Firefox profile that its threads share: libraries, functions, frames and stacks.
#pragma once

#include "export/common/categories.h"
#include "export/common/stack_table.h"
#include "export/encode/json.h"

// Writes the members "libs" and "shared". Stack i of `table` becomes stack i - 1, and a frame's
// category is its function's in `categories`. The strings of `first` keep their ids.
void firefox_put_tables(struct json *json, const struct stack_table *table,
                        const struct categories *categories, const struct interner *first);
