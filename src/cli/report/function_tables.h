// Tables of functions, which reports and the summary share.
#pragma once

#include "analysis/flat_profile.h"
#include "cli/common/text_table.h"

// What a table calls the module of a frame.
struct phrase table_module_name(const struct profile *profile, frame_id frame);

// A table that begins with the columns of table_add_weights, and their titles. One or two columns
// of text follow.
struct columns table_of_weights(const struct profile *profile, u32 text_columns, size_t line_width);

// Adds the self weight and the total, each as a share, in the profile's unit, and with any error.
void table_add_weights(struct columns *table, const struct profile *profile,
                       const struct ranking_row *row);

// Adds a cell with `prefix` and a function's name, whose long template arguments are left out.
void table_add_name(struct columns *table, const char *prefix, const char *name);

// Appends the table of the first `count` rows of a ranking by function or line.
void table_print_functions(const struct profile *profile, const struct ranking *ranking,
                           size_t count, size_t line_width, struct buffer *out);

// Appends the program's own functions, each with the libraries that it calls, and an empty line.
// False, with nothing added, if the innermost frames say the same.
bool table_print_own(const struct profile *profile, size_t line_width, struct buffer *out);

// Appends that, and the top managed and native functions, with an empty line after each table.
// True if it began with the first.
bool table_print_top(const struct profile *profile, size_t line_width, struct buffer *out);
