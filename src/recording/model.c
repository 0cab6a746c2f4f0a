#include "recording/model.h"

#include <stdio.h>

enum stack_status stack_end_status(enum stack_end end)
{
    if (end == END_ROOT)
        return STACK_COMPLETE;
    bool is_cut = end == END_TOO_DEEP || end == END_COPY_EXHAUSTED || end == END_NOT_PAUSED;
    return is_cut ? STACK_TRUNCATED : STACK_ERROR;
}

struct phrase stack_end_phrase(enum stack_end end, const char *language)
{
    static const char *const reasons[STACK_END_COUNT] = {
        [END_ROOT] = "",
        [END_TOO_DEEP] = "deeper than the frame limit",
        [END_COPY_EXHAUSTED] = "beyond the copy of the stack",
        [END_NO_UNWIND_INFO] = "no unwind information",
        [END_UNREADABLE_STACK] = "unreadable stack memory",
        [END_UNMAPPED_CODE] = "address outside all code",
        [END_BAD_FRAME] = "implausible frame",
        [END_CODE_CHANGED] = "code was mapped during the walk",
        [END_UNREADABLE_FILE] = "unreadable or corrupt file",
        [END_UNKNOWN] = "unknown reason",
        [END_NO_FRAME_POINTER] = "code without frame pointers",
        [END_NOT_PAUSED] = "native frames cannot be read without a pause",
        [END_LINK_UNKNOWN] = "return address in a register of a blocked thread",
        [END_FRAME_SIZE_UNKNOWN] = "frame of variable size in a blocked thread",
        [END_MISSING_FRAMES] = "frames missing next to generated code",
    };
    struct phrase out;
    if (end == END_MANAGED_UNREADABLE)
        snprintf(out.text, sizeof(out.text), "unreadable %s frames", language);
    else if (end == END_MANAGED_MISMATCH)
        snprintf(out.text, sizeof(out.text), "%s frames do not fit the native stack", language);
    else
        snprintf(out.text, sizeof(out.text), "%s", reasons[end]);
    return out;
}

const char *stack_status_name(enum stack_status status)
{
    static const char *const names[] = { "complete", "truncated", "error" };
    return names[status];
}

const char *thread_state_name(enum thread_state state)
{
    static const char *const names[THREAD_STATE_COUNT] = {
        "running", "runnable", "sleeping", "blocked on I/O", "blocked on a lock", "blocked",
    };
    return names[state];
}

enum activity sample_activity(const struct sample *sample)
{
    return sample->gil == GIL_AWAITED ? ACTIVITY_GIL : (enum activity)sample->state;
}

const char *activity_name(enum activity activity)
{
    return activity == ACTIVITY_GIL ? "awaiting the GIL" : thread_state_name((u32)activity);
}

const char *waker_kind_name(enum waker_kind kind)
{
    static const char *const names[WAKER_KIND_COUNT] = {
        "unknown",
        "thread",
        "interrupt",
        "outside",
    };
    return names[kind];
}
