#include "record/recorder.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "annotate/markers/reader.h"
#include "annotate/zones/reader.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/collector_observers.h"
#include "collect/collector_rss.h"
#include "collect/provisional_writer.h"
#include "engine/event/event.h"
#include "engine/explain_denial.h"
#include "engine/heap/reader.h"
#include "engine/off_cpu_poller.h"
#include "recording/growth.h"
#include "target/proc/procfs.h"

// A sample waits for the next drain and then for the next flush: together less than a second.
#define DRAIN_INTERVAL_NS (100 * NS_PER_MS)
#define SYMBOLIZE_INTERVAL_NS (250 * NS_PER_MS)
enum { ROUNDS_PER_FLUSH = 3 };

// After a wake-up, so that a burst of events costs a few and not one each.
#define NAP_NS (300 * NS_PER_US)

// An agent is in no hurry to write, and runs for good.
#define RARE_DRAIN_INTERVAL_NS NS_PER_S
#define LONG_NAP_NS (10 * NS_PER_MS)

enum { HIGHEST_PRIORITY = -20 };

struct recorder {
    int epoll_fd;
    struct engine_choice choice;
    event_specs events;
    struct source *source;
    struct utsname system;
    struct session session;
    struct writer *writer;
    struct collector *collector;
    struct zone_reader *zones; // The collector's.
    struct heap_reader *heap;  // Likewise, or NULL.
    u64 start_ns;
    u64 drain_due_ns;
    bool was_woken;
    struct off_cpu_poller poller;
    bool live;
    u64 drain_interval_ns, nap_ns;
    struct rotation *rotation; // NULL for a single recording.

    pthread_t writing_thread;
    bool has_thread;
    struct provisional_writer *provisional_writer; // For that thread.
    sem_t stop;
    struct error *failure; // Under the collector's lock.
};

static u64 flush_interval_ns(const struct recorder *recorder)
{
    return SYMBOLIZE_INTERVAL_NS * (recorder->live ? 1 : ROUNDS_PER_FLUSH);
}

static void *write_periodically(void *context)
{
    struct recorder *recorder = context;
    u64 due_ns = clock_now_ns();
    u64 flush_due_ns = due_ns + flush_interval_ns(recorder);
    for (;;) {
        due_ns = max_u64(due_ns + SYMBOLIZE_INTERVAL_NS, clock_now_ns());
        struct timespec due = clock_deadline(due_ns);
        if (sem_clockwait(&recorder->stop, CLOCK_MONOTONIC, &due) == 0)
            return NULL;

        collector_lock(recorder->collector);
        if (due_ns + SYMBOLIZE_INTERVAL_NS / 2 < flush_due_ns || recorder->failure) {
            collector_name(recorder->collector);
        } else {
            recorder->failure = provisional_writer_watch_flush(recorder->provisional_writer, false);
            flush_due_ns = due_ns + flush_interval_ns(recorder);
            provisional_writer_expect_flush(recorder->provisional_writer, flush_due_ns);
        }
        collector_unlock(recorder->collector);
    }
}

static struct error *start_writing_thread(struct recorder *recorder)
{
    struct provisional_writer_options options = { .collector = recorder->collector,
                                                  .source = recorder->source,
                                                  .live = recorder->live };
    struct error *err = provisional_writer_start(&options, &recorder->provisional_writer);
    if (err)
        return err;
    collector_lock(recorder->collector);
    provisional_writer_expect_flush(recorder->provisional_writer,
                                    clock_now_ns() + flush_interval_ns(recorder));
    collector_unlock(recorder->collector);
    recorder->has_thread =
        pthread_create(&recorder->writing_thread, NULL, write_periodically, recorder) == 0;
    return recorder->has_thread ? NULL : error_new("cannot start a thread");
}

static void stop_writing_thread(struct recorder *recorder)
{
    if (!recorder->has_thread)
        return;
    sem_post(&recorder->stop);
    pthread_join(recorder->writing_thread, NULL);
    recorder->has_thread = false;
}

struct error *recorder_check_process(u32 *pid)
{
    struct error *err = procfs_check();
    if (err)
        return err;
    struct procfs_status status;
    if (!procfs_status(*pid, &status))
        return error_new("there is no process %u", *pid);
    *pid = status.pid;
    if (recorder_process_has_ended(*pid))
        return error_new("process %u has already exited", *pid);
    return explain_denied_process(*pid);
}

bool recorder_process_has_ended(u32 pid)
{
    struct procfs_status status;
    if (!procfs_status(pid, &status))
        return true;
    scoped(vector_release) u32_vector tids = { 0 };
    if (status.state == 'Z')
        procfs_threads(pid, &tids);
    return status.state == 'Z' && tids.count <= 1;
}

// We take little time, but must get it at once: among a thousand busy threads a fair share would
// come too late for the rings. Neither change is needed, so neither may fail the recording.
static void claim_resources(void)
{
    setpriority(PRIO_PROCESS, 0, HIGHEST_PRIORITY);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

// So that an event that never happens counts 0, in each interval.
static void announce_events(void *context)
{
    struct recorder *recorder = context;
    for (size_t i = 0; i < recorder->events.count; i++)
        writer_sample_type(recorder->writer, &recorder->events.items[i].type);
}

static enum service_sources service_sources_of(const struct recorder_options *options)
{
    enum target_kind kind = options->target.kind;
    if (!options->rotation.interval_ns)
        return kind == TARGET_SYSTEM || kind == TARGET_CGROUP ? SERVICES_BY_PLACE : SERVICES_NONE;
    return kind == TARGET_COMMAND ? SERVICES_DECLARED : SERVICES_BY_PLACE;
}

static void open_collector(struct recorder *recorder, const struct recorder_options *options,
                           int fd, const char *name)
{
    uname(&recorder->system);
    recorder->start_ns = clock_now_ns();
    recorder->session = (struct session){
        .engine = recorder->source->engine,
        .command = options->description,
        .host = recorder->system.nodename,
        .kernel = recorder->system.release,
        .rate_hz = recorder->choice.rate_hz,
        .cpu_count = (u32)sysconf(_SC_NPROCESSORS_ONLN),
        .has_waits = options->idle,
        .start_unix_ns = clock_read_ns(CLOCK_REALTIME),
        .start_monotonic_ns = recorder->start_ns,
    };
    recorder->writer = writer_new(fd, name, &recorder->session);
    struct collector_options collecting = {
        .start_ns = recorder->start_ns,
        .gil_only = options->gil_only,
        .has_waits = options->idle,
        .keeps_code = true,
        .has_intervals = recorder->rotation != NULL,
        .services = service_sources_of(options),
        .wanted = options->wanted,
        .symbol_folders = options->symbol_folders,
        .symbol_folder_count = options->symbol_folder_count,
    };
    recorder->collector = collector_new(recorder->writer, &collecting);
    announce_events(recorder);
    collector_add_observer(recorder->collector,
                           (struct collector_observer){ recorder, .on_interval = announce_events });
    recorder->zones = zone_reader_start(recorder->collector, recorder->epoll_fd);
    marker_reader_start(recorder->collector);
    collector_open_rss(recorder->collector,
                       (struct rss_options){ .source_sees_ends = recorder->source->sees_ends,
                                             .source_sees_processes = !recorder->source->polls });
}

static struct error *find_events(const struct recorder_options *options, event_specs *out)
{
    struct event_request request = { &options->target, options->event_period,
                                     options->symbol_folders, options->symbol_folder_count };
    struct error *err = NULL;
    for (size_t i = 0; !err && i < options->event_count; i++)
        err = event_specs_add(out, options->event_names[i], &request);
    // Also where allocations are sampled, since a command may start a program in which they cannot
    // be.
    if (!err && options->memory)
        err = event_specs_add_growth(out, &options->target, options->memory_interval_bytes);
    return err;
}

static struct error *start(struct recorder *recorder, const struct recorder_options *options,
                           int fd, const char *name)
{
    if (recorder->epoll_fd < 0)
        return error_from_errno("epoll_create");
    struct error *err = procfs_check() ?: find_events(options, &recorder->events);
    struct source_options sourcing = {
        .target = options->target,
        .rate_hz = options->rate_hz,
        .idle = options->idle,
        .live = options->live,
        .may_pause = options->may_pause,
        .events = recorder->events.items,
        .event_count = recorder->events.count,
        .epoll_fd = recorder->epoll_fd,
    };
    if (!err)
        err = engine_open(options->engine, sourcing, &recorder->choice, &recorder->source);
    if (!err && options->rotation.interval_ns)
        err = rotation_open(&options->rotation, &recorder->rotation, &fd);
    if (err)
        return err;

    bool is_lazy = recorder->rotation && recorder->source->calls_for_drains;
    recorder->drain_interval_ns = is_lazy ? RARE_DRAIN_INTERVAL_NS : DRAIN_INTERVAL_NS;
    recorder->nap_ns = is_lazy ? LONG_NAP_NS : NAP_NS;
    open_collector(recorder, options, fd, name);
    if (options->memory && !options->heap)
        writer_note(recorder->writer, GROWTH_ALONE_NOTE);
    if (options->heap)
        err = heap_reader_start(recorder->collector, recorder->source, options->heap,
                                recorder->epoll_fd, &recorder->heap);
    if (err)
        return err;
    if (options->idle && !recorder->source->sees_waits)
        recorder->poller = off_cpu_poller_start(recorder->collector,
                                                NS_PER_S / recorder->choice.rate_hz, options->live);
    collector_lock(recorder->collector);
    // A first flush shows that the output takes data, and makes it a valid file from the start.
    err = collector_flush(recorder->collector, false);
    if (!err)
        err = recorder->source->start(recorder->source, recorder->collector);
    collector_unlock(recorder->collector);
    if (err)
        return err;

    if (recorder->rotation)
        return rotation_start(recorder->rotation, recorder->collector, recorder->source,
                              &recorder->session);
    return start_writing_thread(recorder);
}

struct error *recorder_start(const struct recorder_options *options, int fd, const char *name,
                             struct recorder **out)
{
    claim_resources();
    struct recorder *recorder = alloc_new(struct recorder);
    recorder->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    recorder->live = options->live;
    sem_init(&recorder->stop, 0, 0);
    struct error *err = start(recorder, options, fd, name);
    if (err)
        recorder_close(recorder);
    else
        *out = recorder;
    return err;
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder)
        return;
    stop_writing_thread(recorder);
    provisional_writer_close(recorder->provisional_writer);
    rotation_close(recorder->rotation);
    if (recorder->source)
        recorder->source->close(recorder->source);
    event_specs_free(&recorder->events);
    collector_free(recorder->collector);
    writer_free(recorder->writer);
    error_free(recorder->failure);
    free(recorder->choice.advice);
    fd_close(&recorder->epoll_fd);
    sem_destroy(&recorder->stop);
    free(recorder);
}

const char *recorder_engine(const struct recorder *recorder)
{
    return recorder->source->engine;
}

char *recorder_advice(const struct recorder *recorder)
{
    return recorder->choice.advice ? text_copy(recorder->choice.advice) : NULL;
}

static void drain(struct recorder *recorder, bool is_last)
{
    recorder->source->drain(recorder->source);
    heap_reader_drain(recorder->heap, is_last);
    off_cpu_poller_run(&recorder->poller);
    if (recorder->source->polls)
        zone_reader_search(recorder->zones);
    zone_reader_drain(recorder->zones, is_last);
    if (recorder->session.engine == recorder->source->engine)
        return;
    recorder->session.engine = recorder->source->engine;
    writer_session(recorder->writer, &recorder->session);
}

void recorder_watch(struct recorder *recorder, int fd)
{
    struct epoll_event wanted = { .events = EPOLLIN, .data.u64 = 1 };
    epoll_ctl(recorder->epoll_fd, EPOLL_CTL_ADD, fd, &wanted);
}

static struct recorder_progress progress_of(const struct recorder *recorder)
{
    struct collector_progress so_far = collector_progress(recorder->collector);
    bool failed =
        recorder->failure || (recorder->rotation && rotation_has_failed(recorder->rotation));
    return (struct recorder_progress){ clock_now_ns() - recorder->start_ns, so_far.samples,
                                       so_far.bytes, so_far.losses, failed };
}

bool recorder_step(struct recorder *recorder, u64 timeout_ns, struct recorder_progress *progress)
{
    if (recorder->was_woken) {
        struct timespec nap = timespec_from_ns(recorder->nap_ns);
        nanosleep(&nap, NULL);
    }
    if (recorder->poller.collector)
        timeout_ns = min_u64(timeout_ns, recorder->poller.next_ns -
                                             min_u64(recorder->poller.next_ns, clock_now_ns()));
    struct epoll_event events[64];
    timeout_ns = min_u64(timeout_ns,
                         recorder->drain_due_ns - min_u64(recorder->drain_due_ns, clock_now_ns()));
    u64 timeout_ms = (min_u64(timeout_ns, recorder->drain_interval_ns) + NS_PER_MS - 1) / NS_PER_MS;
    int count = epoll_wait(recorder->epoll_fd, events, array_count(events), (int)timeout_ms);
    recorder->was_woken = count > 0;
    bool watched_is_ready = false;
    for (int i = 0; i < count; i++)
        watched_is_ready |= events[i].data.u64 != 0;

    collector_lock(recorder->collector);
    drain(recorder, false);
    recorder->drain_due_ns =
        min_u64(collector_advance_due_ns(recorder->collector), zone_reader_due_ns(recorder->zones));
    recorder->drain_due_ns =
        min_u64(recorder->drain_due_ns, collector_read_rss(recorder->collector, false));
    if (recorder->rotation)
        recorder->drain_due_ns =
            min_u64(recorder->drain_due_ns, rotation_step(recorder->rotation, &recorder->poller));
    *progress = progress_of(recorder);
    collector_unlock(recorder->collector);
    return watched_is_ready;
}

void recorder_note_command_end(struct recorder *recorder, struct command_end end)
{
    collector_lock(recorder->collector);
    collector_rss_command_end(recorder->collector, end);
    collector_unlock(recorder->collector);
}

struct error *recorder_finish(struct recorder *recorder, struct recorder_progress *progress)
{
    collector_lock(recorder->collector);
    recorder->source->stop(recorder->source);
    drain(recorder, true);
    collector_read_rss(recorder->collector, true);
    off_cpu_poller_finish(&recorder->poller);
    *progress = progress_of(recorder);
    collector_unlock(recorder->collector);
    if (recorder->rotation)
        return rotation_finish(recorder->rotation);
    stop_writing_thread(recorder);

    collector_lock(recorder->collector);
    struct error *err = collector_flush(recorder->collector, true);
    progress->bytes = writer_bytes_written(recorder->writer);
    collector_unlock(recorder->collector);
    return err;
}
