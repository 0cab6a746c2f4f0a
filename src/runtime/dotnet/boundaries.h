// Where the code of each statement of a method begins: a table from machine code to IL.
#pragma once

#include "base/vector.h"
#include "target/memory/memory.h"

// From an offset up to the next one's.
struct dotnet_span {
    u32 offset;
    u32 value;
};

typedef vector(struct dotnet_span) dotnet_spans;

// These stand for offsets in the IL.
enum { IL_EPILOGUE = -3, IL_PROLOGUE = -2, IL_NONE = -1 };

// The value at that offset, or 0.
u32 dotnet_spans_find(const struct dotnet_span *spans, size_t count, u32 offset);

// Both append to `out`. The first is for the debug data that a code header points to.
bool boundaries_of_compiled(struct memory *memory, u64 address, u32 version, dotnet_spans *out);
// `header` is that of the image at `start`, and `index` that of the method in its table of
// functions.
bool boundaries_of_precompiled(struct memory *memory, u64 start, u64 header, u32 index,
                               dotnet_spans *out);
