#include "engine/perf_event/clock_period.h"

#include <math.h>

#include "base/clock.h"
#include "base/map.h"
#include "engine/perf_event/ring.h"

// How much faster than the rate. A wider range would cost more ticks; in a narrower one, a program
// whose frequency lies in it would be matched more often.
struct speeds {
    double least, most;
};

static const struct speeds kept_speeds = { 1.03, 1.19 };

// For a clock that is redrawn, a match lasts only until the next draw, and each is at another
// phase. So it need only gain a few ticks on the rate meanwhile.
enum { LEAST_GAINED_TICKS = 2, MOST_GAINED_TICKS = 6 };
static const struct speeds slowest_redrawn = { 1.005, 1.015 }, fastest_redrawn = { 1.01, 1.06 };

// The kernel's timer ticks no faster, and it throttles a clock as soon as that reaches the limit.
#define MOST_TICKS_HZ 100000.0
#define SHARE_OF_LIMIT 0.95

// In a ratio of small numbers, a clock meets only a few points of a loop.
enum { LARGEST_DENOMINATOR = 16, DRAW_LIMIT = 32 };
#define LEAST_DRIFT 0.004

static double random_fraction(void)
{
    u64 now_ns = clock_now_ns();
    return ldexp((double)hash_bytes(&now_ns, sizeof(now_ns)), -64);
}

// The kernel lowers its limit while it runs, but in small steps. So one that is far off is not read
// at each draw.
static u32 rate_limit_hz(u32 rate_hz)
{
    enum { FAR_FACTOR = 16, DRAWS_PER_READING = 32 };

    static __thread u32 limit_hz, draws;
    if (draws++ % DRAWS_PER_READING == 0 || limit_hz / FAR_FACTOR < rate_hz)
        limit_hz = perf_rate_limit_hz();
    return limit_hz;
}

static u64 draw_ns(u32 rate_hz, struct speeds speeds)
{
    double limit_hz = fmin(SHARE_OF_LIMIT * rate_limit_hz(rate_hz), MOST_TICKS_HZ);
    double base_hz = fmin(rate_hz, limit_hz / speeds.most);
    double speed = speeds.least + (speeds.most - speeds.least) * random_fraction();
    u64 period_ns = (u64)(NS_PER_S / (base_hz * speed));
    // Weights are stored to the microsecond.
    return period_ns > NS_PER_S / rate_hz ? (period_ns / NS_PER_US + 1) * NS_PER_US : period_ns;
}

u64 clock_period_draw_ns(u32 rate_hz, u64 kept_ns)
{
    double ticks = (double)rate_hz * (double)kept_ns / NS_PER_S;
    struct speeds speeds = {
        fmin(fmax(1 + LEAST_GAINED_TICKS / ticks, slowest_redrawn.least), fastest_redrawn.least),
        fmin(fmax(1 + MOST_GAINED_TICKS / ticks, slowest_redrawn.most), fastest_redrawn.most),
    };
    return draw_ns(rate_hz, speeds);
}

static bool is_in_step(u64 period_ns, double frequency_hz)
{
    for (int ticks = 1; ticks <= LARGEST_DENOMINATOR; ticks++) {
        double turns = ticks * (double)period_ns * frequency_hz / NS_PER_S;
        if (turns > 0.5 && fabs(turns - round(turns)) < LEAST_DRIFT)
            return true;
    }
    return false;
}

static bool meets_usual_frequency(u64 period_ns, u32 rate_hz)
{
    const double frequencies_hz[] = { rate_hz, 2.0 * rate_hz, 1000, 1024, 250, 60 };
    for (size_t i = 0; i < array_count(frequencies_hz); i++) {
        if (is_in_step(period_ns, frequencies_hz[i]))
            return true;
    }
    return false;
}

u64 clock_period_ns(u32 rate_hz)
{
    u64 period_ns = draw_ns(rate_hz, kept_speeds);
    for (int draws = 1; draws < DRAW_LIMIT && meets_usual_frequency(period_ns, rate_hz); draws++)
        period_ns = draw_ns(rate_hz, kept_speeds);
    return period_ns;
}
