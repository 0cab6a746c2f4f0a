// The tracer's thread.
#include <fcntl.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/scope.h"
#include "engine/ptrace/internal.h"
#include "engine/realtime_thread.h"

#define LOOK_WAIT_NS (250 * NS_PER_MS)
#define LAST_STOPS_WAIT_NS (500 * NS_PER_MS)

// A command's exec, and the children that it starts at once, are looked for more often.
#define START_NS (50 * NS_PER_MS)
#define START_INTERVAL_NS NS_PER_MS

// The kernel sends SIGCHLD for each stop, and our other threads do to be heard.
static void await_signal(u64 until_ns)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    u64 left_ns = until_ns - min_u64(until_ns, clock_now_ns());
    struct timespec timeout = timespec_from_ns(left_ns);
    sigtimedwait(&signals, NULL, &timeout);
}

// From half a period to one and a half, so that a tick's phase in a periodic program says nothing
// of the next one's. The number of samples follows from CPU time, and not from this.
static u64 next_tick_ns(const struct tracer *tracer, u64 tick_ns)
{
    u64 now_ns = clock_now_ns();
    u64 interval_ns =
        tracer->period_ns / 2 + hash_bytes(&now_ns, sizeof(now_ns)) % tracer->period_ns;
    return tick_ns + interval_ns > now_ns ? tick_ns + interval_ns : now_ns + interval_ns;
}

static void run_until_told(struct tracer *tracer)
{
    u64 start_ns = clock_now_ns();
    u64 tick_ns = next_tick_ns(tracer, start_ns);
    while (!__atomic_load_n(&tracer->must_end, __ATOMIC_ACQUIRE) && !tracer->target_has_ended) {
        if (tracer->options.may_pause && tracer_serve(tracer, 0))
            continue;
        u32 wanted_pid = __atomic_exchange_n(&tracer->wanted_pid, 0, __ATOMIC_ACQ_REL);
        if (wanted_pid) {
            tracer_look_closely(tracer, wanted_pid);
            sem_post(&tracer->looked);
        }
        u64 now_ns = clock_now_ns();
        bool is_starting = now_ns < start_ns + START_NS;
        if (now_ns >= tick_ns || is_starting)
            tracer_look(tracer);
        if (now_ns >= tick_ns) {
            tracer_sample_due(tracer);
            tick_ns = next_tick_ns(tracer, tick_ns);
        }
        tracer_sweep(tracer);
        await_signal(is_starting ? min_u64(tick_ns, now_ns + START_INTERVAL_NS) : tick_ns);
    }
}

// A thread that was interrupted and is let go before its stop could see an EINTR.
static void serve_last_stops(struct tracer *tracer)
{
    u64 until_ns = clock_now_ns() + LAST_STOPS_WAIT_NS;
    while (tracer->interrupted_count && clock_now_ns() < until_ns) {
        for (size_t i = 0; i < tracer->processes.count; i++) {
            const traced_threads *threads = &tracer->processes.items[i]->threads;
            for (size_t j = 0; j < threads->count; j++) {
                if (threads->items[j]->is_interrupted)
                    tracer_serve(tracer, threads->items[j]->tid);
            }
        }
        if (tracer->interrupted_count)
            await_signal(min_u64(until_ns, clock_now_ns() + tracer->period_ns));
    }
}

static void *run(void *context)
{
    struct tracer *tracer = context;
    realtime_thread_hurry();
    tracer_start_accounting(tracer);
    struct error *err = tracer->failure = tracer_attach(tracer);
    sem_post(&tracer->attached);
    if (!err) {
        run_until_told(tracer);
        serve_last_stops(tracer);
        while (tracer->target_has_ended && !__atomic_load_n(&tracer->must_end, __ATOMIC_ACQUIRE))
            await_signal(clock_now_ns() + NS_PER_S); // Until then it may not have been reaped.
        tracer_look(tracer);
        tracer_finish_accounting(tracer);
    }
    tracer_forget_all(tracer);
    return NULL;
}

static struct tracer *tracer_new(const struct source_options *options, struct event_queue *queue)
{
    struct tracer *tracer = alloc_new(struct tracer);
    tracer->options = *options;
    tracer->queue = queue;
    tracer->period_ns = NS_PER_S / options->rate_hz;
    tracer->lag_ns = schedstat_lag_ns();
    sem_init(&tracer->attached, 0, 0);
    sem_init(&tracer->looked, 0, 0);
    tracer->by_pid = map_of(u32, struct traced_process *);
    tracer->by_tid = map_of(u32, struct traced_thread *);
    modules_init(&tracer->modules, NULL, 0);
    tracer->modules.read_ahead_room = 0; // It wants no names.
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    tracer->spare_fds = files.rlim_cur / 2;
    tracer->newest_id_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    tracer->copies = copied_memory_new();
    return tracer;
}

static void release(struct tracer *tracer)
{
    pthread_sigmask(SIG_SETMASK, &tracer->caller_signals, NULL);
    vector_free(&tracer->processes);
    vector_free(&tracer->due);
    vector_free(&tracer->on_cpu);
    map_free(&tracer->by_pid);
    map_free(&tracer->by_tid);
    modules_free(&tracer->modules);
    copied_memory_free(&tracer->copies);
    fd_close(&tracer->newest_id_fd);
    sem_destroy(&tracer->attached);
    sem_destroy(&tracer->looked);
    free(tracer);
}

struct error *tracer_start(const struct source_options *options, struct event_queue *queue,
                           struct tracer **out)
{
    struct tracer *tracer = tracer_new(options, queue);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &signals, &tracer->caller_signals);
    signal(SIGCHLD, SIG_DFL); // Were it ignored, no stop would be announced.

    struct error *err = realtime_thread_start(&tracer->thread, run, tracer);
    if (err) {
        release(tracer);
        return err;
    }
    while (sem_wait(&tracer->attached) < 0)
        continue;
    err = tracer->failure;
    if (err)
        tracer_free(tracer);
    else
        *out = tracer;
    return err;
}

void tracer_request_look(struct tracer *tracer, u32 pid)
{
    while (sem_trywait(&tracer->looked) == 0) // From a look that came too late.
        continue;
    __atomic_store_n(&tracer->wanted_pid, pid, __ATOMIC_RELEASE);
    pthread_kill(tracer->thread, SIGCHLD);
    struct timespec until = clock_deadline(clock_now_ns() + LOOK_WAIT_NS);
    if (!__atomic_load_n(&tracer->target_has_ended, __ATOMIC_ACQUIRE))
        sem_clockwait(&tracer->looked, CLOCK_MONOTONIC, &until);
}

void tracer_free(struct tracer *tracer)
{
    if (!tracer)
        return;
    __atomic_store_n(&tracer->must_end, true, __ATOMIC_RELEASE);
    pthread_kill(tracer->thread, SIGCHLD);
    pthread_join(tracer->thread, NULL);
    release(tracer);
}
