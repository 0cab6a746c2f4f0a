// Random numbers without floating point, whose flags and modes are the program's.
#pragma once

#include <stdint.h>

// SplitMix64.
static inline uint64_t heap_random(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

// A draw of the exponential distribution, rounded up. The mean is at most 2^48.
static inline uint64_t heap_random_exponential(uint64_t *state, uint64_t mean)
{
    enum { FRACTION_BITS = 28 };
    const uint64_t ln_2 = 2977044472; // Times 2^32.

    // Squaring a number in [1, 2) shifts the next bit of its logarithm before the point.
    uint64_t uniform = heap_random(state) | 1;
    int zeros = __builtin_clzll(uniform);
    uint64_t mantissa = uniform << zeros >> 32, fraction = 0;
    for (int i = 0; i < FRACTION_BITS; i++) {
        mantissa *= mantissa;
        uint64_t bit = mantissa >> 63;
        fraction = fraction << 1 | bit;
        mantissa >>= 31 + bit;
    }
    uint64_t minus_log_2 = ((uint64_t)(zeros + 1) << FRACTION_BITS) - fraction;
    return (uint64_t)((unsigned __int128)minus_log_2 * ln_2 * mean >> (32 + FRACTION_BITS)) + 1;
}
