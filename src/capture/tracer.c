// The tracer's thread.
#include <sys/resource.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/scope.h"
#include "capture/prompt_thread.h"
#include "capture/tracer_state.h"

#define IDLE_WAIT_NS NS_PER_S
#define LAST_STOPS_WAIT_NS (500 * NS_PER_MS)
#define MODULE_KEEP_NS (60 * NS_PER_S)

// The kernel sends SIGCHLD for each stop, and our other threads do to be heard.
static void await_signal(u64 until_ns)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    u64 left_ns = until_ns - min_u64(until_ns, clock_now_ns());
    struct timespec timeout = { (time_t)(left_ns / NS_PER_S), (long)(left_ns % NS_PER_S) };
    sigtimedwait(&signals, NULL, &timeout);
}

// False if the tracer is to end.
static bool take_orders(struct tracer *tracer)
{
    pthread_mutex_lock(&tracer->lock);
    __typeof__(tracer->hand_overs) orders = tracer->hand_overs;
    tracer->hand_overs = (__typeof__(orders)){ 0 };
    bool must_end = tracer->must_end;
    pthread_mutex_unlock(&tracer->lock);

    for (size_t i = 0; i < orders.count; i++)
        tracer_accept(tracer, orders.items[i]);
    vector_free(&orders);
    return !must_end && !tracer->target_has_ended;
}

// A little less than a period, and no simple fraction of it. In step with a profiler that samples
// at our rate, we would hold the CPU at each of its ticks, and it would never meet its target.
// The number of samples follows from CPU time, and not from this.
static u64 tick_interval_ns(const struct tracer *tracer)
{
    return tracer->period_ns * 938 / 1000;
}

static void run_until_told(struct tracer *tracer)
{
    u64 interval_ns = tick_interval_ns(tracer);
    u64 tick_ns = clock_now_ns() + interval_ns;
    u64 sweep_ns = tick_ns + MODULE_KEEP_NS;
    while (take_orders(tracer)) {
        bool served = tracer_serve(tracer, 0);
        u64 now_ns = clock_now_ns();
        if (now_ns >= tick_ns) {
            tracer_tick(tracer);
            tracer_sweep(tracer);
            tick_ns += ((clock_now_ns() - tick_ns) / interval_ns + 1) * interval_ns;
        } else if (!served && !tracer->target_has_ended) {
            await_signal(tracer->processes.count ? tick_ns : now_ns + IDLE_WAIT_NS);
        }
        if (now_ns >= sweep_ns) {
            modules_sweep(&tracer->modules, now_ns - MODULE_KEEP_NS);
            sweep_ns = now_ns + MODULE_KEEP_NS;
        }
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

static void forget_all(struct tracer *tracer)
{
    tracer->on_request = true; // They have not ended, so the collector must hear nothing of this.
    for (size_t i = 0; i < tracer->processes.count; i++)
        tracer_accept(tracer, (struct hand_over){ .pid = tracer->processes.items[i]->pid });
    tracer_sweep(tracer);
}

static void *run(void *context)
{
    struct tracer *tracer = context;
    prompt_thread_hurry();
    struct error *err = tracer->failure = tracer->on_request ? NULL : tracer_attach(tracer);
    sem_post(&tracer->attached);
    if (!err)
        run_until_told(tracer);
    serve_last_stops(tracer);
    forget_all(tracer);
    return NULL;
}

static struct tracer *tracer_new(const struct source_options *options, bool on_request,
                                 struct event_queue *queue)
{
    struct tracer *tracer = memory_new(struct tracer);
    tracer->options = *options;
    tracer->on_request = on_request;
    tracer->queue = queue;
    tracer->period_ns = NS_PER_S / options->rate_hz;
    tracer->lag_ns = thread_meter_lag_ns();
    sem_init(&tracer->attached, 0, 0);
    pthread_mutex_init(&tracer->lock, NULL);
    tracer->by_pid = map_of(u32, struct traced_process *);
    tracer->by_tid = map_of(u32, struct traced_thread *);
    modules_init(&tracer->modules, NULL, 0);
    struct rlimit files = { 0 };
    getrlimit(RLIMIT_NOFILE, &files);
    tracer->spare_fds = files.rlim_cur / 2;
    tracer->newest_id_fd = -1;
    tracer->copies = copied_memory_new();
    return tracer;
}

static void release(struct tracer *tracer)
{
    pthread_sigmask(SIG_SETMASK, &tracer->caller_signals, NULL);
    vector_free(&tracer->hand_overs);
    vector_free(&tracer->processes);
    vector_free(&tracer->due);
    map_free(&tracer->by_pid);
    map_free(&tracer->by_tid);
    modules_free(&tracer->modules);
    copied_memory_free(&tracer->copies);
    fd_close(&tracer->newest_id_fd);
    pthread_mutex_destroy(&tracer->lock);
    sem_destroy(&tracer->attached);
    free(tracer);
}

struct error *tracer_start(const struct source_options *options, bool on_request,
                           struct event_queue *queue, struct tracer **out)
{
    struct tracer *tracer = tracer_new(options, on_request, queue);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &signals, &tracer->caller_signals);
    signal(SIGCHLD, SIG_DFL); // Were it ignored, no stop would be announced.

    struct error *err = prompt_thread_start(&tracer->thread, run, tracer);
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

static void order(struct tracer *tracer, struct hand_over hand_over)
{
    pthread_mutex_lock(&tracer->lock);
    vector_push(&tracer->hand_overs, hand_over);
    pthread_mutex_unlock(&tracer->lock);
    pthread_kill(tracer->thread, SIGCHLD);
}

void tracer_hand_over(struct tracer *tracer, u32 pid, u64 since_ns)
{
    order(tracer, (struct hand_over){ pid, true, since_ns });
}

void tracer_take_back(struct tracer *tracer, u32 pid)
{
    order(tracer, (struct hand_over){ .pid = pid });
}

void tracer_free(struct tracer *tracer)
{
    if (!tracer)
        return;
    pthread_mutex_lock(&tracer->lock);
    tracer->must_end = true;
    pthread_mutex_unlock(&tracer->lock);
    pthread_kill(tracer->thread, SIGCHLD);
    pthread_join(tracer->thread, NULL);
    release(tracer);
}
