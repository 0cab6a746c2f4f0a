#include "analysis/selection.h"

#include "base/text.h"

bool selection_is_filtered(const struct selection *selection)
{
    return selection->pid || selection->thread || selection->zone || selection->labels[0] ||
           selection->focus || selection->start_at || selection->from_ns || selection->to_ns;
}

bool selection_cut_to_time(const struct selection *selection, struct sample *sample)
{
    u64 to_ns = selection_end_ns(selection);
    if (sample->state == STATE_ON_CPU || sample->suspended_tasks)
        return sample->time_ns >= selection->from_ns && sample->time_ns < to_ns;

    u64 start_ns = max_u64(sample->time_ns, selection->from_ns);
    u64 end_ns = min_u64(sample->time_ns + sample->weight, to_ns);
    sample->time_ns = start_ns;
    sample->weight = end_ns - start_ns;
    return start_ns < end_ns;
}

bool selection_wants_heap(const struct selection *selection)
{
    for (enum heap_measure heap = HEAP_ALLOCATED; heap <= HEAP_LIVE; heap++) {
        if (selection->measure == MEASURE_TYPED &&
            text_equal(selection->type_name, heap_measure_name(heap)))
            return true;
    }
    return false;
}
