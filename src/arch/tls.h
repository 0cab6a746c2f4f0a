// A C library's descriptor of a thread, whose address is the pthread id. It lies just above the
// thread's stack, and at or below the processor's thread pointer. Outside this folder "the thread
// pointer" is that address on every processor. Freestanding. A processor defines:
//
//   PTHREAD_TID_OFFSET         in glibc's descriptor
//   PTHREAD_ROBUST_OFFSET      the same for the head of its list of robust mutexes
//   PTHREAD_KEYS_OFFSET        the same for its pointers to the blocks of its keys' values
//   PTHREAD_KEYS_OFFSET_MUSL   in musl's, the pointer to all of those values
//   PTHREAD_TID_OFFSET_MUSL, _OLD_MUSL   since and before 1.2.1
//   PTHREAD_HEAD_WORDS         how many of its words pthread_head_matches() needs
//   PTHREAD_BELOW_MIN, _MAX    how far below the register glibc's can start
//   PTHREAD_BELOW_MUSL         and musl's
#pragma once

#include "arch/select.h"
#include "base/inline.h"
#include "base/types.h"

// Whether a C library has set the thread pointer, to judge by the word that it points at.
force_inline bool thread_pointer_is_from_libc(u64 thread_pointer, u64 word);

// Whether those can be the first words of a glibc thread's descriptor at that address.
force_inline bool pthread_head_matches(const u64 *words, u64 address);

#include PROCESSOR_TLS_H
