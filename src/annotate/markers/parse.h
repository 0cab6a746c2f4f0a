// The text of a marker file: lines of "START END NAME", with both times in nanoseconds. It forgives
// a byte order mark, any line ending, blank lines, and spaces or tabs around the fields.
#pragma once

#include "base/types.h"

enum { MARKER_LINE_MAX_SIZE = 1 << 16 };

struct marker_line {
    u64 number;          // From 1.
    const char *problem; // NULL for a good line; else the rest is not set.
    u64 start_ns, end_ns;
    struct bytes name; // Part of the text. Never empty, and without NUL.
};

// How far a file has been read. All zeros is its start.
struct marker_parser {
    u64 lines;
    bool after_return; // A line feed that comes next ends no further line.
    bool in_long_line; // Which has been reported.
};

// Takes the next line that is not blank off the front of *text. False if no whole line is left:
// give what remains again once there is more. With `is_all`, there will be no more, and a last line
// needs no ending; if it is cut too short to be read, it is left out.
//
// A NUL stands for room that the program has made and not yet filled.
bool marker_parser_next(struct marker_parser *parser, struct bytes *text, bool is_all,
                        struct marker_line *out);

// Whether the path is that of "marker-PID.txt" or "marker-PID-TID.txt", unlinked or not. *tid is 0
// for the first.
bool marker_path_parse(const char *path, u32 *pid, u32 *tid);
