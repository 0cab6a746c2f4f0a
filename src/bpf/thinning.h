// Brings a clock that ticks too fast back to the rate. Each tick comes early by its surplus. Laid
// end to end, the surpluses have a random point in each period, and the tick that holds it is
// dropped. So every tick has the same chance, and their number is off by less than one.
#pragma once

#include "walk/types.h"

// All zeros is a new one.
struct thinning {
    s64 ahead_ns; // The surplus that is left until the next point.
    s64 rest_ns;  // From that to the end of its period.
};

walk_inline void thinning_choose_point(struct thinning *thinning, u32 period_ns, u32 random)
{
    u32 offset_ns = random % period_ns;
    thinning->ahead_ns += thinning->rest_ns + offset_ns;
    thinning->rest_ns = period_ns - offset_ns;
}

// `gap_ns` is the time since the tick before. One that comes late is made up for.
walk_inline bool thinning_drops(struct thinning *thinning, u64 gap_ns, u32 period_ns, u32 random)
{
    if (!thinning->rest_ns)
        thinning_choose_point(thinning, period_ns, random);
    if (gap_ns < period_ns || thinning->ahead_ns < 3 * (s64)period_ns)
        thinning->ahead_ns -= (s64)period_ns - (s64)gap_ns;
    if (thinning->ahead_ns >= 0)
        return false;
    thinning_choose_point(thinning, period_ns, random);
    return true;
}
