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
    RUBY_PHASE_CODE,
    RUBY_PHASE_NAME_KEY,
    RUBY_PHASE_CLASS,
    RUBY_PHASE_VARIABLE,
    RUBY_PHASE_CLASS_NAME,
    RUBY_PHASE_NAMED,
    RUBY_PHASE_MARKER,
    RUBY_PHASE_DONE,
};

// What a frame needs beyond its control frame and its environment.
struct ruby_code {
    u32 hash;   // ruby_name_hash()
    u32 length; // Of the bytecode, in words.
    u64 owner;  // As in a frame's cookie.
    u64 start;  // Of the bytecode, or of a C method's function.
    u64 id;     // As in a frame's id.
};

// The search for the name of a method's owner. Its result serves the next frame too.
struct ruby_owner {
    u64 class;
    u64 name, hash; // `name` is as in a frame's cookie. Both are 0 if it has none.

    u64 value; // The class that is being read, and at last its name.
    u64 is_singleton;
    u64 key;                // Of the instance variable that is sought.
    u64 values, next, left; // Where the search for that variable stands.
};

// Each is 0 if unknown. See runtime/ruby/walk/memo.h.
struct ruby_epochs {
    u64 young, old;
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

    u64 stack;                          // Environments grow up from here,
    u64 first_frame, frame, frames_end; // and control frames down from its end.
    u64 native_top;
    bool is_on_its_stack;
    bool is_collecting; // Any thread of the process.
    bool is_unsure;     // Of the innermost frame, and has yet to say so.
    bool is_old;        // All that the frame's `code` was worked out from.
    struct ruby_epochs epochs;

    // Of the frame that is being made.
    struct ruby_env env;
    u64 iseq, pc; // A C method has no iseq.
    u64 method;   // What its method's environment has in place of the entry, or 0.
    u64 code_hash;
    struct ruby_code code;
    struct managed_frame marker; // What follows it, unless its kind is MANAGED_CODE.

    struct ruby_owner owner;
    u64 name_key; // Of the instance variable that holds a class's name.
    u64 word;
    union struct_copy copy, native;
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
