#include "record/rotation.h"

#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"
#include "collect/collector_observers.h"
#include "collect/provisional_writer.h"
#include "recording/compact.h"

// Each comes right after a drain. With the age of an open wait, it makes less than a second.
#define FLUSH_INTERVAL_NS (850 * NS_PER_MS)

enum { ROTATIONS_PER_CLEANING = 6 };

struct rotation {
    struct rotation_options options;
    struct collector *collector;
    struct source *source;
    struct session *session;
    pthread_t thread;
    bool has_thread;
    sem_t wake;
    struct provisional_writer *provisional_writer;
    pthread_mutex_t handing; // Held during either callback, and taken before the collector's lock.

    // Under the collector's lock.
    int fd;
    u64 due_ns, flush_due_ns;
    u64 count;
    u64 flushes; // In this interval.
    bool is_due, is_stopping, is_handing_over;
    u64 kernel_processes;
    struct collector_progress before; // At the start of the interval.
    struct error *failure;
};

static int open_memory(void)
{
    return memfd_create("stackline-interval", MFD_CLOEXEC);
}

struct error *rotation_open(const struct rotation_options *options, struct rotation **out, int *fd)
{
    *fd = open_memory();
    if (*fd < 0)
        return error_from_errno("cannot make a file in memory");
    struct rotation *rotation = *out = alloc_new(struct rotation);
    rotation->options = *options;
    rotation->fd = *fd;
    sem_init(&rotation->wake, 0, 0);
    pthread_mutex_init(&rotation->handing, NULL);
    return NULL;
}

static bool is_time_to_clean(const struct rotation *rotation)
{
    return rotation->count % ROTATIONS_PER_CLEANING == ROTATIONS_PER_CLEANING - 1;
}

// On success the caller owns out->fd.
static struct error *end_interval(struct rotation *rotation, struct interval *out)
{
    u64 end_ns;
    struct error *err = collector_end_interval(rotation->collector, &end_ns);
    if (err)
        return err;
    struct collector_progress now = collector_progress(rotation->collector);
    struct collector_progress before = rotation->before;
    *out = (struct interval){
        .fd = take_fd(&rotation->fd),
        .size = now.bytes,
        .start_unix_ns = rotation->session->start_unix_ns,
        .duration_ns = end_ns - rotation->session->start_monotonic_ns,
        .samples = now.samples - before.samples,
        .losses = losses_since(now.losses, before.losses),
        .census = collector_census(rotation->collector),
        .kernel_processes = rotation->kernel_processes,
    };
    rotation->before = now;
    return NULL;
}

// The wall clock is read anew, so that a suspension or a correction of it shifts no later interval.
static void begin_interval(struct rotation *rotation, int fd, u64 duration_ns)
{
    struct session *session = rotation->session;
    session->start_monotonic_ns += duration_ns;
    u64 unix_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - session->start_monotonic_ns);
    session->start_unix_ns += duration_ns;
    // Reading two clocks is not exact, and intervals should abut as long as they agree.
    if (unix_ns - session->start_unix_ns + 10 * NS_PER_MS > 20 * NS_PER_MS)
        session->start_unix_ns = unix_ns;

    rotation->fd = fd;
    collector_begin_interval(rotation->collector, fd, session);
    if (is_time_to_clean(rotation))
        collector_clean(rotation->collector, rotation->source->resend_code != NULL);
    collector_drop_file_pages(rotation->collector, is_time_to_clean(rotation));
    rotation->count++;
    rotation->flushes = 0;
}

// Where that fails, it is only larger.
static void compact(struct interval *interval)
{
    scoped(buffer_free) struct buffer flushed = { 0 };
    scoped(buffer_free) struct buffer compacted = { 0 };
    scoped(fd_close) int fd = open_memory();
    if (fd < 0 || !file_read_at(interval->fd, 0, interval->size, &flushed) ||
        !recording_compact(buffer_bytes(&flushed), &compacted) ||
        !file_write_all(fd, buffer_bytes(&compacted)))
        return;
    close(interval->fd);
    interval->fd = take_fd(&fd);
    interval->size = compacted.count;
}

static void hand_over(struct rotation *rotation, struct interval *interval)
{
    pthread_mutex_lock(&rotation->handing);
    compact(interval);
    rotation->options.on_interval(rotation->options.context, interval);
    fd_close(&interval->fd);
    pthread_mutex_unlock(&rotation->handing);
}

// Without the collector's lock.
static void hand_over_flushes(void *context)
{
    struct rotation *rotation = context;
    pthread_mutex_lock(&rotation->handing);
    collector_lock(rotation->collector);
    struct interval so_far = {
        .fd = rotation->is_handing_over ? -1 : rotation->fd,
        .size = collector_progress(rotation->collector).bytes,
        .start_unix_ns = rotation->session->start_unix_ns,
    };
    collector_unlock(rotation->collector);
    if (so_far.fd >= 0)
        rotation->options.on_flush(rotation->options.context, &so_far);
    pthread_mutex_unlock(&rotation->handing);
}

// A wait that was open in the last interval must be written into this one too.
static void flush(struct rotation *rotation)
{
    rotation->failure =
        provisional_writer_watch_flush(rotation->provisional_writer, !rotation->flushes++);
    provisional_writer_expect_flush(rotation->provisional_writer, rotation->flush_due_ns);
    if (rotation->failure)
        return;
    collector_unlock(rotation->collector);
    hand_over_flushes(rotation);
    collector_lock(rotation->collector);
}

// Without a descriptor to spare, the interval goes on until the next try.
static void rotate(struct rotation *rotation)
{
    scoped(fd_close) int next_fd = open_memory();
    if (next_fd < 0)
        return;
    struct interval interval;
    rotation->failure = end_interval(rotation, &interval);
    if (rotation->failure)
        return;
    if (writer_has_blocks(collector_processes(rotation->collector)->writer))
        interval.collector = rotation->collector;
    begin_interval(rotation, take_fd(&next_fd), interval.duration_ns);
    rotation->is_due = false;
    provisional_writer_expect_flush(rotation->provisional_writer, rotation->flush_due_ns);

    rotation->is_handing_over = true;
    collector_unlock(rotation->collector);
    hand_over(rotation, &interval);
    malloc_trim(0);
    collector_lock(rotation->collector);
    rotation->is_handing_over = false;
}

static void *run(void *context)
{
    struct rotation *rotation = context;
    // Loading a large file's symbols must not take the CPU from the machine's own work.
    if (getpriority(PRIO_PROCESS, (id_t)gettid()) < 0)
        setpriority(PRIO_PROCESS, (id_t)gettid(), 0);
    for (bool stops = false; !stops;) {
        sem_wait(&rotation->wake);
        collector_lock(rotation->collector);
        stops = rotation->is_stopping || rotation->failure;
        if (!stops && rotation->is_due)
            rotate(rotation);
        else if (!stops)
            flush(rotation);
        collector_unlock(rotation->collector);
    }
    return NULL;
}

struct error *rotation_start(struct rotation *rotation, struct collector *collector,
                             struct source *source, struct session *session)
{
    rotation->collector = collector;
    rotation->source = source;
    rotation->session = session;
    rotation->due_ns = clock_now_ns() + rotation->options.interval_ns;
    rotation->flush_due_ns = clock_now_ns() + FLUSH_INTERVAL_NS;
    struct provisional_writer_options options = { collector, source, false, hand_over_flushes,
                                                  rotation };
    struct error *err = provisional_writer_start(&options, &rotation->provisional_writer);
    if (err)
        return err;
    collector_lock(collector);
    provisional_writer_expect_flush(rotation->provisional_writer, rotation->flush_due_ns);
    collector_unlock(collector);
    rotation->has_thread = pthread_create(&rotation->thread, NULL, run, rotation) == 0;
    return rotation->has_thread ? NULL : error_new("cannot start a thread");
}

static void prepare_source(struct rotation *rotation)
{
    struct source *source = rotation->source;
    if (source->resend_code && is_time_to_clean(rotation))
        source->resend_code(source);
    if (source->end_interval)
        rotation->kernel_processes = source->end_interval(source);
}

u64 rotation_step(struct rotation *rotation, struct off_cpu_poller *poller)
{
    u64 now_ns = clock_now_ns();
    bool rotates = now_ns >= rotation->due_ns;
    if (rotates) {
        u64 interval_ns = rotation->options.interval_ns;
        rotation->due_ns += interval_ns;
        if (rotation->due_ns < now_ns + interval_ns / 2)
            rotation->due_ns = now_ns + interval_ns;
        prepare_source(rotation);
        off_cpu_poller_cut(poller);
        rotation->is_due = true;
    }
    if (rotates || now_ns >= rotation->flush_due_ns) {
        rotation->flush_due_ns = now_ns + FLUSH_INTERVAL_NS;
        sem_post(&rotation->wake);
    }
    return min_u64(rotation->due_ns, rotation->flush_due_ns);
}

bool rotation_has_failed(const struct rotation *rotation)
{
    return rotation->failure;
}

static void stop_thread(struct rotation *rotation)
{
    if (!rotation->has_thread)
        return;
    collector_lock(rotation->collector);
    rotation->is_stopping = true;
    collector_unlock(rotation->collector);
    sem_post(&rotation->wake);
    pthread_join(rotation->thread, NULL);
    rotation->has_thread = false;
}

struct error *rotation_finish(struct rotation *rotation)
{
    stop_thread(rotation);
    if (rotation->failure)
        return take(rotation->failure);
    struct interval interval;
    collector_lock(rotation->collector);
    struct error *err = end_interval(rotation, &interval);
    collector_unlock(rotation->collector);
    if (!err)
        hand_over(rotation, &interval);
    return err;
}

void rotation_close(struct rotation *rotation)
{
    if (!rotation)
        return;
    stop_thread(rotation);
    provisional_writer_close(rotation->provisional_writer);
    fd_close(&rotation->fd);
    error_free(rotation->failure);
    sem_destroy(&rotation->wake);
    pthread_mutex_destroy(&rotation->handing);
    free(rotation);
}
