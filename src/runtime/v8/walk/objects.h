// Reads the objects of V8's heap that say what a frame runs. Both the steps and the symbolizer do
// so, and must come to the same cookies.
//
// An object is named by its tagged pointer. The thread may be in the middle of a collection: an
// object that has been moved then has its new address in place of its map, and is otherwise intact.
#pragma once

#include "runtime/v8/walk/types.h"
#include "walk/port.h"

walk_inline bool v8_is_object(u64 word)
{
    return (word & (~0ULL << USER_ADDRESS_BITS | 7)) == 1;
}

walk_inline s32 v8_smi(u64 word)
{
    return (s32)(word >> 32);
}

// 0 for what cannot be read. `room` is there because the kernel's stack is small.
walk_inline u64 v8_field(struct walk_port *port, u64 *room, u64 object, u32 offset)
{
    return port_read(port, object - 1 + offset, room, sizeof(*room)) ? *room : 0;
}

// Where the object is now.
walk_inline u64 v8_forwarded(struct walk_port *port, u64 *room, u64 object)
{
    u64 map = v8_field(port, room, object, 0);
    return map & 1 ? object : map + 1;
}

enum { V8_NO_TYPE = 0xffff };

walk_inline u32 v8_type(struct walk_port *port, u64 *room, u64 object)
{
    u64 map = v8_field(port, room, object, 0);
    if (!(map & 1))
        map = v8_field(port, room, map + 1, 0);
    return v8_is_object(object) && port_read(port, map - 1 + V8_MAP_TYPE, room, sizeof(*room))
               ? (u16)*room
               : V8_NO_TYPE;
}

struct v8_identity {
    u64 shared;
    u64 script; // 0 for a builtin, an API function or an export of WebAssembly.
    u64 script_id;
    u64 cookie; // The same wherever the collector moves the function. Never 0.
    u64 room;
};

// False if it is no SharedFunctionInfo.
walk_shared bool v8_identify_function(struct walk_port *port, const struct v8_layout *layout,
                                      u64 shared, struct v8_identity *out)
{
    if (!port || !layout || !out)
        return false;
    u64 *room = &out->room;
    out->shared = shared;
    if (v8_type(port, room, shared) != layout->type_shared)
        return false;
    out->script = v8_field(port, room, shared, layout->shared_script);
    if (v8_type(port, room, out->script) != layout->type_script) {
        out->script = v8_field(port, room, out->script, V8_DEBUG_INFO_SCRIPT);
        if (v8_type(port, room, out->script) != layout->type_script)
            out->script = 0;
    }
    if (v8_smi(v8_field(port, room, out->script, V8_SCRIPT_KIND)) == V8_SCRIPT_OF_WASM)
        out->script = 0;
    out->script_id = v8_field(port, room, out->script, V8_SCRIPT_ID);
    out->cookie = out->script_id | (u32)v8_field(port, room, shared, layout->shared_literal_id);
    // Each worker counts its own scripts.
    u64 source = v8_field(port, room, out->script, V8_SCRIPT_SOURCE);
    u64 length = (u32)v8_field(port, room, source, V8_STRING_LENGTH);
    out->cookie = hash_word(hash_word(0, out->cookie), length) | 1;
    return true;
}

// The Code of the machine code that starts there.
walk_inline u64 v8_code_at(struct walk_port *port, u64 *room, const struct v8_layout *layout,
                           u64 start)
{
    u64 stream = start - layout->stream_header + 1;
    return layout->type_stream == layout->type_code ? stream
                                                    : v8_field(port, room, stream, V8_STREAM_CODE);
}

// For optimised code, with its outermost function. The cookie is that of this compilation.
walk_inline bool v8_identify_code(struct walk_port *port, const struct v8_layout *layout, u64 code,
                                  struct v8_identity *out)
{
    u64 *room = &out->room;
    u64 at_id = v8_field(port, room, code, layout->code_data) + 8ULL * layout->deopt_id;
    u64 id = v8_field(port, room, at_id, V8_ARRAY_DATA);
    u64 shared = v8_field(port, room, at_id, V8_ARRAY_DATA + 8);
    if (layout->has_shared_wrapper)
        shared = v8_field(port, room, shared, V8_WRAPPER_SHARED);
    if (!v8_identify_function(port, layout, shared, out))
        return false;
    out->cookie = hash_word(out->cookie, id | (u32)v8_field(port, room, code, layout->code_size));
    out->cookie |= 1;
    return true;
}

// What stands in a function's place for its bytecode, which is something else once that is flushed.
walk_shared u64 v8_bytecode_of(struct walk_port *port, u64 *room, const struct v8_layout *layout,
                               u64 shared)
{
    if (!port || !room || !layout)
        return 0;
    u64 data = v8_field(port, room, shared, V8_SHARED_DATA);
    u32 type = v8_type(port, room, data);
    if (type == layout->type_code) {
        data = v8_field(port, room, data, layout->code_data);
        type = v8_type(port, room, data);
    }
    return type == layout->type_interpreter_data
               ? v8_field(port, room, data, V8_INTERPRETER_DATA_BYTECODE)
               : data;
}
