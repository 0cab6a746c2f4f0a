#include "agent/agent.h"

#include <pthread.h>
#include <string.h>

#include "agent/heap_carry.h"
#include "agent/history.h"
#include "agent/status_server.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/scope.h"
#include "base/text.h"

// Beyond what it holds, the spool is left room for the requests of one more interval.
enum { SPOOL_RESERVE_BYTES = 4 << 20, SPOOL_RESERVE_PER_RECORDED_BYTE = 16 };

struct agent {
    const struct agent_settings *settings;
    struct delivery *delivery;
    struct status_server *server;

    // The rotation's callbacks have these while it runs.
    struct history history;
    struct partial partial;
    u64 partial_room; // On disk.

    pthread_mutex_t lock;
    struct agent_status status; // Only whoever has the history changes it, under the lock.
};

void agent_close(struct agent *agent)
{
    if (!agent)
        return;
    status_server_close(take(agent->server));
    delivery_finish(take(agent->delivery), 0);
    partial_close(&agent->partial);
    history_close(&agent->history);
    free(agent);
}

static struct agent_status get_status(void *context)
{
    struct agent *agent = context;
    pthread_mutex_lock(&agent->lock);
    struct agent_status status = agent->status;
    pthread_mutex_unlock(&agent->lock);
    status.delivery = delivery_count(agent->delivery);
    return status;
}

// Trims the history so that it can take one more file of that size beside the partial one, and
// gives the spool what is left. In an outage the spool so grows at the history's expense, up to
// half of the limit. False if they can never fit.
static bool share_disk(struct agent *agent, u64 size, u64 partial_size)
{
    u64 limit = agent->settings->max_disk_bytes;
    u64 reserve =
        max_u64(min_u64(limit / 8, SPOOL_RESERVE_BYTES), SPOOL_RESERVE_PER_RECORDED_BYTE * size);
    u64 spool = agent->delivery
                    ? min_u64(delivery_count(agent->delivery).spool_bytes + reserve, limit / 2)
                    : 0;
    u64 partial_room = partial_size ? history_disk_bytes(partial_size) : 0;
    u64 needed = (size ? history_disk_bytes(size) : 0) + partial_room;
    if (needed > limit - spool)
        return false;
    agent->partial_room = partial_room;
    history_trim(&agent->history, limit - spool - needed);
    delivery_set_max_disk(agent->delivery, min_u64(limit - agent->history.disk_bytes - needed,
                                                   agent->settings->dir ? limit / 2 : limit));
    return true;
}

// Without a history, it is kept with the rest of what waits to be sent.
static int partial_folder(const struct agent *agent)
{
    return agent->settings->dir ? agent->history.fd : delivery_folder(agent->delivery);
}

// What goes wrong here will at the end of the interval too, and is logged then.
static void on_flush(void *context, const struct interval *interval)
{
    struct agent *agent = context;
    if (history_disk_bytes(interval->size) <= agent->partial_room ||
        share_disk(agent, 0, interval->size))
        partial_extend(&agent->partial, partial_folder(agent), interval);
}

// The partial file goes only once the whole is there, unless there is no room for both.
static struct error *add_to_history(struct agent *agent, const struct interval *interval)
{
    if (agent->partial.size && share_disk(agent, interval->size, agent->partial.size)) {
        struct error *err = history_add(&agent->history, interval);
        if (!err)
            return NULL;
        error_free(err);
    }
    partial_remove(&agent->partial, agent->history.fd);
    return share_disk(agent, interval->size, 0)
               ? history_add(&agent->history, interval)
               : error_new("an interval of %lu bytes does not fit into --max-disk", interval->size);
}

// A failure is logged when it begins and when it ends, and counted in between.
static bool keep_in_history(struct agent *agent, const struct interval *interval)
{
    struct error *err = add_to_history(agent, interval);
    if (err && !agent->status.history_is_failing)
        log_warning("%s; the history has a gap from here on", err->message);
    if (!err && agent->status.history_is_failing)
        log_warning("the history goes on; it lacks %lu interval%s in all",
                    agent->status.unkept_intervals, text_plural(agent->status.unkept_intervals));
    bool is_kept = !err;
    error_free(err);
    return is_kept;
}

static void note_history(struct agent_status *status, const struct history *history)
{
    status->history_files = history_count(history);
    status->history_bytes = history->disk_bytes;
    status->history_start_unix_ns =
        status->history_files ? history->files.items[history->first].span.start_unix_ns : 0;
}

static void on_interval(void *context, const struct interval *interval)
{
    struct agent *agent = context;
    struct error *err = interval->collector ? heap_carry_over(interval) : NULL;
    if (err)
        log_warning("%s; later intervals lack what the heap holds now", err->message);
    error_free(err);
    bool is_unkept = agent->settings->dir && !keep_in_history(agent, interval);
    partial_remove(&agent->partial, partial_folder(agent));
    delivery_submit(agent->delivery, interval->fd);
    if (interval->losses.samples)
        log_warning("%lu sample%s of the last interval could not be recorded",
                    interval->losses.samples, text_plural(interval->losses.samples));

    struct agent_status *status = &agent->status;
    pthread_mutex_lock(&agent->lock);
    status->intervals++;
    status->samples += interval->samples;
    status->recorded_bytes += interval->size;
    status->losses.samples += interval->losses.samples;
    status->losses.events += interval->losses.events;
    status->last_interval_ns = clock_now_ns();
    status->census = interval->census;
    status->kernel_processes = interval->kernel_processes;
    status->unkept_intervals += is_unkept;
    status->history_is_failing = is_unkept;
    note_history(status, &agent->history);
    pthread_mutex_unlock(&agent->lock);
}

static void recover(void *context, const struct leftover *leftover)
{
    struct agent *agent = context;
    if (agent->settings->dir)
        history_adopt(&agent->history, leftover);
    delivery_submit(agent->delivery, leftover->fd);
    if (!agent->settings->quiet)
        log_info("recovered %.1f s of an interval that the last agent did not finish",
                 (double)(leftover->span.end_unix_ns - leftover->span.start_unix_ns) / NS_PER_S);
}

static struct delivery_settings delivery_settings_of(const struct agent_settings *settings)
{
    struct delivery_settings delivery = {
        .labels = settings->labels,
        .label_count = settings->label_count,
        .fallback_service = settings->fallback_service,
        .max_disk_bytes = settings->max_disk_bytes,
    };
    memcpy(delivery.urls, settings->urls, sizeof(delivery.urls));
    return delivery;
}

bool agent_has_destination(const struct agent_settings *settings)
{
    struct delivery_settings delivery = delivery_settings_of(settings);
    return settings->dir || delivery_is_configured(&delivery);
}

static struct error *open_destinations(struct agent *agent)
{
    const struct agent_settings *settings = agent->settings;
    struct error *err = settings->dir ? history_open(&agent->history, settings->dir) : NULL;
    if (err)
        return err;
    scoped(memory_free) char *spool = settings->dir ? text_format("%s/spool", settings->dir) : NULL;
    struct delivery_settings delivery = delivery_settings_of(settings);
    delivery.spool_dir = spool;
    delivery.max_disk_bytes /= settings->dir ? 2 : 1;
    err = delivery_start(&delivery, &agent->delivery);
    if (!err)
        partial_each_leftover(partial_folder(agent), recover, agent);
    if (!err && settings->dir)
        share_disk(agent, 0, 0);
    note_history(&agent->status, &agent->history);
    return err;
}

struct error *agent_open(const struct agent_settings *settings, struct agent **out)
{
    struct agent *agent = *out = alloc_new(struct agent);
    *agent = (struct agent){
        .settings = settings,
        .history.fd = -1,
        .partial = PARTIAL_NONE,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .status = {
            .engine = "none",
            .rate_hz = settings->rate_hz,
            .interval_ns = settings->interval_ns,
            .max_disk_bytes = settings->max_disk_bytes,
            .start_unix_ns = clock_read_ns(CLOCK_REALTIME),
            .last_interval_ns = clock_now_ns(),
        },
    };
    struct error *err =
        settings->has_metrics ? status_server_open(settings->metrics_port, &agent->server) : NULL;
    if (!err)
        err = open_destinations(agent);
    return err || !agent->server ? err : status_server_start(agent->server, get_status, agent);
}

struct rotation_options agent_rotation(struct agent *agent)
{
    return (struct rotation_options){ agent->settings->interval_ns, on_interval, on_flush, agent };
}

void agent_announce(struct agent *agent, const char *engine)
{
    const struct agent_settings *settings = agent->settings;
    pthread_mutex_lock(&agent->lock);
    agent->status.engine = engine;
    pthread_mutex_unlock(&agent->lock);
    if (settings->quiet)
        return;

    if (settings->dir) {
        scoped(buffer_free) struct buffer size = { 0 };
        quantity_add_size(&size, settings->max_disk_bytes);
        log_info("keeping up to %s in %s", buffer_text(&size), settings->dir);
    }
    struct delivery_counters delivery = delivery_count(agent->delivery);
    for (u32 kind = 0; kind < BACKEND_COUNT; kind++) {
        if (delivery.backends[kind].enabled)
            log_info("sending to %s", backend_name(kind));
    }
    if (agent->server)
        log_info("health and metrics are at http://127.0.0.1:%u",
                 status_server_port(agent->server));
}

struct error *agent_finish(struct agent *agent)
{
    status_server_close(take(agent->server));
    delivery_finish(take(agent->delivery), agent->settings->flush_timeout_ns);

    const struct agent_status *status = &agent->status;
    if (!agent->settings->quiet)
        log_info("stopped after %lu sample%s in %lu interval%s", status->samples,
                 text_plural(status->samples), status->intervals, text_plural(status->intervals));
    if (!status->history_is_failing)
        return NULL;
    return error_new("the history lacks %lu interval%s", status->unkept_intervals,
                     text_plural(status->unkept_intervals));
}
