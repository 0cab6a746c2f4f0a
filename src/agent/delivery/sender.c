#include "agent/delivery/sender.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"

enum { MAX_RETRY_AFTER_S = 3600, MAX_MESSAGE_SIZE = 200, FAULTS_BEFORE_PASSING_OVER = 3 };

static const u64 FIRST_BACKOFF_NS = 500 * NS_PER_MS;
static const u64 MAX_BACKOFF_NS = 30 * NS_PER_S;
static const u64 QUIET_NS = 300 * NS_PER_S;

static bool *in_use(const struct sender *sender)
{
    return &sender->spool->queues[sender->kind].first_in_use;
}

// Doubles with each failure. Up to half is taken off at random, so that a fleet spreads out.
static u64 backoff_ns(u32 failures, u64 now_ns)
{
    u64 full_ns = min_u64(FIRST_BACKOFF_NS << min_u64(failures - 1, 16), MAX_BACKOFF_NS);
    return full_ns - hash_bytes(&now_ns, sizeof(now_ns)) % (full_ns / 2);
}

// An outage is logged when it starts or changes, and then every few minutes.
static void fail(struct sender *sender, long status, const char *problem)
{
    u64 now_ns = clock_now_ns();
    sender->retry_at_ns = now_ns + backoff_ns(++sender->failures, now_ns);
    sender->counters.failed_attempts++;
    sender->counters.failing = true;
    if (now_ns < sender->quiet_until_ns && status == sender->logged_status)
        return;
    log_warning("%s: cannot send to %s, and will try again: %s", backend_name(sender->kind),
                sender->backend.endpoint.shown, problem);
    sender->quiet_until_ns = now_ns + QUIET_NS;
    sender->logged_status = status;
}

// Like "HTTP 400: what the server said". Returns the number of profiles that it rejected.
static u64 describe_reply(const struct sender *sender, struct buffer *out)
{
    const struct transfer *transfer = &sender->transfer;
    const struct protocol *protocol = sender->backend.protocol;
    struct bytes body = buffer_bytes(&transfer->reply);
    scoped(buffer_free) struct buffer message = { 0 };
    u64 rejected = 0;
    if (protocol->read_reply)
        rejected = protocol->read_reply(transfer->status, body, &message);
    else
        buffer_add(&message, body.data, body.size);

    buffer_printf(out, "HTTP %ld", transfer->status);
    message.count = min_u64(message.count, MAX_MESSAGE_SIZE);
    const char *query = strchr(sender->backend.endpoint.url, '?');
    if (transfer->status == 401 || transfer->status == 403) {
        buffer_add_text(out, ": check the credentials");
    } else if (!query && !credentials_appear_in(&sender->credentials, buffer_bytes(&message))) {
        scoped(memory_free) char *copy = text_copy(buffer_text(&message));
        const char *text = text_trim(copy);
        buffer_printf(out, "%s%s", *text ? ": " : "", text);
    }
    return rejected;
}

// A partial success does not say which profiles were rejected. Each held a sample at the least.
static void succeed(struct sender *sender, u64 rejected, const char *reply)
{
    struct backend_counters *counters = &sender->counters;
    u64 lost = min_u64(rejected, sender->request.samples);
    if (lost) {
        scoped(memory_free) char *reason =
            text_format("at least so many were in profiles that the server rejected: %s", reply);
        drops_add(sender->spool->drops, sender->kind, 0, lost, reason);
    }
    if (sender->quiet_until_ns)
        log_warning("%s: %s takes profiles again", backend_name(sender->kind),
                    sender->backend.endpoint.shown);
    sender->quiet_until_ns = 0;
    sender->failures = 0;
    counters->failing = false;
    counters->sent_requests++;
    counters->sent_samples += sender->request.samples - lost;
    counters->sent_bytes += sender->request.body.count;
    counters->last_success_unix_ns = clock_read_ns(CLOCK_REALTIME);
    spool_remove_first(sender->spool, sender->kind);
}

static void refuse(struct sender *sender, const char *reply)
{
    scoped(memory_free) char *reason =
        text_format("%s answered %s", sender->backend.endpoint.shown, reply);
    sender->failures = 0;
    sender->counters.failed_attempts++;
    sender->counters.failing = true;
    spool_drop_first(sender->spool, sender->kind, reason);
}

static void judge_reply(struct sender *sender)
{
    const struct protocol *protocol = sender->backend.protocol;
    long status = sender->transfer.status;
    scoped(buffer_free) struct buffer reply = { 0 };
    u64 rejected = describe_reply(sender, &reply);
    u64 pause_ns = 0;
    if (protocol->max_bytes_per_s)
        pause_ns = min_u64(sender->request.plain_size, protocol->max_size) * NS_PER_S /
                   protocol->max_bytes_per_s;

    if (status / 100 == 2) {
        succeed(sender, rejected, buffer_text(&reply));
    } else if (!protocol->is_worth_retrying(status, buffer_bytes(&sender->transfer.reply))) {
        refuse(sender, buffer_text(&reply));
    } else {
        fail(sender, status, buffer_text(&reply));
        pause_ns = max_u64(pause_ns,
                           min_u64(sender->transfer.retry_after_s, MAX_RETRY_AFTER_S) * NS_PER_S);
        // The fault may lie with this one request, which must not hold up the others for good.
        if ((status == 500 || status == 422) && sender->failures % FAULTS_BEFORE_PASSING_OVER == 0)
            spool_put_first_last(sender->spool, sender->kind);
    }
    sender->allowed_at_ns = clock_now_ns() + pause_ns;
}

static void end_attempt(struct sender *sender)
{
    http_end(sender->http, &sender->transfer);
    request_free(&sender->request);
    credentials_free(&sender->credentials);
    *in_use(sender) = false;
}

static void conclude(struct sender *sender)
{
    if (sender->transfer.status)
        judge_reply(sender);
    else
        fail(sender, 0, sender->transfer.problem);
    end_attempt(sender);
}

static bool is_too_old(const struct sender *sender)
{
    u64 max_age_s = sender->backend.max_age_ns / NS_PER_S;
    u64 now_s = clock_read_ns(CLOCK_REALTIME) / NS_PER_S;
    u64 start_s = spool_first(sender->spool, sender->kind).start_unix_s;
    return max_age_s && start_s < now_s && now_s - start_s >= max_age_s;
}

static struct error *prepare(struct sender *sender)
{
    if (!spool_read_first(sender->spool, sender->kind, &sender->request))
        return error_from_errno("cannot read from the spool %s", sender->spool->path);
    if (sender->backend.anonymous)
        return NULL;
    struct error *err = sender->backend.protocol->read_credentials(&sender->credentials);
    if (err)
        err->code = EAGAIN;
    return err;
}

static void begin_attempt(struct sender *sender)
{
    if (is_too_old(sender)) {
        spool_drop_first(sender->spool, sender->kind, "they are older than the server allows");
        return;
    }
    struct error *err = prepare(sender);
    if (!err) {
        *in_use(sender) = true;
        http_begin(sender->http, &sender->transfer, &sender->backend.endpoint, &sender->credentials,
                   &sender->request);
        return;
    }
    if (err->code == EAGAIN || err->code == EMFILE || err->code == ENFILE || err->code == ENOMEM)
        fail(sender, -1, err->message);
    else
        spool_drop_first(sender->spool, sender->kind,
                         err->code == EBADMSG ? "their file in the spool is damaged"
                                              : err->message);
    error_free(err);
    end_attempt(sender);
}

static u64 next_attempt_ns(const struct sender *sender)
{
    if (!sender->backend.protocol || !spool_count(sender->spool, sender->kind))
        return UINT64_MAX;
    return max_u64(sender->retry_at_ns, sender->allowed_at_ns);
}

u64 sender_step(struct sender *sender)
{
    while (!sender->transfer.running) {
        if (*in_use(sender))
            conclude(sender);
        u64 next_ns = next_attempt_ns(sender);
        if (next_ns > clock_now_ns())
            return next_ns;
        begin_attempt(sender);
    }
    return UINT64_MAX;
}

void sender_hurry(struct sender *sender)
{
    sender->failures = 0;
    sender->retry_at_ns = 0;
}

bool sender_has_work(const struct sender *sender, u64 deadline_ns)
{
    return *in_use(sender) || next_attempt_ns(sender) < deadline_ns;
}

void sender_stop(struct sender *sender)
{
    http_abandon(sender->http, &sender->transfer);
    if (sender->transfer.status)
        judge_reply(sender);
    end_attempt(sender);
}

struct backend_counters sender_count(const struct sender *sender)
{
    const struct spool *spool = sender->spool;
    struct backend_counters counters = sender->counters;
    counters.enabled = sender->backend.protocol;
    counters.dropped_requests = spool->drops->backends[sender->kind].requests;
    counters.dropped_samples = spool->drops->backends[sender->kind].samples;
    counters.waiting_requests = spool_count(spool, sender->kind);
    counters.waiting_samples = spool->queues[sender->kind].samples;
    counters.waiting_bytes = spool->queues[sender->kind].bytes;
    return counters;
}
