#include "capture/perf_event.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/scope.h"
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
    return error_hint(error_new("the kernel allows at most %ld samples a second", limit),
                      "Lower --rate, or raise the sysctl kernel.perf_event_max_sample_rate.");
}

struct error *perf_ring_open(struct perf_ring *ring, int fd, size_t data_size)
{
    *ring = (struct perf_ring){ .fd = fd };
    for (;; data_size /= 2) {
        void *page = mmap(NULL, PAGE_BYTES + data_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (page != MAP_FAILED) {
            ring->page = page;
            ring->data_size = data_size;
            return NULL;
        }
        if ((errno != EPERM && errno != ENOMEM) || data_size <= SMALLEST_RING)
            return error_hint(error_from_errno("cannot map a perf ring"),
                              "Raise the limit on locked memory: ulimit -l");
    }
}

void perf_ring_close(struct perf_ring *ring)
{
    if (ring->page)
        munmap(take(ring->page), PAGE_BYTES + ring->data_size);
    fd_close(&ring->fd);
}

void perf_ring_take(struct perf_ring *ring, struct buffer *out)
{
    u64 head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    u64 tail = ring->page->data_tail;
    if (head == tail)
        return;
    const u8 *data = (const u8 *)ring->page + PAGE_BYTES;
    size_t start = tail % ring->data_size;
    size_t before_wrap = min_u64(head - tail, ring->data_size - start);
    buffer_add(out, data + start, before_wrap);
    buffer_add(out, data, head - tail - before_wrap);
    __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
}
