#include "capture/perf_event.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/file.h"
#include "base/scope.h"
#include "capture/obstacle.h"
#include "target/procfs.h"

enum { PAGE_BYTES = 4096, SMALLEST_RING = 4 * PAGE_BYTES };

int perf_event_open(struct perf_event_attr *attributes, int pid, u32 cpu, unsigned long flags)
{
    attributes->size = sizeof(*attributes);
    return (int)syscall(SYS_perf_event_open, attributes, pid, (int)cpu, -1,
                        flags | PERF_FLAG_FD_CLOEXEC);
}

struct error *perf_online_cpus(u32_vector *out)
{
    static const char path[] = "/sys/devices/system/cpu/online";

    scoped(buffer_free) struct buffer text = { 0 };
    if (!file_read(path, 1 << 16, &text))
        return error_from_errno("cannot read %s", path);
    // Like "0-3,8,10-11".
    for (char *at = (char *)buffer_text(&text); *at >= '0' && *at <= '9'; at += *at == ',') {
        u32 first = (u32)strtoul(at, &at, 10);
        u32 last = *at == '-' ? (u32)strtoul(at + 1, &at, 10) : first;
        for (u32 cpu = first; cpu <= last; cpu++)
            vector_push(out, cpu);
    }
    return out->count ? NULL : error_new("%s lists no CPU", path);
}

struct error *perf_check_rate(u32 rate_hz)
{
    long limit = procfs_setting("/proc/sys/kernel/perf_event_max_sample_rate", rate_hz);
    if (rate_hz <= limit)
        return NULL;
    struct error *err = error_new("the kernel allows at most %ld samples a second", limit);
    err->code = ERANGE;
    return error_hint(err, "Lower --rate, or raise the sysctl kernel.perf_event_max_sample_rate.");
}

static void close_rings(struct perf_rings *rings)
{
    for (size_t i = 0; i < rings->rings.count; i++) {
        struct perf_ring *ring = &rings->rings.items[i];
        if (ring->page != MAP_FAILED)
            munmap(ring->page, PAGE_BYTES + rings->data_size);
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
        return obstacle_to_perf(errno, false);
    void *page =
        mmap(NULL, PAGE_BYTES + rings->data_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int code = errno;
    vector_push(&rings->rings, (struct perf_ring){ fd, cpu, page });
    *too_large = page == MAP_FAILED && (code == EPERM || code == ENOMEM);
    return page == MAP_FAILED ? obstacle_to_rings(code) : NULL;
}

struct error *perf_rings_open(struct perf_rings *rings, size_t data_size, u32 wake_share,
                              int epoll_fd)
{
    *rings = (struct perf_rings){ .data_size = data_size };
    struct error *err = perf_online_cpus(&rings->cpus);
    while (!err && rings->rings.count < rings->cpus.count) {
        bool too_large = false;
        err = open_ring(rings, rings->cpus.items[rings->rings.count], wake_share, &too_large);
        if (too_large && rings->data_size > SMALLEST_RING) {
            error_free(take(err));
            close_rings(rings);
            rings->data_size /= 2;
        }
    }
    for (size_t i = 0; !err && i < rings->rings.count; i++) {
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

// An inherited event can only write to a ring if it is bound to that ring's CPU.
struct error *perf_rings_add(struct perf_rings *rings, struct perf_event_attr attributes, int pid,
                             unsigned long flags)
{
    if (rings->event_fds.count > 2 * rings->swept_count)
        close_ended_events(rings);
    attributes.inherit = pid >= 0 && !flags;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    for (size_t i = 0; i < rings->rings.count; i++) {
        const struct perf_ring *ring = &rings->rings.items[i];
        int fd = perf_event_open(&attributes, pid, ring->cpu, flags);
        if (fd < 0 && errno == ESRCH)
            return NULL;
        if (fd < 0 && errno == EMFILE)
            return error_hint(error_from_errno("cannot follow every thread on every CPU"),
                              "Raise the limit on open files: ulimit -Hn");
        if (fd < 0)
            return error_from_errno("cannot subscribe to the target's events");
        vector_push(&rings->event_fds, fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
            return error_from_errno("cannot connect a perf event to its ring");
    }
    return NULL;
}

size_t perf_ring_filled(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) - ring->page->data_tail;
}

void perf_ring_peek(const struct perf_ring *ring, size_t offset, size_t size, struct buffer *out)
{
    if (!size)
        return;
    const u8 *data = (const u8 *)ring->page + PAGE_BYTES;
    size_t start = (ring->page->data_tail + offset) % ring->page->data_size;
    size_t before_wrap = min_u64(size, ring->page->data_size - start);
    buffer_add(out, data + start, before_wrap);
    buffer_add(out, data, size - before_wrap);
}

void perf_ring_drop(struct perf_ring *ring, size_t size)
{
    __atomic_store_n(&ring->page->data_tail, ring->page->data_tail + size, __ATOMIC_RELEASE);
}
