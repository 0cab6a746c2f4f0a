// A backend is a protocol with its settings. Each protocol is one file.
#pragma once

#include "agent/delivery/credentials.h"
#include "agent/delivery/delivery.h"
#include "agent/delivery/endpoint.h"
#include "agent/delivery/request.h"
#include "analysis/labelled_totals.h"
#include "export/otlp/attributes.h"

struct backend {
    const struct protocol *protocol; // NULL for a backend that is not configured.
    struct endpoint endpoint;
    struct attributes labels;
    char *service;          // NULL where the user has named none.
    char *fallback_service; // For a process that has none of its own, in place of its program.
    u64 max_age_ns;         // Of what the server still takes; 0 for any.
    bool uncompressed;
    bool anonymous; // It needs no credentials, and is sent none.
};

// A profile that fits one request.
struct part {
    const struct profile *profile;
    struct labelled_totals *totals;
    // Where a request has one service: one of its processes, which all have the same container.
    process_id process;
    struct bytes encoded;
    u32 number; // From 0, among the parts of its recording.
};

struct protocol {
    // Of one request. The size is that before compression. For the other two, 0 is no limit.
    size_t max_totals, max_size, max_depth;
    u64 max_bytes_per_s;
    enum root_frame root;
    enum measure waits_measure; // Sent beside CPU time where there are waits, unless the default.
    // Else it gets only time, the heap, and the growth of the RSS of processes without a heap.
    bool takes_any_type;
    bool takes_many_services; // In one request.

    // Whether the environment alone asks for this backend.
    bool (*is_requested)(void);
    // `url` is NULL where it does. The backend has OpenTelemetry's attributes as its labels, and
    // gets `labels`, the user's own, on top of any others.
    struct error *(*configure)(struct backend *backend, const char *url,
                               const struct attributes *labels);
    // Called for each attempt, since a file may have been replaced.
    struct error *(*read_credentials)(struct credentials *out);

    void (*encode)(const struct backend *backend, const struct part *part, struct buffer *out);
    void (*wrap)(const struct backend *backend, const struct part *part, struct request *out);

    bool (*is_worth_retrying)(long status, struct bytes body);
    // May be NULL. Gives the number of profiles that a successful reply says were rejected, and
    // appends whatever the reply has to say.
    u64 (*read_reply)(long status, struct bytes body, struct buffer *message);
};

extern const struct protocol otlp_protocol, pyroscope_protocol, datadog_protocol;

bool backend_is_configured(enum backend_kind kind, const struct delivery_settings *settings);

// Leaves a backend that is not configured all zeros. Free it after a failure too.
must_use struct error *backend_configure(struct backend *backend, enum backend_kind kind,
                                         const struct delivery_settings *settings);
void backend_free(struct backend *backend);

// For the protocols that have one service to a request.
const char *backend_service(const struct backend *backend, const struct profile *profile,
                            process_id process);

// The rule of plain HTTP: a timeout, too many requests, or a fault of the server's.
bool backend_status_is_passing(long status, struct bytes body);
