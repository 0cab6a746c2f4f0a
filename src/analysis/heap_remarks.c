#include "analysis/heap_remarks.h"

#include <inttypes.h>
#include <math.h>

u64 standard_error(double variance)
{
    return (u64)round(fmin(sqrt(variance), 0x1p62));
}

void profile_add_heap_headline(const struct profile *profile, struct buffer *out)
{
    const struct selection *selection = &profile->selection;
    enum heap_measure measure = profile_heap_measure(profile);
    buffer_printf(out, "%s ± %s ", profile_format(profile, profile->counts.weight).text,
                  profile_format(profile, standard_error(profile->counts.variance)).text);
    if (!heap_measure_is_held(measure)) {
        buffer_add_text(out, heap_measure_name(measure));
        return;
    }
    if (selection->from_ns)
        buffer_printf(out, "allocated since %s and ",
                      unit_format(UNIT_NANOSECONDS, selection->from_ns).text);
    if (profile->heap.is_at_exit)
        buffer_add_text(out, "still held at exit");
    else
        buffer_printf(out, measure == HEAP_PEAK ? "in use at the peak, at %s" : "still held at %s",
                      unit_format(UNIT_NANOSECONDS, profile->heap.moment_ns).text);
}

void profile_add_heap_warning(const struct profile *profile, struct buffer *out)
{
    const struct held_heap *heap = &profile->heap;
    if (heap->lost_allocations)
        buffer_printf(out,
                      "Lost allocations: %" PRIu64 " of those sampled, which %s missing here\n",
                      heap->lost_allocations, heap->lost_allocations == 1 ? "is" : "are");
    if (!heap_measure_is_held(profile_heap_measure(profile)))
        return;
    if (heap->lost_frees)
        buffer_printf(
            out,
            "Lost frees: %" PRIu64 ", so up to %s of what is shown as held may have been "
            "freed\n",
            heap->lost_frees,
            unit_format(UNIT_BYTES, min_u64(heap->doubtful_bytes, profile->counts.weight)).text);
    if (heap->is_damaged)
        buffer_add_text(out, "Lost frees: the recording is damaged, so any of what is shown as "
                             "held may have been freed\n");
}
