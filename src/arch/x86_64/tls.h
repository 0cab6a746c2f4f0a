// The thread pointer is the base of fs. The thread's descriptor starts there.
#pragma once

#include "base/inline.h"
#include "base/types.h"

enum {
    PTHREAD_TID_OFFSET = 0x2d0,
    PTHREAD_ROBUST_OFFSET = 0x2e0,
    PTHREAD_KEYS_OFFSET = 0x510,
    PTHREAD_KEYS_OFFSET_MUSL = 0x80,
    PTHREAD_TID_OFFSET_MUSL = 48,
    PTHREAD_TID_OFFSET_OLD_MUSL = 56,
    PTHREAD_HEAD_WORDS = 3,
    PTHREAD_BELOW_MIN = 0,
    PTHREAD_BELOW_MAX = 0,
    PTHREAD_BELOW_MUSL = 0,
};

force_inline bool thread_pointer_is_from_libc(u64 thread_pointer, u64 word)
{
    return word == thread_pointer;
}

force_inline bool pthread_head_matches(const u64 *words, u64 address)
{
    return words[0] == address && words[2] == address;
}
