// What HotSpot's steps remember, and their working memory.
#pragma once

#include "runtime/hotspot/walk/frame_code.h"
#include "runtime/hotspot/walk/types.h"
#include "walk/port.h"

enum {
    HOTSPOT_HEAP_LIMIT = 4,
    HOTSPOT_KNOWN_CLASSES = 16,
    HOTSPOT_STUB_FRAME_LIMIT = 16 << 10,
    HOTSPOT_STUB_PUSH_LIMIT = 8,
    HOTSPOT_FRAME_LIMIT = 1 << 20, // In bytes: 65,535 locals, and as many operands.
};

// A part of the code cache.
struct hotspot_heap {
    u64 start, end;
    u64 segmap;
    u64 segment_bits;
};

struct hotspot_blob {
    u64 address, code, name;
    u64 identity; // See hotspot_blob_identity().
    u32 size;
    u32 frame_size; // In bytes, with the return address.
    s32 frame_complete;
    u32 is_method;
    u32 compile_id, stub_offset;
    s32 orig_pc_offset; // Negative unless it was looked up by one of its deoptimisation handlers.
};

// A return address in a compiled method.
struct hotspot_call_site {
    u64 key;
    u64 moment; // When its blob was last seen to be there.
    u64 blob, identity;
    u32 compile_id, code_offset;
    u32 frame_size;
    s32 orig_pc_offset;
};

struct hotspot_class {
    u64 constants, moment, hash;
};

struct hotspot_method {
    u64 cookie;
    u64 bytecodes, size;
};

// Where a walk is among frozen frames.
struct hotspot_frozen {
    u64 end; // Of those in this chunk. 0 while it is on the stack.
    u64 parent;
    u64 entry;
};

// What the last step was from.
enum hotspot_callee { CALLEE_OTHER, CALLEE_METHOD, CALLEE_STUB_WITH_FRAME };

enum hotspot_transition {
    TRANSITION_NONE,
    TRANSITION_WITHIN, // The caller is interpreted, and has the frame pointer.
    TRANSITION_STEPPED,
};

struct hotspot_stepper {
    struct jit_stepper common;

    u64 described_image; // The one that those up to `statics` are of, once they are final.
    u64 code_start, code_size;
    u64 interpreter_start, interpreter_size;
    u64 call_stub_return;
    struct hotspot_heap heaps[HOTSPOT_HEAP_LIMIT];
    u64 statics[HOTSPOT_STATIC_COUNT];

    u64 callee;     // enum hotspot_callee
    u64 is_guess;   // The stack pointer may be too low: see JIT_FIXED_SIZE.
    u64 may_freeze; // The thread may be copying its frames to a chunk.
    struct hotspot_frozen frozen;
    u64 word;
    struct hotspot_blob blob, caller_blob;
    struct hotspot_method method;
    struct code_around code;
    struct code_at_return call;
    union {
        u64 words[HOTSPOT_HEADER_BYTES / 8];
        u32 halves[HOTSPOT_HEADER_BYTES / 4];
        u16 shorts[HOTSPOT_HEADER_BYTES / 2];
        u8 bytes[HOTSPOT_HEADER_BYTES];
    } header;

    struct hotspot_class classes[HOTSPOT_KNOWN_CLASSES];
    struct hotspot_call_site sites[JIT_CACHE_SLOTS];
};

#define hotspot_field(stepper, array, offset) \
    ((stepper)->header.array[(offset) % HOTSPOT_HEADER_BYTES / sizeof((stepper)->header.array[0])])

walk_inline bool hotspot_in_code_cache(const struct hotspot_stepper *stepper, u64 address)
{
    return address - stepper->code_start < stepper->code_size;
}

walk_inline bool hotspot_in_interpreter(const struct hotspot_stepper *stepper, u64 address)
{
    return address - stepper->interpreter_start < stepper->interpreter_size;
}

// For a return address in the code cache.
walk_inline bool hotspot_in_compiled_code(const struct hotspot_stepper *stepper, u64 pc)
{
    return !hotspot_in_interpreter(stepper, pc) && pc != stepper->call_stub_return;
}

// These two give 0 for what cannot be read. The first is for the stack.
walk_inline u64 hotspot_slot(struct hotspot_stepper *stepper, struct walk_port *port, u64 address)
{
    return port_read_word(port, address, &stepper->word) ? stepper->word : 0;
}

walk_inline u64 hotspot_read(struct hotspot_stepper *stepper, struct walk_port *port, u64 address,
                             u32 size)
{
    stepper->word = 0;
    return port_read(port, address, &stepper->word, size) ? stepper->word : 0;
}

walk_inline void hotspot_name_frame(struct jit_step *out, enum hotspot_frame kind, u64 id,
                                    u64 cookie, s64 position)
{
    out->code = (struct managed_frame){ id, cookie, (s32)position, MANAGED_CODE, (u16)kind };
}

walk_inline void hotspot_return_to(const struct hotspot_stepper *stepper, struct jit_step *out,
                                   u64 pc, u64 sp, u64 fp)
{
    out->pc = pc;
    out->sp = sp;
    out->fp = fp;
    out->verdict = hotspot_in_code_cache(stepper, pc) ? JIT_TO_OWN : JIT_BROKEN;
}

// For a frame that ends at `cfa`, with the caller's frame pointer and the return address.
walk_inline void hotspot_leave_frame(struct hotspot_stepper *stepper, struct walk_port *port,
                                     struct jit_step *out, u64 cfa)
{
    u64 fp = hotspot_slot(stepper, port, cfa - 16);
    hotspot_return_to(stepper, out, hotspot_slot(stepper, port, cfa - 8), cfa, fp);
}

// The walk's frame pointer, or 0.
walk_inline u64 hotspot_fp(const struct native_walk *walk)
{
    return native_walk_knows(walk, REGISTER_FP) ? walk->registers.general[REGISTER_FP] : 0;
}

walk_inline u64 hotspot_sender_sp(const struct hotspot_config *config,
                                  const struct native_walk *walk)
{
    return walk->registers.general[config->sender_sp_register % REGISTER_COUNT];
}
