// The function table that every Go program carries (.gopclntab), stripped or not: names, source
// lines, inlined calls and stack depths. Go 1.18 and later.
#pragma once

#include "base/cursor.h"
#include "binary/elf/elf_file.h"

struct go_table;

enum go_function_flag {
    GO_TOP_FRAME = 1, // Nothing calls it.
    GO_WRITES_SP = 2, // It sets the stack pointer in a way that its stack depths do not tell.
};

// Strings point into the file.
struct go_function {
    u64 start;
    u64 end; // Where the next function starts, so with any padding.
    const char *name;
    u8 flags; // enum go_function_flag
    struct bytes record;
};

struct go_frame {
    const char *name;
    const char *file; // "" if unknown.
    u32 line;         // 0 if unknown.
    u32 first_line;   // Of the function; 0 before Go 1.20.
};

// NULL if the file has no readable table. The file must outlive the table.
struct go_table *go_table_new(struct elf_file *file);
void go_table_free(struct go_table *table);

// Whether the file is a Go program at all, whatever the state of its table.
bool go_table_expected(struct elf_file *file);

// The first function that overlaps [start, end).
bool go_table_find(struct go_table *table, u64 start, u64 end, struct go_function *out);

// The first function of that name that starts at `from` or later. It may search the whole table.
bool go_table_find_named(struct go_table *table, const char *name, u64 from,
                         struct go_function *out);

// The frames at `elf_addr`, innermost first: the inlined calls, then the function itself, which is
// there even if `capacity` is too small for the others. Returns their number: 0 outside Go code.
size_t go_table_frames(struct go_table *table, u64 elf_addr, struct go_frame *out, size_t capacity);

// Whether anything read so far was corrupt.
bool go_table_corrupt(const struct go_table *table);

// A value that changes along a function: after go_steps_next(), `value` holds in [start, end).
struct go_steps {
    u64 start;
    u64 end;
    s32 value;
    struct cursor in;
    bool begun;
};

// How far the function has moved the stack pointer.
struct go_steps go_table_stack_depths(const struct go_table *table,
                                      const struct go_function *function);
bool go_steps_next(struct go_steps *steps);
