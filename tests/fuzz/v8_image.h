// An image of a process with V8: a struct v8_image_header, and then its memory_image.h.
#pragma once

#include "runtime/v8/internal.h"

// The file's constants have a say in all of its offsets.
struct v8_image_header {
    struct v8_config config;
    u16 type_scope_info, type_bytes, type_trusted_bytes, first_nonstring_type;
    u8 scope_starts_with_positions, has_breakable_positions;
    u8 bytecode_count, opcode_count;
    u8 bytecode_sizes[V8_OPERAND_SCALES][256];
    u8 opcode_operands[64];
    struct registers registers;
};

// Reads all that a sample would: the steps from the thread's frames, also as if each had been
// interrupted, and their names and lines. Returns how many frames it named.
size_t v8_image_explore(const struct v8_image_header *header, struct memory *memory);
