#include "dump/live/thread_clock.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/scope.h"

// Longer than it takes the thread to get back from the scheduler to its own code.
#define PERIOD_NS (100 * NS_PER_US)

// The copy only has to show that the stack is still the same. A ring has a page of its own on top.
enum { COPY_BYTES = 3584, RING_PAGES = 1 + 2 };

static size_t ring_bytes(void)
{
    return RING_PAGES * (size_t)getpagesize();
}

bool thread_clock_open(struct thread_clock *clock, u32 tid)
{
    struct perf_event_attr attributes = clock_sample_attributes(PERIOD_NS, COPY_BYTES);
    attributes.disabled = attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    attributes.wakeup_events = 1;
    scoped(fd_close) int fd = perf_event_open(&attributes, (int)tid, (u32)-1, 0);
    void *page =
        fd < 0 ? MAP_FAILED : mmap(NULL, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return false;
    clock->ring = (struct perf_ring){ .fd = take_fd(&fd), .page = page };
    return ioctl(clock->ring.fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
}

struct taken_sample *thread_clock_take(struct thread_clock *clock)
{
    scoped(buffer_free) struct buffer scratch = { 0 };
    struct clock_record record;
    for (; clock->ring.page && clock_record_peek(&clock->ring, &scratch, &record);
         perf_ring_drop(&clock->ring, record.size)) {
        if (record.type == PERF_RECORD_SAMPLE)
            return clock_sample_read(&clock->ring, &record, &scratch);
    }
    return NULL;
}

void thread_clock_close(struct thread_clock *clock)
{
    if (clock->ring.page) {
        munmap(clock->ring.page, ring_bytes());
        close(clock->ring.fd);
    }
    *clock = (struct thread_clock){ 0 };
}
