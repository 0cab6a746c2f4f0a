#include "engine/bpf/source.h"

#include <bpf/bpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/collector_cpu_time.h"
#include "collect/collector_events.h"
#include "engine/bpf/internal.h"
#include "target/proc/procfs.h"

// So that a drain ends, and tables go out, even while records come faster than they are handled.
enum { ROUNDS_PER_DRAIN = 64 };
enum { ROUNDS_PER_LAST_DRAIN = 1024 }; // The largest ring holds fewer of the smallest samples.

// For a live view, waits that have not ended are collected this often, in at most this share of our
// time.
#define LISTING_INTERVAL_NS (250 * NS_PER_MS)
enum { LISTING_SHARE = 20 };

static void report_losses(struct bpf_source *bpf)
{
    u64 lost = __atomic_load_n(&bpf->shared->lost_samples, __ATOMIC_RELAXED);
    collector_lost(bpf->collector, (struct losses){ .samples = lost - bpf->reported_losses });
    bpf->reported_losses = lost;
    u64 skipped_ns = __atomic_exchange_n(&bpf->shared->skipped_ns, 0, __ATOMIC_RELAXED);
    collector_note_gap(bpf->collector, UNATTRIBUTED_THROTTLED, skipped_ns);
}

static int tick_program_fd(const struct bpf_source *bpf)
{
    return bpf_program__fd((bpf->reloaded ? bpf->reloaded : bpf->program)->progs.on_tick);
}

// The new on_resume is attached before the old one goes. Only the first to run takes the stack.
static struct error *load_walkers(struct bpf_source *bpf)
{
    struct sampler_bpf *program;
    struct error *err = bpf_load_walkers(bpf->program, bpf->walkers, &program);
    if (err)
        return err;
    if (bpf_object__attach_skeleton(program->skeleton) < 0) {
        err = error_from_errno("cannot attach to the scheduler's tracepoints");
        sampler_close(program);
        return err;
    }
    bpf_link__destroy(take(bpf->program->links.on_resume));
    sampler_close(bpf->reloaded);
    bpf->reloaded = program;
    err = bpf_events_hand_over(&bpf->events, program);
    return err ?: bpf_ticks_set_program(&bpf->ticks, tick_program_fd(bpf));
}

static void load_missing_walkers(struct bpf_source *bpf)
{
    if (!(bpf->tables.runtimes & ~bpf->walkers) || bpf->stopped_ns)
        return;
    bpf->walkers |= bpf->tables.runtimes;
    struct error *err = load_walkers(bpf);
    if (!err)
        return;
    err = error_wrap(err, "cannot load the walker of a runtime");
    collector_note(bpf->collector, err->message);
    error_free(err);
}

static void drain_rings(struct bpf_source *bpf)
{
    u32 rounds = bpf->stopped_ns ? ROUNDS_PER_LAST_DRAIN : ROUNDS_PER_DRAIN;
    for (u32 round = 0; round < rounds; round++) {
        u64 complete_ns = bpf->events_until_ns = side_band_drain(&bpf->band, bpf->collector);
        kernel_tables_publish(&bpf->tables, bpf->events_until_ns);
        bpf->round_records = bpf->round_copies = 0;
        bool emptied = ring_buffer__consume(bpf->ring) >= 0;
        kernel_tables_publish(&bpf->tables, bpf->events_until_ns);
        load_missing_walkers(bpf);
        report_losses(bpf);
        if (emptied) {
            collector_advance(bpf->collector, bpf->stopped_ns ? bpf->stopped_ns : complete_ns);
            break;
        }
    }
    if (__atomic_exchange_n(&bpf->shared->lacks_clocks, 0, __ATOMIC_RELAXED))
        collector_note(bpf->collector, "there were over 65,536 threads at once, and the waits of "
                                       "the others are missing");
}

static void deliver_open_waits(struct bpf_source *bpf)
{
    bpf_off_cpu_list(&bpf->waits);
    drain_rings(bpf);
    bpf_off_cpu_deliver(&bpf->waits, bpf->collector);
}

static void bpf_drain(struct source *source)
{
    struct bpf_source *bpf = (struct bpf_source *)source;
    drain_rings(bpf);
    u64 now_ns = bpf->events_until_ns;
    if (!bpf->options.idle || !bpf->options.live || bpf->stopped_ns ||
        now_ns < bpf->next_listing_ns)
        return;
    deliver_open_waits(bpf);
    bpf->next_listing_ns =
        now_ns + max_u64(LISTING_INTERVAL_NS, LISTING_SHARE * (clock_now_ns() - now_ns));
}

static void bpf_note_open_waits(struct source *source, bool again)
{
    struct bpf_source *bpf = (struct bpf_source *)source;
    bpf_off_cpu_list_long(&bpf->waits, again);
    drain_rings(bpf);
    bpf_off_cpu_deliver(&bpf->waits, bpf->collector);
}

static u64 bpf_end_interval(struct source *source)
{
    struct bpf_source *bpf = (struct bpf_source *)source;
    if (bpf->options.idle)
        deliver_open_waits(bpf);
    return kernel_tables_sweep(&bpf->tables);
}

static void bpf_resend_code(struct source *source)
{
    struct bpf_source *bpf = (struct bpf_source *)source;
    memset(bpf->shared->seen_code, 0, sizeof(bpf->shared->seen_code));
}

static struct error *on_cpu(void *context, u32 cpu)
{
    struct bpf_source *bpf = context;
    struct error *err =
        bpf_ticks_add_cpu(&bpf->ticks, cpu) ?: bpf_events_add_cpu(&bpf->events, cpu);
    return err || !bpf->options.idle ? err : bpf_off_cpu_add_cpu(&bpf->waits, cpu);
}

static struct error *on_subscribe(void *context, int pid, unsigned long flags)
{
    return bpf_events_follow(&((struct bpf_source *)context)->events, pid, flags);
}

static void on_news(void *context, u32 pid, u64 time_ns)
{
    struct bpf_source *bpf = context;
    bpf_events_note_process(&bpf->events, bpf->collector, pid);
}

static struct error *start_ticks(struct bpf_source *bpf)
{
    u64 period_ns = NS_PER_S / bpf->options.rate_hz;
    collector_open_ledger(bpf->collector,
                          (struct ledger_options){ .period_ns = period_ns, .tick_ns = period_ns });
    return bpf_ticks_start(&bpf->ticks, bpf->shared, tick_program_fd(bpf), bpf->options.rate_hz,
                           &bpf->band.online);
}

static bool name_kernel_address(void *context, u64 address, struct kernel_symbol *out)
{
    struct bpf_source *bpf = context;
    char *rest = bpf->program->exchange->address_name;
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
    if (bpf_prog_test_run_opts(bpf_program__fd(bpf->program->progs.name_address), &run) < 0 ||
        !*rest || text_starts_with(rest, "0x"))
        return false;
    out->name = strsep(&rest, " ");
    out->module = rest && *rest++ == '[' ? strsep(&rest, " ]") : "";
    return true;
}

static void follow_process(void *context, u32 pid)
{
    struct bpf_source *bpf = context;
    __atomic_fetch_or(&bpf->shared->followed[pid % PID_LIMIT / 64], 1ULL << pid % 64,
                      __ATOMIC_SEQ_CST);
}

static struct error *bpf_start(struct source *source, struct collector *collector)
{
    struct bpf_source *bpf = (struct bpf_source *)source;
    bpf->collector = collector;
    bpf->walkers = bpf->program->settings->walkers;
    collector_name_kernel_with(collector, (struct kernel_namer){ name_kernel_address, bpf });
    kernel_tables_init(&bpf->tables, bpf->shared, bpf_map__fd(bpf->program->maps.processes),
                       collector);
    if (bpf_object__attach_skeleton(bpf->program->skeleton) < 0)
        return error_from_errno("cannot attach to the scheduler's tracepoints");
    bpf->band.listener = (struct side_band_listener){ on_subscribe, on_news, bpf, on_cpu };
    struct error *err =
        side_band_subscribe(&bpf->band, &bpf->options.target, collector, follow_process, bpf);
    if (err)
        return err;
    err = bpf_events_start(&bpf->events, collector, &bpf->band.online);
    if (err)
        return err;
    drain_rings(bpf);
    bpf->shared->begin_ns = clock_now_ns();
    bpf_events_begin(&bpf->events, bpf->shared);
    collector_begin(collector, bpf->shared->begin_ns);
    err = bpf->options.idle ? bpf_off_cpu_start(&bpf->waits, bpf->shared->begin_ns) : NULL;
    return err ? err : start_ticks(bpf);
}

static void bpf_stop(struct source *source)
{
    struct bpf_source *bpf = (struct bpf_source *)source;
    collector_close_ledger(bpf->collector);
    bpf_ticks_stop(&bpf->ticks);
    bpf_events_stop(&bpf->events, bpf->collector);
    bpf->stopped_ns = clock_now_ns();
    if (!bpf->options.idle)
        return;
    bpf->waits.stop_ns = bpf->stopped_ns;
    deliver_open_waits(bpf);
}

static void bpf_close(struct source *source)
{
    struct bpf_source *bpf = (struct bpf_source *)source;
    bpf_ticks_stop(&bpf->ticks);
    bpf_events_close(&bpf->events);
    bpf_off_cpu_close(&bpf->waits);
    side_band_close(&bpf->band);
    kernel_tables_free(&bpf->tables);
    for (size_t i = 0; i < bpf->copies.count; i++) {
        copied_memory_free(&bpf->copies.items[i].memory);
        vector_free(&bpf->copies.items[i].guesses);
    }
    vector_free(&bpf->native);
    vector_free(&bpf->steps);
    vector_free(&bpf->copies);
    ring_buffer__free(bpf->ring);
    if (bpf->shared)
        munmap(bpf->shared, sizeof(*bpf->shared));
    sampler_close(bpf->reloaded);
    sampler_close(bpf->program);
    free(bpf);
}

static struct error *connect_maps(struct bpf_source *bpf)
{
    void *shared = mmap(NULL, sizeof(*bpf->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_map__fd(bpf->program->maps.tables_map), 0);
    if (shared == MAP_FAILED)
        return error_from_errno("cannot map the kernel's tables");
    bpf->shared = shared;

    int ring_fd = bpf_map__fd(bpf->program->maps.ring);
    struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
    bpf->ring = ring_buffer__new(ring_fd, bpf_on_record, bpf, NULL);
    if (!bpf->ring || epoll_ctl(bpf->options.epoll_fd, EPOLL_CTL_ADD, ring_fd, &wanted) < 0)
        return error_from_errno("cannot map the ring of samples");
    return NULL;
}

struct error *bpf_source_open(const struct source_options *options, struct source **out)
{
    struct bpf_source *bpf = alloc_new(struct bpf_source);
    bpf->source = (struct source){
        .engine = "bpf",
        .start = bpf_start,
        .drain = bpf_drain,
        .stop = bpf_stop,
        .close = bpf_close,
        .sees_waits = true,
        .sees_ends = true,
        .note_open_waits = bpf_note_open_waits,
        .calls_for_drains = true,
        .end_interval = bpf_end_interval,
        .resend_code = bpf_resend_code,
    };
    bpf->options = *options;

    struct error *err = perf_check_rate(options->rate_hz);
    if (!err)
        err = bpf_load(options, &bpf->program);
    if (!err) {
        bpf_events_open(&bpf->events, bpf->program, options);
        err = connect_maps(bpf);
    }
    if (!err)
        err = side_band_open(&bpf->band, SIDE_BAND_BYTES, options->epoll_fd);
    scoped(vector_release) u32_vector cpus = { 0 };
    if (!err)
        err = perf_online_cpus(&cpus);
    if (!err && options->idle)
        err = bpf_off_cpu_open(&bpf->waits, bpf->program, &cpus);
    if (err)
        bpf_close(&bpf->source);
    else
        *out = &bpf->source;
    return err;
}
