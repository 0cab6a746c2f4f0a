#include "engine/bpf/ticks.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/scope.h"
#include "bpf/shared.h"
#include "engine/perf_event/clock_period.h"
#include "engine/perf_event/ring.h"
#include "engine/realtime_thread.h"

// A period is kept for so many ticks and so long, at least. A change interrupts every CPU.
enum { TICKS_PER_PERIOD = 16, CHANGE_SHARE = 500 };
#define LEAST_KEPT_NS (400 * NS_PER_MS)

static void draw_period(struct bpf_ticks *ticks)
{
    ticks->tick_ns = clock_period_draw_ns(ticks->rate_hz, LEAST_KEPT_NS);
    bool is_slow = ticks->tick_ns > NS_PER_S / ticks->rate_hz;
    __atomic_store_n(&ticks->shared->slow_tick_ns, is_slow ? ticks->tick_ns : 0, __ATOMIC_RELAXED);
}

// Returns how long to keep the new one.
static u64 change_period(struct bpf_ticks *ticks)
{
    pthread_mutex_lock(&ticks->lock);
    u64 start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    draw_period(ticks);
    for (size_t cpu = 0; cpu < ticks->fds.count; cpu++) {
        if (ticks->fds.items[cpu] >= 0)
            ioctl(ticks->fds.items[cpu], PERF_EVENT_IOC_PERIOD, &ticks->tick_ns);
    }
    u64 cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    // Just after a tick, the timer has next to nothing to lose.
    u64 least_ns = max_u64(LEAST_KEPT_NS, min_u64(CHANGE_SHARE * cost_ns, NS_PER_S));
    u64 kept_ns = max_u64(TICKS_PER_PERIOD, least_ns / ticks->tick_ns) * ticks->tick_ns;
    pthread_mutex_unlock(&ticks->lock);
    return kept_ns;
}

static void *change_periods(void *context)
{
    struct bpf_ticks *ticks = context;
    for (u64 kept_ns = max_u64(LEAST_KEPT_NS, TICKS_PER_PERIOD * NS_PER_S / ticks->rate_hz);;) {
        u64 due_ns = clock_now_ns() + kept_ns;
        struct timespec due = clock_deadline(due_ns);
        if (sem_clockwait(&ticks->stop, CLOCK_MONOTONIC, &due) == 0)
            return NULL;
        kept_ns = change_period(ticks);
    }
}

// The ticks of an idle CPU are wanted too, since the program goes by the time between two.
static struct error *open_clock(struct bpf_ticks *ticks, u32 cpu)
{
    while (ticks->fds.count <= cpu)
        vector_push(&ticks->fds, -1);
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = ticks->tick_ns,
        .disabled = 1,
    };
    int *fd = &ticks->fds.items[cpu];
    fd_close(fd);
    *fd = perf_event_open(&attributes, -1, cpu, 0);
    if (*fd < 0) // Unless it has just gone offline.
        return errno == ENODEV ? NULL : error_from_errno("cannot open the clock of CPU %u", cpu);
    __atomic_store_n(&ticks->shared->clock_opened_ns, clock_now_ns(), __ATOMIC_RELAXED);
    if (ioctl(*fd, PERF_EVENT_IOC_SET_BPF, ticks->program_fd) < 0 ||
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
        return error_from_errno("cannot attach the BPF program to the clock");
    return NULL;
}

struct error *bpf_ticks_add_cpu(struct bpf_ticks *ticks, u32 cpu)
{
    if (!ticks->shared)
        return NULL;
    pthread_mutex_lock(&ticks->lock);
    struct error *err = open_clock(ticks, cpu);
    pthread_mutex_unlock(&ticks->lock);
    return err;
}

// A clock's program cannot be changed, so each is opened anew.
struct error *bpf_ticks_set_program(struct bpf_ticks *ticks, int program_fd)
{
    if (!ticks->shared)
        return NULL;
    pthread_mutex_lock(&ticks->lock);
    ticks->program_fd = program_fd;
    struct error *err = NULL;
    for (u32 cpu = 0; !err && cpu < ticks->fds.count; cpu++)
        err = ticks->fds.items[cpu] < 0 ? NULL : open_clock(ticks, cpu);
    pthread_mutex_unlock(&ticks->lock);
    return err;
}

struct error *bpf_ticks_start(struct bpf_ticks *ticks, struct shared_tables *shared, int program_fd,
                              u32 rate_hz, const u32_vector *cpus)
{
    *ticks = (struct bpf_ticks){ .shared = shared, .program_fd = program_fd, .rate_hz = rate_hz };
    pthread_mutex_init(&ticks->lock, NULL);
    sem_init(&ticks->stop, 0, 0);
    draw_period(ticks);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < cpus->count; i++)
        err = open_clock(ticks, cpus->items[i]);
    if (!err)
        err = realtime_thread_start(&ticks->thread, change_periods, ticks);
    ticks->has_thread = !err;
    return err;
}

void bpf_ticks_stop(struct bpf_ticks *ticks)
{
    if (!ticks->shared)
        return;
    if (ticks->has_thread) {
        sem_post(&ticks->stop);
        pthread_join(ticks->thread, NULL);
    }
    for (size_t cpu = 0; cpu < ticks->fds.count; cpu++)
        fd_close(&ticks->fds.items[cpu]);
    vector_free(&ticks->fds);
    sem_destroy(&ticks->stop);
    pthread_mutex_destroy(&ticks->lock);
    *ticks = (struct bpf_ticks){ 0 };
}
