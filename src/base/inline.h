#pragma once

// For code that the kernel program shares, where a call costs time and the verifier's patience.
#define force_inline static inline __attribute__((always_inline))
