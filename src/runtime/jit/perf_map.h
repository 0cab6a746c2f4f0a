// Follows a perf map: lines of "START SIZE NAME", with both numbers in hexadecimal.
#pragma once

#include "runtime/jit/code_ranges.h"

// All zeros is a reader at the start of its file.
struct perf_map {
    u64 offset;
    u64 tail_hash; // Of the bytes just before `offset`, to notice a file that was written anew.
    u64 read_ns;
    u64 bad_lines;
    bool in_long_line;
    bool has_cut_line; // The file goes on after its last line end.
};

// Adds the whole lines that are new since the last call. `now_ns` is the time just before the call.
void perf_map_read(struct perf_map *map, int fd, u64 now_ns, struct jit_table *table);

// Passes over the first `size` bytes, which another process wrote.
void perf_map_skip(struct perf_map *map, int fd, u64 size);
