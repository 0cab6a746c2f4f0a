// What the walk of Perl's frames is given, and what the frames that it yields hold. Shared with the
// kernel.
#pragma once

#include "arch/registers.h"
#include "walk/managed.h"

// PL_curcop and so on. A threaded build has them in each thread's interpreter.
enum perl_variable {
    PERL_CURCOP,
    PERL_CURSTACKINFO,
    PERL_COMPILING,
    PERL_MAIN_ROOT,
    PERL_EVAL_ROOT,
    PERL_TOP_ENV,
    PERL_COP_SEQMAX,
    PERL_RANDOM_STATE, // Only of a threaded build.
    PERL_VARIABLE_COUNT,
};

// A `_size` says how far the walk reads a struct. perl_offsets.py has the member behind each.
struct perl_layout {
    u16 variables[PERL_VARIABLE_COUNT];
    u16 nextstate_op, dbstate_op;
    u8 stack_size, stack_contexts, stack_outer, stack_top, stack_call, stack_type;
    u8 context_size, context_cop, context_return, context_outer, context_sub, context_eval_sub;
    u8 op_type;
    s8 slab_head;
    u8 cop_size, cop_line, cop_file, cop_serial;
    u8 sub_size, sub_stash, sub_start, sub_root, sub_glob, sub_flags;
    u8 glob_name, glob_stash;
    u8 stash_max, stash_aux; // The latter is 0 where that follows the buckets.
    u8 aux_name, aux_name_count;
};

// What all versions have in common, as perl_offsets.py checks.
enum {
    PERL_TYPE_GLOB = 9,
    PERL_TYPE_HASH = 12,
    PERL_TYPE_SUB = 13,
    PERL_TYPE_FORMAT = 14,
    PERL_HASH_HAS_AUX = 0x2000000,
    PERL_SUB_CLONED = 0x40,
    PERL_SUB_ANONYMOUS = 0x80,
    PERL_SUB_OWNS_GLOB = 0x400,
    PERL_SUB_HAS_KEY = 0x8000, // Its name, in place of a glob.
    PERL_SUB_LEXICAL = 0x10000,
    PERL_CONTEXT_TYPE = 0xf,
    PERL_CONTEXT_BLOCK = 2,
    PERL_CONTEXT_SUB = 9,
    PERL_CONTEXT_FORMAT = 10,
    PERL_CONTEXT_EVAL = 11,
    PERL_CONTEXT_IN_REGEX = 0x40,
    PERL_CONTEXT_FAKE_SUB = 0x80,
    PERL_CONTEXT_EVAL_STRING = 0x20,
    PERL_CONTEXT_EVAL_BLOCK = 0x40,
    PERL_STACK_SORT = 3,
    PERL_STACK_BEGIN = 9,
    PERL_OP_TYPE_MASK = 0x1ff,
};

struct perl_config {
    // As walk/variable.h has them. A threaded build has only `key`, for PL_thr_key.
    u64 variables[PERL_VARIABLE_COUNT];
    u64 key;
    u64 parse; // perl_parse()
    struct perl_layout layout;
    u8 is_musl;
    u8 reserved[5];
};
enum { PERL_CONFIG_ADDRESSES = PERL_VARIABLE_COUNT + 2 };
_Static_assert(sizeof(struct perl_config) == 136, "shared with the kernel");

// A frame's `id` is its sub, or 0, and its `cookie` is its statement (COP). The bits of both that
// no address uses hold a hash of their serial numbers. The cookie's also takes in the interpreter,
// since each counts for itself. Its `position` is its line, and `flags` is one of these.
enum perl_frame_kind { PERL_FRAME_SUB, PERL_FRAME_EVAL, PERL_FRAME_REQUIRE, PERL_FRAME_MAIN };

enum { PERL_ADDRESS_BITS = USER_ADDRESS_BITS - 3 };

walk_inline u64 perl_address_of(u64 word)
{
    return (word & ((1ULL << PERL_ADDRESS_BITS) - 1)) << 3;
}

walk_inline void perl_frame_identify(struct managed_frame *frame, u64 sub, u64 cop, u64 hash,
                                     u64 instance)
{
    frame->id = sub >> 3 | hash << PERL_ADDRESS_BITS;
    frame->cookie = cop >> 3 | hash_word(instance, hash) << PERL_ADDRESS_BITS;
}
