// What the walk of Ruby's frames is given, and what the frames that it yields hold. Shared with the
// kernel.
#pragma once

#include "walk/managed.h"

// Offsets into the VM's structs. offsets.py has the member behind each. One that a release lacks is
// 0, and a `_size` says how far the walk reads a struct.
struct ruby_layout {
    u16 vm_threads, vm_ractors, vm_lock_owner, vm_shapes;
    u16 ractor_link, ractor_threads;
    u16 gvl_owner; // In the ractor, or before 3.0 in the VM.
    u16 thread_name;
    u16 last_operator_id, attached_id;
    u16 singleton_flag;
    u8 old_flags; // All are set in an object that only a major collection frees or moves.
    u8 series;    // 27 for 2.7.
    u8 vm_ractor_count;
    u8 thread_size, thread_ractor, thread_context, thread_native, thread_status;
    u8 native_pthread_id, native_tid; // In the thread itself, unless it has a `thread_native`.
    u8 context_size, context_stack, context_stack_words, context_frame;
    u8 context_native_top, context_native_size;
    u8 frame_size, frame_pc, frame_iseq, frame_env;
    u8 iseq_body;
    u8 body_size, body_length, body_code, body_path, body_label, body_parent;
    u8 body_first_line, body_column, body_last_line, body_lines, body_line_count, body_ranks;
    u8 line_size, line_events;
    u8 method_definition, method_owner;
    u8 definition_function, definition_id;
    u8 class_name, class_attached;
    u8 reserved;
};

// The collector's struct is private, so these come from the code that reads it. All are 0 if that
// was not understood.
struct ruby_heap_layout {
    u16 vm_heap;
    u16 flags;       // A byte of enum ruby_heap_flag.
    u16 minor_count; // The count of major collections follows it.
    u16 count;
};

enum ruby_heap_flag {
    RUBY_HEAP_MODE = 3,
    RUBY_HEAP_MARKING = 1,
    RUBY_HEAP_COLLECTING_BIT = 5,
};

struct ruby_config {
    u64 vm_pointer;  // The address of ruby_current_vm_ptr.
    u64 ids_pointer; // The address of ruby_global_symbols.ids.
    struct ruby_layout layout;
    struct ruby_heap_layout heap;
};
_Static_assert(sizeof(struct ruby_config) == 88, "shared with the kernel");

// From 3.2 on, objects come in several sizes, and more of a string or an array lies inside it.
walk_inline bool ruby_has_wide_objects(const struct ruby_layout *layout)
{
    return layout->series >= 32;
}

// Whether a control frame becomes the innermost before it is filled.
walk_inline bool ruby_publishes_early(const struct ruby_layout *layout)
{
    return layout->series <= 30;
}

// A frame's name has two parts, which Ruby keeps apart. Its `id` is its code: an instruction
// sequence (iseq), or the ID of a C method's name. Its `cookie` is the string that names the
// method's owner, or 0, with RUBY_OF_SINGLETON added. The bits of both that no address uses hold a
// hash of all that names the frame.
//
// Its `position` is how many words into its bytecode the pc is.
enum { RUBY_ADDRESS_BITS = 48 };

// The method is one of the owner itself, not of its instances.
enum { RUBY_OF_SINGLETON = 1 };

enum ruby_frame_flag {
    RUBY_FRAME_C_METHOD = 1,
    RUBY_FRAME_INNERMOST = 2, // It is in the middle of an instruction that need not be a call.
};

walk_inline u64 ruby_address_of(u64 word)
{
    return word & ((1ULL << RUBY_ADDRESS_BITS) - 1);
}

walk_inline u64 ruby_owner_name_of(const struct managed_frame *frame)
{
    return ruby_address_of(frame->cookie) & ~(u64)RUBY_OF_SINGLETON;
}

walk_inline u32 ruby_name_hash(u64 code_hash, u64 owner_hash)
{
    return (u32)hash_word(code_hash, owner_hash);
}

walk_inline void ruby_frame_identify(struct managed_frame *frame, u64 code, u64 owner, u64 hash)
{
    frame->id = ruby_address_of(code) | hash << RUBY_ADDRESS_BITS;
    frame->cookie = ruby_address_of(owner) | hash >> 16 << RUBY_ADDRESS_BITS;
}

// The ranks of a line table: see runtime/ruby/line_table.h.
enum {
    RUBY_DIRECT_RANKS = 54,
    RUBY_RANKS_PER_WORD = 9,
    RUBY_BLOCK_POSITIONS = 512,
    RUBY_BLOCK_SIZE = 80,
};

// For bytecode of that many words.
walk_inline u64 ruby_ranks_size(u64 length)
{
    if (length <= RUBY_DIRECT_RANKS)
        return (length + RUBY_RANKS_PER_WORD - 1) / RUBY_RANKS_PER_WORD * 8;
    u64 blocks = (length - RUBY_DIRECT_RANKS + RUBY_BLOCK_POSITIONS - 1) / RUBY_BLOCK_POSITIONS;
    return RUBY_DIRECT_RANKS / RUBY_RANKS_PER_WORD * 8 + blocks * RUBY_BLOCK_SIZE;
}
