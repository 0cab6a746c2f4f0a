// What the walk of Ruby's frames is given, and what the frames that it yields hold. Shared with the
// kernel.
#pragma once

#include "walk/managed.h"

// Offsets into the VM's structs. A `_size` says how far the walk reads one. offsets.py has the
// member behind each.
struct ruby_layout {
    u16 vm_ractors, vm_lock_owner, vm_roots, vm_heap;
    u16 ractor_link, ractor_threads, ractor_gvl_owner;
    u16 thread_name;
    u16 last_operator_id, attached_id;
    u8 thread_size, thread_ractor, thread_context, thread_pthread_id, thread_tid;
    u8 context_size, context_stack, context_stack_words, context_frame;
    u8 context_native_top, context_native_size;
    u8 frame_size, frame_pc, frame_iseq, frame_env;
    u8 iseq_body;
    u8 body_size, body_length, body_code, body_path, body_label;
    u8 body_first_line, body_column, body_last_line, body_lines, body_line_count, body_ranks;
    u8 line_size, line_events;
    u8 method_definition, method_owner;
    u8 definition_size, definition_function, definition_id;
    u8 class_extension, class_serial, extension_variables, table_count, table_entries;
    u8 heap_collecting_bit;
    u8 root_symbols, root_class; // Indexes among the objects that the VM keeps for good.
    u8 reserved[2];
};

struct ruby_config {
    u64 vm_pointer; // The address of ruby_current_vm_ptr.
    struct ruby_layout layout;
};
_Static_assert(sizeof(struct ruby_config) == 72, "shared with the kernel");

// A frame's name has two parts, which Ruby keeps apart. Its `id` is its code: an instruction
// sequence (iseq), or the ID of a C method's name. Its `cookie` is the class that owns the method,
// or 0. The bits of both that no address uses hold a hash of all that names the frame.
//
// Its `position` is how many words into its bytecode the pc is.
enum { RUBY_ADDRESS_BITS = 48 };

enum ruby_frame_flag {
    RUBY_FRAME_C_METHOD = 1,
    RUBY_FRAME_INNERMOST = 2, // It is in the middle of an instruction that need not be a call.
};

walk_inline u64 ruby_address_of(u64 word)
{
    return word & ((1ULL << RUBY_ADDRESS_BITS) - 1);
}

walk_inline void ruby_frame_identify(struct managed_frame *frame, u64 code, u64 code_hash,
                                     u64 owner, u64 owner_hash)
{
    u64 hash = hash_word(code_hash, owner_hash);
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
