// What V8's steps remember, and their working memory.
#pragma once

#include "runtime/v8/walk/frame_code.h"
#include "runtime/v8/walk/objects.h"

enum {
    V8_CODE_SLOTS = JIT_CACHE_SLOTS / 2,
    V8_FUNCTION_SLOTS = JIT_CACHE_SLOTS / 4,
    V8_BUILTIN_SLOTS = JIT_CACHE_SLOTS / 8,
    V8_PAGE_SLOTS = JIT_CACHE_SLOTS / 16,
    V8_SCRIPT_SLOTS = 8,
    V8_SCAN_BYTES = 16 * V8_CODE_ALIGNMENT,
    V8_HEADER_WORDS = 8,
};

// A function as it was when a frame last had it.
struct v8_known_function {
    u64 closure, shared;
    u64 script;
    u64 cookie;
    u32 script_id;
    u32 moment;
};

// A stretch of V8_CODE_ALIGNMENT bytes of machine code in the heap.
struct v8_code_site {
    u64 key;
    u64 header_hash;
    u32 offset;        // Of the stretch in its code.
    u16 kind;          // V8's own.
    u16 prologue_size; // It has no frame up to here.
    u32 moment;        // When the header was last seen to be the same.
    u32 reserved;
    struct v8_known_function function; // `shared` is 0 if that is yet to be found.
};

// A function that the interpreter runs, or a builtin one.
struct v8_function_site {
    u64 key;
    u64 shared_hash;
    u64 bytecode;
    struct v8_known_function function;
};

// A page of executable memory that is no file's, or one of a copy of the builtins.
struct v8_page {
    u64 key;
    u64 copy;       // Where that copy starts, or 0.
    u32 moment;     // When it was last seen to be there.
    u32 skips_left; // No code object was found here. So many searches are not tried.
};

struct v8_script_check {
    u64 script;
    u32 id, moment;
};

struct v8_stepper {
    struct jit_stepper common;

    u32 moment;
    u32 return_place;
    u64 room;
    u64 fp, context, closure; // Of the frame. The last two are 0 if they are not pushed yet.
    u64 scan_end;             // A search for a header goes on below this, unless it is 0.
    u64 scan_reach;
    u64 candidate;
    struct v8_identity identity;
    struct v8_code_around code;
    union {
        u64 words[V8_SCAN_BYTES / 8];
        u8 bytes[V8_SCAN_BYTES];
    } block;

    struct v8_script_check scripts[V8_SCRIPT_SLOTS];
    u64 framed_builtins[V8_BUILTIN_SLOTS]; // Keys of return addresses that have RULE_JIT_FRAME.
    struct v8_page pages[V8_PAGE_SLOTS];
    struct v8_function_site functions[V8_FUNCTION_SLOTS];
    struct v8_code_site sites[V8_CODE_SLOTS];
};

walk_inline u64 v8_key(const struct v8_stepper *stepper, u64 value)
{
    return hash_word(stepper->common.image, value);
}

walk_inline struct v8_page *v8_page_for(struct v8_stepper *stepper, u64 address)
{
    return &stepper->pages[(address >> V8_PAGE_BITS ^ address >> 27) % V8_PAGE_SLOTS];
}

walk_inline u64 *v8_framed_builtin_for(struct v8_stepper *stepper, u64 key)
{
    return &stepper->framed_builtins[key % V8_BUILTIN_SLOTS];
}

walk_inline bool v8_in_builtins(const struct v8_config *config, u64 address)
{
    return address - config->builtins < config->builtins_size;
}

// A word of the stack, or 0.
walk_inline u64 v8_slot(struct v8_stepper *stepper, struct walk_port *port, u64 address)
{
    return port_read_word(port, address, &stepper->room) ? stepper->room : 0;
}

// The same for a slot of the frame, which is 0 too if it is not pushed yet.
walk_inline u64 v8_frame_slot(struct v8_stepper *stepper, struct walk_port *port,
                              const struct native_walk *walk, s64 slot)
{
    u64 address = stepper->fp + (u64)slot;
    return address >= walk->registers.general[REGISTER_SP] ? v8_slot(stepper, port, address) : 0;
}

walk_inline bool v8_follows_call(struct v8_stepper *stepper, struct walk_port *port, u64 pc)
{
    return port_read(port, pc - 8, &stepper->room, 8) && v8_ends_with_call(stepper->room);
}

walk_inline void v8_name_frame(struct jit_step *out, enum v8_frame kind, u64 id, u64 cookie,
                               s64 position)
{
    out->code = (struct managed_frame){ id, cookie, (s32)position, MANAGED_CODE, (u16)kind };
}

walk_inline void v8_name_kind(struct jit_step *out, enum v8_frame kind)
{
    v8_name_frame(out, kind, 1, kind, 0);
}
