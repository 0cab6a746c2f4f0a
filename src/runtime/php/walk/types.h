// What the walk of PHP's frames is given, and what the frames that it yields hold. Shared with the
// kernel.
#pragma once

#include "walk/managed.h"

// The offsets that differ between versions. A `_size` says how far the walk reads a struct.
// php_offsets.py has the member behind each.
struct php_layout {
    u16 globals_bailout, request_time;
    u16 generator_frame, generator_values, generator_parent, generator_placeholder;
    u8 globals_size, globals_frame; // Counted from `globals_bailout`.
    u8 function_size, function_ops, function_op_count, function_file, function_first_line;
    u8 function_handler;
};

// Those that all have in common, as php_offsets.py checks.
enum {
    PHP_FRAME_OP = 0,
    PHP_FRAME_GENERATOR = 16,
    PHP_FRAME_FUNCTION = 24,
    PHP_FRAME_THIS = 32,
    PHP_FRAME_INFO = 40,
    PHP_FRAME_CALLER = 48,
    PHP_FUNCTION_FLAGS = 4,
    PHP_FUNCTION_NAME = 8,
    PHP_FUNCTION_CLASS = 16,
    PHP_CLASS_NAME = 8,
    PHP_OP_SIZE = 32,
    PHP_OP_LINE = 24,
    PHP_STRING_TEXT = 24,
    PHP_TYPE_STRING = 6,
    PHP_INTERNAL_FUNCTION = 1,
    PHP_USER_FUNCTION = 2,
    PHP_EVAL_CODE = 4,
    PHP_FUNCTION_IMMUTABLE = 1 << 7,
    PHP_FUNCTION_TRAMPOLINE = 1 << 18,
    PHP_FUNCTION_NEVER_CACHE = 1 << 19,
    PHP_CALL_TOP = 1 << 17, // When the frame returns, so does execute_ex().
    PHP_CALL_CLOSURE = 1 << 22,
    PHP_CALL_GENERATOR = 1 << 24,
};

struct php_config {
    // As walk/variable.h has them: executor_globals, or in a thread-safe build the variable that
    // holds their offset in each thread's record.
    u64 globals;
    u64 request_globals; // The same for sapi_globals, or 0.
    struct php_layout layout;
    u8 is_thread_safe, is_musl;
    u8 reserved[2];
};
_Static_assert(sizeof(struct php_config) == 40, "shared with the kernel");

// A frame's `id` is its function, its `cookie` a hash of all that names it, and its `position` its
// line.
enum php_frame_flag {
    // Opcache's memory is shared, so a worker lacks each page until it has used it. Then `cookie`
    // is php_function_shape(), or 0 if the function is on such a page itself, and `position` is the
    // low half of the op's address. Reading it later brings the pages in.
    PHP_FRAME_UNREAD = 1,
};
