#include "agent/delivery/drops.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"

static const u64 QUIET_NS = 60 * NS_PER_S;

static void log_backend(struct drops *drops, enum backend_kind kind)
{
    struct backend_drops *own = &drops->backends[kind];
    if (!own->unlogged_samples)
        return;
    log_warning("%s: dropped %" PRIu64 " sample%s: %s", backend_name(kind), own->unlogged_samples,
                text_plural(own->unlogged_samples), own->reason);
    own->unlogged_samples = 0;
    own->quiet_until_ns = clock_now_ns() + QUIET_NS;
}

void drops_add(struct drops *drops, enum backend_kind kind, u64 requests, u64 samples,
               const char *reason)
{
    struct backend_drops *own = &drops->backends[kind];
    if (!own->reason || !text_equal(own->reason, reason)) {
        log_backend(drops, kind);
        free(own->reason);
        own->reason = text_copy(reason);
        own->quiet_until_ns = 0;
    }
    own->requests += requests;
    own->samples += samples;
    own->unlogged_samples += samples;
}

u64 drops_log(struct drops *drops, u64 now_ns)
{
    u64 next_ns = UINT64_MAX;
    for (enum backend_kind kind = 0; kind < BACKEND_COUNT; kind++) {
        const struct backend_drops *own = &drops->backends[kind];
        if (now_ns >= own->quiet_until_ns)
            log_backend(drops, kind);
        else if (own->unlogged_samples)
            next_ns = min_u64(next_ns, own->quiet_until_ns);
    }
    return next_ns;
}

void drops_free(struct drops *drops)
{
    drops_log(drops, UINT64_MAX);
    for (size_t kind = 0; kind < BACKEND_COUNT; kind++)
        free(take(drops->backends[kind].reason));
}
