// What V8's steps are told of a process, and what they yield. Shared with the kernel.
#pragma once

#include "runtime/v8/walk/frame_code.h"
#include "walk/jit_step.h"

// Offsets are in bytes from the start of an object, and types are instance types.
struct v8_layout {
    u16 type_shared, type_script, type_bytecode, type_code, type_stream, type_interpreter_data;
    u8 function_shared;
    u8 shared_name, shared_script, shared_literal_id;
    u8 bytecode_header, bytecode_positions;

    // Machine code lies behind a header: an InstructionStream, which points to its Code. Up to V8
    // 11.2 the header is the Code itself.
    u8 stream_header;
    u8 code_data; // The deoptimisation data, or baseline code's bytecode. Its positions come next.
    u8 code_flags, code_size;
    u8 kind_baseline, kind_regexp; // Optimised code has higher kinds than baseline code.

    // Indices into the deoptimisation data.
    u8 deopt_literals, deopt_id;
    u8 has_shared_wrapper; // The function, which follows the id, is behind one more pointer.
    u8 frame_wasm, frame_wasm_to_js;
    u8 reserved[3];
};

struct v8_deoptimizer {
    u16 returns[3]; // Offsets in the builtins, or 0: see deoptimizer.h.
    u16 input;      // Of its copy of the frame, which starts with the frame's size.
    u64 content;    // Of the frame's bytes in that.
};

struct v8_config {
    u64 builtins;
    u64 builtins_size;
    u64 builtins_mark[2];       // Their first bytes, by which a copy is told.
    u32 text_before, text_size; // The file's code, which starts so far before them.
    struct v8_layout layout;
    struct v8_deoptimizer deoptimizer;
};
_Static_assert(sizeof(struct v8_config) == 88, "has no padding");

enum { V8_CONFIG_ADDRESSES = 1 };

// The position of a V8_INTERPRETED frame that may be anywhere in its function.
enum { V8_NO_POSITION = -2 };

// The `flags` of a frame.
enum v8_frame {
    // The id is a SharedFunctionInfo, and the cookie that of v8_identify_function().
    V8_INTERPRETED, // The position is an offset in the bytecode.
    V8_BASELINE,    // It is that of an instruction's byte in the machine code.
    // The id is where the machine code starts, and the cookie that of v8_identify_code().
    V8_OPTIMIZED_CALL, // The position is that of a return address.
    V8_OPTIMIZED_INTERRUPTED,
    // These have only a name.
    V8_REGEXP,
    V8_WASM,
    V8_WRAPPER,
    V8_LOST, // A function that could not be read.
};

// What is the same in all versions.
enum {
    V8_MAP_TYPE = 12,
    V8_ARRAY_LENGTH = 8,
    V8_ARRAY_DATA = 16,
    V8_STRING_LENGTH = 12,
    V8_SHARED_DATA = 8,
    V8_SCRIPT_SOURCE = 8,
    V8_SCRIPT_KIND = 48,
    V8_SCRIPT_ID = 64,
    V8_DEBUG_INFO_SCRIPT = 24,
    V8_STREAM_CODE = 8,
    V8_INTERPRETER_DATA_BYTECODE = 8,
    V8_WRAPPER_SHARED = 8,
    V8_SCRIPT_OF_WASM = 3,
    V8_CODE_KIND_MASK = 15,
    V8_PAGE_BITS = 18,
};

// From the frame pointer. A frame that is no JavaScript function's has its type in place of the
// context.
enum {
    V8_SLOT_CONTEXT = -8,
    V8_SLOT_FUNCTION = -16,
    V8_SLOT_BYTECODE = -32,
    V8_SLOT_BYTECODE_OFFSET = -40,
};
