// What code that is also compiled into the kernel program builds on.
#pragma once

#include "base/inline.h"
#include "base/types.h"

#define walk_inline force_inline

// For rare work with several callers. In the kernel it is a global function, which the verifier
// checks only once. It must return a number, and check its pointers for NULL.
#ifdef __bpf__
#define walk_shared __attribute__((noinline))
#else
#define walk_shared static inline
#endif
