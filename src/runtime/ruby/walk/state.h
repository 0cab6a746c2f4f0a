// The state of a walk of Ruby's frames. See runtime/ruby/walk/step.h.
#pragma once

#include "runtime/ruby/walk/objects.h"

enum ruby_phase {
    RUBY_PHASE_HINT,
    RUBY_PHASE_RACTOR,
    RUBY_PHASE_THREAD,
    RUBY_PHASE_NAME,
    RUBY_PHASE_NAME_TEXT,
    RUBY_PHASE_CONTEXT,
    RUBY_PHASE_FRAME,
    RUBY_PHASE_SCOPE,
    RUBY_PHASE_MARKER,
    RUBY_PHASE_DONE,
};

// What a frame needs of its iseq.
struct ruby_iseq {
    u64 address;
    u64 hash;
    u64 code;
    u64 length; // In words.
};

// The three words that end an environment, which holds a frame's local variables.
struct ruby_env {
    u64 method; // A method entry, or another internal object.
    u64 outer;  // The environment around a block's, with tag bits.
    u64 flags;  // enum ruby_env_flag
};

enum ruby_env_flag {
    RUBY_ENV_LOCAL = 2,   // It has no outer one.
    RUBY_ENV_FINISH = 32, // When the frame returns, so does rb_vm_exec().
    RUBY_ENV_TYPE = 0x7fff0001,
    RUBY_ENV_METHOD = 0x11110001,
    RUBY_ENV_BLOCK = 0x22220001,
    RUBY_ENV_CLASS = 0x33330001,
    RUBY_ENV_TOP = 0x44440001,
    RUBY_ENV_C_METHOD = 0x55550001,
    RUBY_ENV_C_BLOCK = 0x66660001,
    RUBY_ENV_EVAL = 0x77770001,
    RUBY_ENV_RESCUE = 0x78880001,
    RUBY_ENV_DUMMY = 0x79990001,
};

enum { RUBY_KNOWN_ISEQS = 16 };

struct ruby_walk {
    struct managed_walk base;
    struct managed_thread thread;
    u32 phase; // enum ruby_phase
    u32 scope_depth;

    u64 vm;
    u64 ractor_link;          // In the VM's ring of ractors.
    u64 ring_head, ring_link; // In that ractor's ring of threads.
    u64 ractor, context;
    struct code_span name; // What is left to yield of it.

    u64 first_frame, frame, frames_end; // Control frames are an array, with the innermost first.
    u64 native_top;
    bool is_on_its_stack;
    bool is_collecting; // Any thread of the process.

    struct ruby_env env;
    struct ruby_iseq iseq;       // Of the frame that is being made.
    struct managed_frame code;   // That frame.
    struct managed_frame marker; // What follows it, unless its kind is MANAGED_CODE.

    u64 owner, owner_hash; // Of the last frame that had one.
    u64 word;
    union struct_copy copy;
    struct ruby_iseq iseqs[RUBY_KNOWN_ISEQS];
    struct ruby_iseq_reader reader;
};
_Static_assert(sizeof(struct ruby_walk) <= MANAGED_WALK_BYTES, "");

// 0 if it cannot be read.
walk_inline u64 ruby_read_word(struct ruby_walk *walk, struct walk_port *port, u64 address)
{
    return port_read(port, address, &walk->word, 8) ? walk->word : 0;
}

walk_inline enum managed_step ruby_give_up(struct ruby_walk *walk)
{
    walk->base.outcome.end = MANAGED_END_UNREADABLE;
    walk->phase = RUBY_PHASE_DONE;
    return STEP_DONE;
}
