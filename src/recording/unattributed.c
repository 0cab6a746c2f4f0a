#include "recording/unattributed.h"

#include "base/text.h"

#define CAUSE(name)                      \
    {                                    \
        name, "[unattributed: " name "]" \
    }

// Files hold the marks, so their spelling is part of the format.
static const struct {
    const char *name, *mark;
} causes[UNATTRIBUTED_CAUSE_COUNT] = {
    [UNATTRIBUTED_SHORT_THREADS] = CAUSE("short threads"),
    [UNATTRIBUTED_KERNEL] = CAUSE("in the kernel"),
    [UNATTRIBUTED_THROTTLED] = CAUSE("throttled"),
    [UNATTRIBUTED_LATE] = CAUSE("recorder was late"),
    [UNATTRIBUTED_CPU_OFFLINE] = CAUSE("CPU was offline"),
    [UNATTRIBUTED_FORBIDDEN] = CAUSE("may not be read"),
    [UNATTRIBUTED_NO_PAUSE] = CAUSE("no safe pause"),
    [UNATTRIBUTED_STACK_CHANGED] = CAUSE("stack changed while read"),
};

const char *unattributed_cause_name(enum unattributed_cause cause)
{
    return causes[cause].name;
}

const char *unattributed_mark(enum unattributed_cause cause)
{
    return causes[cause].mark;
}

bool unattributed_cause_of(const struct tables *tables, stack_id stack,
                           enum unattributed_cause *out)
{
    struct stack_row row = tables->stacks.items[stack];
    if (!stack || row.parent)
        return false;
    struct function_row function = tables_frame_function(tables, row.frame);
    if (function.kind != FUNCTION_MARK)
        return false;
    for (*out = 0; *out < UNATTRIBUTED_CAUSE_COUNT; ++*out) {
        if (text_equal(tables_text(tables, function.name), causes[*out].mark))
            return true;
    }
    return false;
}

bool unattributed_is_untimed(const struct tables *tables, stack_id stack)
{
    enum unattributed_cause cause;
    return unattributed_cause_of(tables, stack, &cause) && cause != UNATTRIBUTED_NO_PAUSE &&
           cause != UNATTRIBUTED_STACK_CHANGED;
}

bool unattributed_add(struct unattributed_time *time, const struct recording *recording,
                      const struct sample *sample, u64 *periods)
{
    enum unattributed_cause cause;
    if (sample->type || sample->state != STATE_ON_CPU ||
        !unattributed_cause_of(&recording->tables, sample->stack, &cause))
        return false;
    u64 period_ns = NS_PER_S / recording->files.items[0].rate_hz;
    u64 before_ns = time->by_cause_ns[cause] + period_ns / 2;
    *periods = (before_ns + sample->weight) / period_ns - before_ns / period_ns;
    time->by_cause_ns[cause] += sample->weight;
    time->total_ns += sample->weight;
    return true;
}
