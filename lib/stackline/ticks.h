// The clock of zones: the processor's counter where the kernel itself relies on that, and otherwise
// CLOCK_MONOTONIC.
#pragma once

#include <time.h>
#include <unistd.h>

#include "stackline/layout.h"

static inline uint64_t zone_read_tsc(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

static inline uint64_t zone_read_monotonic(void)
{
    struct timespec now = { 0 };
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline bool zone_tsc_is_reliable(void)
{
#ifdef __x86_64__
    static const char wanted[] = "tsc\n";
#else
    static const char wanted[] = "arch_sys_counter\n";
#endif
    char name[sizeof(wanted)] = "";
    int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                  O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_tsc = read(fd, name, sizeof(name)) == sizeof(wanted) - 1 &&
                  memcmp(name, wanted, sizeof(wanted)) == 0;
    close(fd);
    return is_tsc;
}

struct zone_instant {
    uint64_t tsc, ns;
};

// Both clocks at one moment: the tightest of a few tries, since an interrupt may spoil one.
static inline struct zone_instant zone_read_both(void)
{
    struct zone_instant best = { 0 };
    uint64_t best_spread = UINT64_MAX;
    for (int i = 0; i < 4; i++) {
        uint64_t before = zone_read_tsc();
        uint64_t ns = zone_read_monotonic();
        uint64_t spread = zone_read_tsc() - before;
        if (spread <= best_spread) {
            best_spread = spread;
            best = (struct zone_instant){ before + spread / 2, ns };
        }
    }
    return best;
}
