#include "export/span.h"

// A thread that moves between CPUs gets some samples early. Beyond this many periods of lead, spans
// are cut short, so that they stay near the time at which they were taken.
enum { MAX_LEAD_PERIODS = 16 };

struct span span_place(struct span_clock *clock, u64 time_ns, u64 weight_ns)
{
    bool follows = clock->end_ns && time_ns <= clock->end_ns + weight_ns / 2;
    u64 start_ns = follows ? clock->end_ns : time_ns;
    u64 end_ns = min_u64(start_ns + weight_ns, time_ns + MAX_LEAD_PERIODS * weight_ns);
    clock->end_ns = max_u64(end_ns, start_ns + NS_PER_US);
    return (struct span){ start_ns / NS_PER_US, clock->end_ns / NS_PER_US, follows };
}
