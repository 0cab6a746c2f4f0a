// The thread pointer is the base of fs. The thread's descriptor starts there, and the blocks of the
// modules that were loaded at the start lie below it.
#pragma once

#include "base/inline.h"
#include "base/types.h"

enum {
    TLS_VECTOR_OFFSET = 8,
    TLS_VECTOR_OFFSET_MUSL = 8,
    PTHREAD_TID_OFFSET = 0x2d0,
    PTHREAD_ROBUST_OFFSET = 0x2e0,
    PTHREAD_KEYS_OFFSET = 0x510,
    PTHREAD_KEYS_OFFSET_MUSL = 0x80,
    PTHREAD_HEAD_WORDS = 3,
};

force_inline bool thread_pointer_matches(u64 thread_pointer, u64 pthread_id)
{
    return thread_pointer == pthread_id;
}

force_inline bool thread_pointer_is_from_libc(u64 thread_pointer, u64 word)
{
    return word == thread_pointer;
}

force_inline bool pthread_head_matches(const u64 *words, u64 address)
{
    return words[0] == address && words[2] == address;
}

force_inline s64 tls_executable_offset(u64 elf_addr, u64 size, u64 alignment)
{
    u64 padding = -(elf_addr + size) & (alignment - 1);
    return (s64)(0 - size - padding);
}

force_inline bool tls_descriptor_is_static(u64 word)
{
    return (s64)word < 0;
}
