#include "engine/perf_event/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

#include "base/file.h"
#include "base/scope.h"
#include "engine/explain_denial.h"
#include "target/proc/procfs.h"

enum { SMALLEST_RING_BYTES = 16 << 10 };

// A ring has one page of header, and a power of two of pages of data.
static size_t page_bytes(void)
{
    return (size_t)getpagesize();
}

struct perf_event_attr perf_dummy_attributes(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

u32 perf_rate_limit_hz(void)
{
    return (u32)procfs_setting("/proc/sys/kernel/perf_event_max_sample_rate", INT32_MAX);
}

struct error *perf_check_rate(u32 rate_hz)
{
    u32 limit = perf_rate_limit_hz();
    if (rate_hz <= limit)
        return NULL;
    struct error *err = error_new("the kernel allows at most %u samples a second", limit);
    err->code = ERANGE;
    return error_hint(err, "Lower --rate, or raise the sysctl kernel.perf_event_max_sample_rate.");
}

static void close_rings(struct perf_rings *rings)
{
    for (size_t i = 0; i < rings->rings.count; i++) {
        struct perf_ring *ring = &rings->rings.items[i];
        if (ring->page != MAP_FAILED)
            munmap(ring->page, page_bytes() + rings->data_size);
        close(ring->fd);
    }
    vector_free(&rings->rings);
}

// Each ring belongs to an event on ourselves that writes nothing, so that it outlives any thread
// of the target. Sets *too_large if it fails for that.
static struct error *open_ring(struct perf_rings *rings, u32 cpu, u32 wake_share, bool *too_large)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .watermark = 1,
        .wakeup_watermark = wake_share ? (u32)(rings->data_size / wake_share) : 1,
    };
    int fd = perf_event_open(&attributes, 0, cpu, 0);
    if (fd < 0)
        return explain_denied_perf(errno, false);
    void *page =
        mmap(NULL, page_bytes() + rings->data_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int code = errno;
    vector_push(&rings->rings, (struct perf_ring){ fd, cpu, page });
    *too_large = page == MAP_FAILED && (code == EPERM || code == ENOMEM);
    return page == MAP_FAILED ? explain_denied_rings(code) : NULL;
}

struct error *perf_rings_open(struct perf_rings *rings, size_t data_size, u32 wake_share,
                              int epoll_fd)
{
    *rings = (struct perf_rings){ .data_size = max_u64(data_size, page_bytes()) };
    struct error *err = perf_ring_cpus(&rings->cpus);
    while (!err && rings->rings.count < rings->cpus.count) {
        bool too_large = false;
        err = open_ring(rings, rings->cpus.items[rings->rings.count], wake_share, &too_large);
        if (too_large && rings->data_size > max_u64(SMALLEST_RING_BYTES, page_bytes())) {
            error_free(take(err));
            close_rings(rings);
            rings->data_size /= 2;
        }
    }
    for (size_t i = 0; !err && epoll_fd >= 0 && i < rings->rings.count; i++) {
        struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
        if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, rings->rings.items[i].fd, &wanted) < 0)
            err = error_from_errno("cannot watch a perf ring");
    }
    return err;
}

void perf_rings_close_events(struct perf_rings *rings)
{
    for (size_t i = 0; i < rings->event_fds.count; i++)
        close(rings->event_fds.items[i]);
    vector_free(&rings->event_fds);
    for (size_t i = 0; i < rings->cpu_events.count; i++) {
        struct perf_cpu_event *event = &rings->cpu_events.items[i];
        fd_close(&event->fd);
        if (event->wanted.flags)
            close(event->wanted.pid);
    }
    vector_free(&rings->cpu_events);
}

void perf_rings_close(struct perf_rings *rings)
{
    perf_rings_close_events(rings);
    close_rings(rings);
    vector_free(&rings->cpus);
}

// An event hangs up once its task has ended, and all that inherited it have too.
static void close_ended_events(struct perf_rings *rings)
{
    size_t kept = 0;
    for (size_t i = 0; i < rings->event_fds.count; i++) {
        struct pollfd event = { .fd = rings->event_fds.items[i] };
        if (poll(&event, 1, 0) > 0 && event.revents & POLLHUP)
            close(event.fd);
        else
            rings->event_fds.items[kept++] = event.fd;
    }
    rings->event_fds.count = rings->swept_count = kept;
}

// *fd is -1 if the thread has gone, or the CPU is offline.
static struct error *subscribe(const struct perf_rings *rings, const struct perf_ring *ring,
                               struct perf_subscription wanted, int *fd)
{
    *fd = perf_event_open(&wanted.attributes, wanted.pid, ring->cpu, wanted.flags);
    if (*fd < 0 && (errno == ESRCH || errno == ENODEV))
        return NULL;
    if (*fd < 0 && errno == EMFILE)
        return error_hint(error_from_errno("cannot follow every thread on every CPU"),
                          "Raise the limit on open files: ulimit -Hn");
    if (*fd < 0)
        return error_from_errno("cannot subscribe to the target's events");
    if (rings->on_open)
        rings->on_open(rings->context, wanted.tag, *fd);
    if (ioctl(*fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
        return error_from_errno("cannot connect a perf event to its ring");
    return NULL;
}

struct perf_ring *perf_rings_find(const struct perf_rings *rings, u32 cpu)
{
    for (size_t i = 0; i < rings->rings.count; i++) {
        if (rings->rings.items[i].cpu == cpu)
            return &rings->rings.items[i];
    }
    return NULL;
}

struct error *perf_rings_revive(struct perf_rings *rings, u32 cpu)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < rings->cpu_events.count; i++) {
        struct perf_cpu_event *event = &rings->cpu_events.items[i];
        if (event->cpu != cpu)
            continue;
        fd_close(&event->fd);
        err = subscribe(rings, perf_rings_find(rings, cpu), event->wanted, &event->fd);
    }
    return err;
}

static struct error *add_cpu_events(struct perf_rings *rings, struct perf_subscription wanted)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < rings->rings.count; i++) {
        struct perf_cpu_event event = { wanted, rings->rings.items[i].cpu, -1 };
        if (wanted.flags && (event.wanted.pid = fcntl(wanted.pid, F_DUPFD_CLOEXEC, 0)) < 0)
            return error_from_errno("cannot keep the cgroup open");
        err = subscribe(rings, &rings->rings.items[i], wanted, &event.fd);
        vector_push(&rings->cpu_events, event);
    }
    return err;
}

struct error *perf_rings_add(struct perf_rings *rings, struct perf_event_attr attributes, int pid,
                             unsigned long flags)
{
    return perf_rings_add_tagged(rings, (struct perf_subscription){ attributes, pid, flags, 0 });
}

// An inherited event can only write to a ring if it is bound to that ring's CPU.
struct error *perf_rings_add_tagged(struct perf_rings *rings, struct perf_subscription wanted)
{
    wanted.attributes.inherit = wanted.pid >= 0 && !wanted.flags;
    wanted.attributes.use_clockid = 1;
    wanted.attributes.clockid = CLOCK_MONOTONIC;
    if (!wanted.attributes.inherit)
        return add_cpu_events(rings, wanted);

    if (rings->event_fds.count > 2 * rings->swept_count)
        close_ended_events(rings);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < rings->rings.count; i++) {
        int fd;
        err = subscribe(rings, &rings->rings.items[i], wanted, &fd);
        if (fd >= 0)
            vector_push(&rings->event_fds, fd);
    }
    return err;
}

size_t perf_ring_filled(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) - ring->page->data_tail;
}

void perf_ring_peek(const struct perf_ring *ring, size_t offset, size_t size, struct buffer *out)
{
    if (!size)
        return;
    const u8 *data = (const u8 *)ring->page + page_bytes();
    size_t start = (ring->page->data_tail + offset) % ring->page->data_size;
    size_t before_wrap = min_u64(size, ring->page->data_size - start);
    buffer_add(out, data + start, before_wrap);
    buffer_add(out, data, size - before_wrap);
}

void perf_ring_drop(struct perf_ring *ring, size_t size)
{
    __atomic_store_n(&ring->page->data_tail, ring->page->data_tail + size, __ATOMIC_RELEASE);
}
