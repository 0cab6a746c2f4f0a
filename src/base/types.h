// Fixed-width names and the few macros that every layer uses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

// A borrowed run of bytes.
struct bytes {
    const u8 *data;
    size_t size;
};

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

#define array_count(array) (sizeof(array) / sizeof((array)[0]))
#define printf_like(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define must_use __attribute__((warn_unused_result))

static inline u64 min_u64(u64 a, u64 b)
{
    return a < b ? a : b;
}

static inline u64 max_u64(u64 a, u64 b)
{
    return a > b ? a : b;
}

// 0 if `b` is the larger.
static inline u64 excess_u64(u64 a, u64 b)
{
    return a > b ? a - b : 0;
}

// The three-way comparison that qsort wants.
static inline int compare_u64(u64 a, u64 b)
{
    return (a > b) - (a < b);
}
