// The thread pointer is tpidr_el0. The thread's descriptor ends there, and glibc's has grown from
// release to release.
#pragma once

#include "base/inline.h"
#include "base/types.h"

enum {
    PTHREAD_TID_OFFSET = 0xd0,
    PTHREAD_ROBUST_OFFSET = 0xe0,
    PTHREAD_KEYS_OFFSET = 0x310,
    PTHREAD_KEYS_OFFSET_MUSL = 0x70,
    PTHREAD_TID_OFFSET_MUSL = 32,
    PTHREAD_TID_OFFSET_OLD_MUSL = 56,
    PTHREAD_HEAD_WORDS = PTHREAD_KEYS_OFFSET / 8 + 1,
    PTHREAD_BELOW_MIN = 0x700,
    PTHREAD_BELOW_MAX = 0x980,
    PTHREAD_BELOW_MUSL = 0xc8,
};

// Only C libraries set it at all.
force_inline bool thread_pointer_is_from_libc(u64 thread_pointer, u64 word)
{
    return true;
}

// The first block of its keys' values lies in the descriptor, just before the pointer to it.
force_inline bool pthread_head_matches(const u64 *words, u64 address)
{
    return words[PTHREAD_KEYS_OFFSET / 8] == address + PTHREAD_KEYS_OFFSET - 512;
}
