#include "engine/event/call_filter.h"

#include <errno.h>
#include <sched.h>

#include "base/scope.h"
#include "engine/perf_syscall.h"

// The kernel's own "not supported", which has no name in user space.
enum { ENOTSUPP = 524 };

struct call_filter call_filter_new(const struct event_spec *event)
{
    return (struct call_filter){ .event = event, .anchor_fd = -1, .pins = map_of(u32, int) };
}

void call_filter_free(struct call_filter *filter)
{
    for (struct map_entry entry = { 0 }; map_next(&filter->pins, &entry);)
        fd_close(entry.value);
    map_free(&filter->pins);
    for (size_t i = 0; i < filter->fds.count; i++)
        close(filter->fds.items[i]);
    vector_free(&filter->fds);
    fd_close(&filter->anchor_fd);
}

static struct perf_event_attr filter_attributes(const struct call_filter *filter)
{
    struct perf_event_attr attributes = event_attributes(filter->event);
    attributes.disabled = 1;
    return attributes;
}

// At a switch between a task and its heir the kernel swaps their events, but the filter goes by the
// task that each was made for. If one of the two then ends, the other loses its breakpoints. From
// Linux 6.12, events whose samples hold a count are not swapped. Before that, each process is
// pinned by one more event, which is not inherited.
static int open_inherited(struct call_filter *filter, int tid)
{
    struct perf_event_attr attributes = filter_attributes(filter);
    attributes.inherit = 1;
    attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ;
    int fd = filter->needs_pins ? -1 : perf_event_open(&attributes, tid, (u32)-1, 0);
    filter->needs_pins |= fd < 0 && errno == EINVAL;
    attributes.sample_type = 0;
    return filter->needs_pins ? perf_event_open(&attributes, tid, (u32)-1, 0) : fd;
}

struct error *call_filter_follow(struct call_filter *filter, int pid, unsigned long flags)
{
    struct perf_event_attr attributes = filter_attributes(filter);
    bool is_thread = pid >= 0 && !flags;
    if (filter->anchor_fd < 0)
        filter->anchor_fd = is_thread ? perf_event_open(&attributes, pid, (u32)-1, 0)
                                      : perf_event_open(&attributes, -1, (u32)sched_getcpu(), 0);
    int fd = filter->anchor_fd;
    if (fd >= 0 && is_thread && (fd = open_inherited(filter, pid)) >= 0)
        vector_push(&filter->fds, fd);
    if (fd >= 0 || errno == ESRCH)
        return NULL;
    if (errno == ENOTSUPP || errno == ENOEXEC)
        return error_new("the kernel cannot probe the first instruction of %s",
                         filter->event->type.name);
    return error_from_errno("cannot set up %s", filter->event->type.name);
}

void call_filter_note(struct call_filter *filter, struct collector *collector, u32 pid)
{
    if (!filter->needs_pins)
        return;
    const struct process *process = collector_process(collector, pid, UINT64_MAX);
    int *pin = map_find(&filter->pins, &pid);
    bool lives = process && !process->end_ns;
    if (pin && !lives) {
        fd_close(pin);
        map_remove(&filter->pins, &pid);
    } else if (!pin && lives) {
        struct perf_event_attr attributes = filter_attributes(filter);
        *(int *)map_insert(&filter->pins, &pid, NULL) =
            perf_event_open(&attributes, (int)pid, (u32)-1, 0);
    }
}
