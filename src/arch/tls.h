// What lies at a thread's thread pointer. Freestanding. A processor defines:
//
//   TLS_VECTOR_OFFSET          from the thread pointer to the address of the thread's vector of
//   TLS_VECTOR_OFFSET_MUSL     blocks (its DTV), in glibc and in musl
//   PTHREAD_TID_OFFSET         in glibc's descriptor of a thread, whose address is the pthread id
//   PTHREAD_ROBUST_OFFSET      the same for the head of its list of robust mutexes
//   PTHREAD_KEYS_OFFSET        the same for its pointers to the blocks of its keys' values
//   PTHREAD_KEYS_OFFSET_MUSL   in musl's, the pointer to all of those values
//   PTHREAD_HEAD_WORDS         how many of its words pthread_head_matches() needs
#pragma once

#include "arch/select.h"
#include "base/inline.h"
#include "base/types.h"

// Whether both are one thread's. They are equal only on some processors.
force_inline bool thread_pointer_matches(u64 thread_pointer, u64 pthread_id);

// Whether a C library has set the thread pointer, to judge by the word that it points at. If so, it
// is just above the thread's stack.
force_inline bool thread_pointer_is_from_libc(u64 thread_pointer, u64 word);

// Whether those can be the first words of a glibc thread's descriptor at that address.
force_inline bool pthread_head_matches(const u64 *words, u64 address);

// From the thread pointer to the executable's own block, given its PT_TLS segment. `alignment` is a
// power of two.
force_inline s64 tls_executable_offset(u64 elf_addr, u64 size, u64 alignment);

// Whether the second word of a TLS descriptor is an offset from the thread pointer, and not the
// address of a module's number and an offset.
force_inline bool tls_descriptor_is_static(u64 word);

#include PROCESSOR_TLS_H
