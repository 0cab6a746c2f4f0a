#include "target/proc/preempted_thread.h"

bool preempted_thread_read(const struct schedstat *meter, u32 cpu, struct preempted_thread *out)
{
    struct thread_times times;
    return schedstat_times(meter, &times) && preempted_thread_read_state(meter, cpu, times, out);
}

// The counts come first. It cannot be running when its state is read, so any later run adds to
// them.
bool preempted_thread_read_state(const struct schedstat *meter, u32 cpu, struct thread_times times,
                                 struct preempted_thread *out)
{
    out->times = times;
    out->switches = out->times.arrivals ? 0 : schedstat_switches(meter);
    return schedstat_state(meter, &out->state) && out->state.state == 'R' && out->state.cpu == cpu;
}

bool preempted_thread_has_stayed(const struct schedstat *meter,
                                 const struct preempted_thread *earlier)
{
    struct preempted_thread now;
    if (earlier->times.arrivals)
        return schedstat_times(meter, &now.times) && now.times.arrivals == earlier->times.arrivals;
    // A switch counts only at the end of a run, and one that is under way must be on another CPU.
    return schedstat_state(meter, &now.state) && now.state.cpu == earlier->state.cpu &&
           schedstat_switches(meter) == earlier->switches;
}
