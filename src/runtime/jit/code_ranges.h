// The pieces of code that a JIT has announced, by address and by time. Memory is reused, so one
// address can have had many.
#pragma once

#include "base/interner.h"
#include "runtime/jit/jit.h"

struct jit_line {
    u32 offset; // In its code. The line holds from there to the next one's.
    u32 file;
    u32 line;
};

struct jit_code {
    u64 start;
    u64 after_ns; // It was announced between these two times, which a jitdump makes equal.
    u64 by_ns;
    u32 size;
    u32 name;       // 0 says that the memory was vacated.
    u32 first_line; // In the table's `lines`.
    u32 line_count;
    u32 previous; // The table's own.
};

struct jit_table {
    struct interner texts;
    vector(struct jit_code) codes;
    vector(struct jit_line) lines;
    struct map buckets;
    size_t text_bytes;
    u32 levels;
    bool overflowed; // A reader gave up on a file for its size.
};

#define JIT_CODE_MAX_SIZE (1U << 30)
enum { JIT_TEXT_MAX_SIZE = 4096 };

void jit_table_init(struct jit_table *table);
void jit_table_free(struct jit_table *table);

// Whether it has used up its share of memory. Readers stop then.
bool jit_table_full(const struct jit_table *table);

// The id of a name or a path, which is cut if it is very long.
u32 jit_table_text(struct jit_table *table, struct bytes text);

// The size is between 1 and JIT_CODE_MAX_SIZE.
void jit_table_add(struct jit_table *table, struct jit_code code);

enum jit_answer {
    JIT_UNKNOWN,   // Nothing was ever announced there.
    JIT_NAMED,     // *out is set.
    JIT_LATER,     // *out is the first code there, though it was announced after that time.
    JIT_AMBIGUOUS, // The memory changed hands at about that time.
};

enum jit_answer jit_table_find(const struct jit_table *table, u64 address, u64 time_ns,
                               struct jit_symbol *out);

// The same among the codes from *index on. With *out it sets *index to that code's.
enum jit_answer jit_table_find_from(const struct jit_table *table, u64 address, u64 time_ns,
                                    u32 *index, struct jit_symbol *out);
