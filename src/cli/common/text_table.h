// A table of text in aligned columns. Cells may hold a target's names: they are made printable.
//
//     scoped(columns_free) struct columns table = columns_new("rl", columns_of_terminal(fd));
//     columns_add(&table, "%u", count);
//     columns_add(&table, "%s", name); // The last cell ends the row.
//     columns_print(&table, &text);
#pragma once

#include "base/buffer.h"

enum { COLUMNS_MAX_COUNT = 12 };

struct columns {
    const char *alignments; // An 'l' or an 'r' for each column.
    size_t line_width;      // Longer lines lose the middle of their last cell. 0 for no limit.
    struct buffer cells;    // Each ends in NUL.
    size_t cell_count;
    size_t widths[COLUMNS_MAX_COUNT];
};

// The terminal's width, or 0 if `fd` is no terminal.
size_t columns_of_terminal(int fd);

struct columns columns_new(const char *alignments, size_t line_width);
void columns_free(struct columns *table);

printf_like(2) void columns_add(struct columns *table, const char *format, ...);

// Adds a cell for each part of "one|two|three".
void columns_add_titles(struct columns *table, const char *titles);
void columns_add_empty_row(struct columns *table);

void columns_add_seconds(struct columns *table, u64 duration_ns);
// Empty for a part of 0.
void columns_add_share(struct columns *table, u64 part, u64 whole);
// A pid or tid, and the one in its own namespace where that is not 0.
void columns_add_id(struct columns *table, u32 id, u32 inner_id);

void columns_print(const struct columns *table, struct buffer *out);
