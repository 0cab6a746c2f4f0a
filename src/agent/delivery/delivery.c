#include "agent/delivery/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "agent/delivery/sender.h"
#include "agent/delivery/split_upload.h"
#include "analysis/redact/redaction.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"

enum { MAX_SUBMITTED = 64 };

// What the agent has asked of the thread.
struct orders {
    int fds[MAX_SUBMITTED];
    size_t fd_count;
    u64 max_disk_bytes;
    u64 deadline_ns; // 0 until it is to finish.
};

struct delivery {
    pthread_t thread;
    int wake_fd;

    pthread_mutex_t lock; // Never held across a system call. It guards these two.
    struct orders orders;
    struct delivery_counters counters;

    // The thread's own.
    struct http *http;
    struct drops drops;
    struct spool spool;
    struct sender senders[BACKEND_COUNT];
};

struct error *delivery_check_url(const char *url)
{
    return endpoint_check_url(url, false);
}

bool delivery_is_configured(const struct delivery_settings *settings)
{
    for (enum backend_kind kind = 0; kind < BACKEND_COUNT; kind++) {
        if (backend_is_configured(kind, settings))
            return true;
    }
    return false;
}

static void drop_recording(struct delivery *delivery, struct error *err)
{
    log_warning("dropped an interval's samples without sending them: %s", err->message);
    error_free(err);
    pthread_mutex_lock(&delivery->lock);
    delivery->counters.dropped_recordings++;
    pthread_mutex_unlock(&delivery->lock);
}

static void add_request(void *context, const struct request *request)
{
    struct sender *sender = context;
    if (request->body.count)
        spool_add(sender->spool, sender->kind, request);
    else
        drops_add(sender->spool->drops, sender->kind, 1, request->samples,
                  "their stack alone is larger than a request may be");
}

static struct error *spool_recording(struct delivery *delivery, int fd)
{
    scoped(memory_free) char *path = text_format("/proc/self/fd/%d", fd);
    scoped(recording_release) struct recording *recording = NULL;
    struct error *err = recording_open((const char *[]){ path }, 1, &recording);
    if (!err)
        recording_redact(recording, NULL);
    for (size_t kind = 0; !err && kind < BACKEND_COUNT; kind++) {
        struct sender *sender = &delivery->senders[kind];
        if (sender->backend.protocol)
            err = split_upload(&sender->backend, recording, add_request, sender);
    }
    return err;
}

// Returns the deadline.
static u64 follow_orders(struct delivery *delivery)
{
    eventfd_read(delivery->wake_fd, &(eventfd_t){ 0 });
    pthread_mutex_lock(&delivery->lock);
    struct orders orders = delivery->orders;
    delivery->orders.fd_count = 0;
    pthread_mutex_unlock(&delivery->lock);

    spool_set_limit(&delivery->spool, orders.max_disk_bytes);
    for (size_t i = 0; i < orders.fd_count; i++) {
        struct error *err = spool_recording(delivery, orders.fds[i]);
        if (err)
            drop_recording(delivery, err);
        close(orders.fds[i]);
    }
    return orders.deadline_ns;
}

static void publish_counters(struct delivery *delivery)
{
    pthread_mutex_lock(&delivery->lock);
    for (size_t kind = 0; kind < BACKEND_COUNT; kind++)
        delivery->counters.backends[kind] = sender_count(&delivery->senders[kind]);
    delivery->counters.spool_bytes = delivery->spool.disk_bytes;
    pthread_mutex_unlock(&delivery->lock);
}

static void *run(void *context)
{
    struct delivery *delivery = context;
    // Only sampling needs the recorder's high priority. This call changes one thread.
    if (getpriority(PRIO_PROCESS, 0) < 0)
        setpriority(PRIO_PROCESS, 0, 0);

    for (bool finishing = false;;) {
        u64 deadline_ns = follow_orders(delivery);
        u64 wake_ns = deadline_ns ? deadline_ns : UINT64_MAX;
        bool has_work = false;
        for (size_t kind = 0; kind < BACKEND_COUNT; kind++) {
            struct sender *sender = &delivery->senders[kind];
            if (deadline_ns && !finishing)
                sender_hurry(sender);
            wake_ns = min_u64(wake_ns, sender_step(sender));
            has_work |= sender_has_work(sender, deadline_ns);
        }
        finishing = deadline_ns;
        u64 now_ns = clock_now_ns();
        if (finishing && (!has_work || now_ns >= deadline_ns))
            return NULL;
        wake_ns = min_u64(wake_ns, drops_log(&delivery->drops, now_ns));
        publish_counters(delivery);
        http_wait(delivery->http, delivery->wake_fd, wake_ns - min_u64(wake_ns, now_ns));
    }
}

static void delivery_release(struct delivery **slot)
{
    struct delivery *delivery = *slot;
    if (!delivery)
        return;
    for (size_t kind = 0; kind < BACKEND_COUNT; kind++)
        backend_free(&delivery->senders[kind].backend);
    spool_close(&delivery->spool);
    drops_free(&delivery->drops);
    http_close(delivery->http);
    fd_close(&delivery->wake_fd);
    pthread_mutex_destroy(&delivery->lock);
    free(delivery);
}

static struct error *set_up(struct delivery *delivery, const struct delivery_settings *settings)
{
    scoped(buffer_free) struct buffer destinations = { 0 };
    struct error *err = http_open(&delivery->http);
    for (enum backend_kind kind = 0; !err && kind < BACKEND_COUNT; kind++) {
        struct sender *sender = &delivery->senders[kind];
        *sender =
            (struct sender){ .kind = kind, .spool = &delivery->spool, .http = delivery->http };
        err = backend_configure(&sender->backend, kind, settings);
        if (sender->backend.endpoint.shown)
            buffer_printf(&destinations, "%s\n", sender->backend.endpoint.shown);
    }
    if (err)
        return err;
    return spool_open(&delivery->spool, settings->spool_dir, buffer_text(&destinations),
                      &delivery->drops);
}

static struct error *start_thread(struct delivery *delivery)
{
    delivery->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (delivery->wake_fd < 0)
        return error_from_errno("cannot start to send profiles");
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&delivery->thread, NULL, run, delivery);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return error_new("cannot start to send profiles: %s", strerror(failure));
    pthread_setname_np(delivery->thread, "delivery");
    return NULL;
}

struct error *delivery_start(const struct delivery_settings *settings, struct delivery **out)
{
    *out = NULL;
    if (!delivery_is_configured(settings))
        return NULL;
    scoped(delivery_release) struct delivery *delivery = alloc_new(struct delivery);
    delivery->wake_fd = -1;
    delivery->orders.max_disk_bytes = settings->max_disk_bytes;
    pthread_mutex_init(&delivery->lock, NULL);
    struct error *err = set_up(delivery, settings);
    if (err)
        return err;
    publish_counters(delivery);
    err = start_thread(delivery);
    if (!err)
        *out = take(delivery);
    return err;
}

void delivery_submit(struct delivery *delivery, int fd)
{
    if (!delivery)
        return;
    scoped(fd_close) int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (own < 0) {
        drop_recording(delivery, error_from_errno("cannot keep its recording open"));
        return;
    }
    pthread_mutex_lock(&delivery->lock);
    if (delivery->orders.fd_count < MAX_SUBMITTED)
        delivery->orders.fds[delivery->orders.fd_count++] = take_fd(&own);
    pthread_mutex_unlock(&delivery->lock);
    eventfd_write(delivery->wake_fd, 1);
    if (own >= 0)
        drop_recording(delivery, error_new("%d others wait to be encoded", MAX_SUBMITTED));
}

int delivery_folder(const struct delivery *delivery)
{
    return delivery ? delivery->spool.dir_fd : -1;
}

struct delivery_counters delivery_count(struct delivery *delivery)
{
    if (!delivery)
        return (struct delivery_counters){ 0 };
    pthread_mutex_lock(&delivery->lock);
    struct delivery_counters counters = delivery->counters;
    pthread_mutex_unlock(&delivery->lock);
    return counters;
}

static void order(struct delivery *delivery, u64 *field, u64 value)
{
    pthread_mutex_lock(&delivery->lock);
    *field = value;
    pthread_mutex_unlock(&delivery->lock);
    eventfd_write(delivery->wake_fd, 1);
}

void delivery_set_max_disk(struct delivery *delivery, u64 bytes)
{
    if (delivery)
        order(delivery, &delivery->orders.max_disk_bytes, bytes);
}

struct delivery_counters delivery_finish(struct delivery *delivery, u64 timeout_ns)
{
    if (!delivery)
        return delivery_count(NULL);
    u64 now_ns = clock_now_ns();
    order(delivery, &delivery->orders.deadline_ns, now_ns + min_u64(timeout_ns, INT64_MAX));
    pthread_join(delivery->thread, NULL);

    for (size_t kind = 0; kind < BACKEND_COUNT; kind++)
        sender_stop(&delivery->senders[kind]);
    spool_save_held(&delivery->spool);
    drops_log(&delivery->drops, UINT64_MAX);
    publish_counters(delivery);
    struct delivery_counters counters = delivery->counters;
    for (enum backend_kind kind = 0; kind < BACKEND_COUNT; kind++) {
        u64 samples = counters.backends[kind].waiting_samples;
        if (samples)
            log_warning("%s: %" PRIu64 " sample%s not sent, and will wait in %s for the next start",
                        backend_name(kind), samples, samples == 1 ? " was" : "s were",
                        delivery->spool.path);
    }
    delivery_release(&delivery);
    return counters;
}
