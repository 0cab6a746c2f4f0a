// What HotSpot's steps are given, and what they yield. Shared with the kernel.
#pragma once

#include "walk/jit_step.h"

enum { HOTSPOT_CONFIG_ADDRESSES = 5, HOTSPOT_HEADER_BYTES = 512 };

// Where a blob of the code cache has its fields, from the start of its heap block. 0 for one that
// this version lacks.
struct hotspot_blob_layout {
    u16 used;
    u16 start; // Of the blob itself.
    u16 name, size, header_size, frame_size, frame_complete;
    u16 code_begin, code_offset;
    u16 common_bytes; // They hold all of the above.

    // Those of a compiled method.
    u16 compile_id, stub_offset, orig_pc_offset;
    u16 deopt_handlers[2];
    u16 method_bytes;
    u16 method_header_size; // The value of `header_size`.

    u16 frame_complete_is_short;
    u16 handlers_are_addresses; // And no offsets from the blob.
};

// Where a Method leads to its bytecodes and to the name of its class.
struct hotspot_method_layout {
    u16 const_method;
    u16 constants, code_size, name_index, const_method_bytes;
    u16 pool_holder, class_name;
    u16 symbol_refcount; // Two bytes of a Symbol's first word that change.
};

// The variables that virtual threads are walked by. The JVM's tables lack most of them.
enum hotspot_static {
    HOTSPOT_RETURN_BARRIER,
    HOTSPOT_ENTRY_RETURN,
    HOTSPOT_YIELD_METHOD,
    HOTSPOT_PREEMPT_STUB, // From JDK 24, which also freezes a thread that waits for a monitor.
    HOTSPOT_HEAP_BASE,

    HOTSPOT_FIRST_INT,
    HOTSPOT_HEAP_SHIFT = HOTSPOT_FIRST_INT,
    HOTSPOT_TAIL_CHUNK, // This and the next four are offsets in objects.
    HOTSPOT_CHUNK_PARENT,
    HOTSPOT_CHUNK_SP,
    HOTSPOT_CHUNK_BOTTOM,
    HOTSPOT_CHUNK_STACK,

    HOTSPOT_FIRST_FLAG,
    HOTSPOT_HAS_NARROW_OOPS = HOTSPOT_FIRST_FLAG,
    HOTSPOT_USES_Z,
    HOTSPOT_USES_SHENANDOAH,
    HOTSPOT_STATIC_COUNT,
};

struct hotspot_config {
    // Of static variables.
    u64 heaps, interpreter, call_stub_return;
    u64 text_start, text_end;          // Of the JVM's own code.
    u32 statics[HOTSPOT_STATIC_COUNT]; // From `text_start`, or 0.

    u16 has_many_heaps, array_length, array_data;
    u16 heap_memory, heap_segmap, heap_segment_bits;
    u16 queue_buffer, queue_limit;
    u8 fixed_slots;        // Of an interpreted frame, below its frame pointer.
    u8 sender_sp_register; // While a method is entered.
    struct hotspot_blob_layout blob;
    struct hotspot_method_layout method;
};
_Static_assert(sizeof(struct hotspot_config) <= sizeof(u64) * RUNTIME_CONFIG_WORDS, "fits");

// The `flags` of a frame.
enum hotspot_frame {
    // `id` is a Method, and `position` the index of a bytecode.
    HOTSPOT_INTERPRETED,
    // `id` is an nmethod, `cookie` its compile id, and `position` an offset in its code.
    HOTSPOT_COMPILED_CALL,
    HOTSPOT_COMPILED_INTERRUPTED,
    // `id` is a blob, `cookie` the address of its name, and `position` an offset from the blob.
    HOTSPOT_STUB,
    // Between two methods. These have an `id` of 1.
    HOTSPOT_ENTRY,
    HOTSPOT_TRANSITION,
    HOTSPOT_BARRIER,
};
