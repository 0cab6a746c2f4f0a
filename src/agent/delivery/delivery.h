// Sends finished recordings to OTLP, Pyroscope and Datadog, on a thread of its own: no call here
// waits for the network but delivery_finish. Each recording becomes requests that wait in a folder,
// the spool, until their backend has taken or refused them. Failures and drops are logged.
//
// The backends' settings in the environment and all secrets are read here.
#pragma once

#include "base/error.h"

enum backend_kind { BACKEND_OTLP, BACKEND_PYROSCOPE, BACKEND_DATADOG, BACKEND_COUNT };

// Its strings need only last through the call that it is passed to.
struct delivery_settings {
    const char *urls[BACKEND_COUNT]; // Bases. For NULL the environment may still name one.
    const char *const *labels;       // Each "KEY=VALUE". Of two with one key, the later counts.
    size_t label_count;
    // For the backends that need a service's name, where the user gives none. May be NULL.
    const char *fallback_service;
    // Made if it is missing, and holds no .sl file. NULL picks one in the user's state folder.
    const char *spool_dir;
    u64 max_disk_bytes; // For the spool. The oldest requests make room.
};

// Running totals since the start, but for those of what is waiting.
struct backend_counters {
    bool enabled;
    bool failing; // The latest attempt did not succeed.
    u64 sent_requests, sent_samples, sent_bytes;
    u64 failed_attempts;
    u64 dropped_requests, dropped_samples;
    u64 waiting_requests, waiting_samples, waiting_bytes;
    u64 last_success_unix_ns; // 0 for never.
};

struct delivery_counters {
    struct backend_counters backends[BACKEND_COUNT];
    u64 dropped_recordings; // Submitted, but never turned into requests.
    u64 spool_bytes;        // On disk, as max_disk_bytes counts them.
};

struct delivery;

// "otlp", "pyroscope" or "datadog", as the options are spelled.
const char *backend_name(enum backend_kind kind);

// Whether `url` will do as a base. The error never repeats a password.
must_use struct error *delivery_check_url(const char *url);

// Whether the settings or the environment name any backend.
bool delivery_is_configured(const struct delivery_settings *settings);

// Starts on what an earlier run left in the spool. Where no backend is configured, *out is NULL,
// which all the functions below accept. The thread has all signals blocked.
must_use struct error *delivery_start(const struct delivery_settings *settings,
                                      struct delivery **out);

// `fd` is a finished recording, open for reading. It stays the caller's, and its position is left
// alone. The file needs no name, and may be deleted at once.
void delivery_submit(struct delivery *delivery, int fd);

// The spool's folder, in which it leaves other files alone, or -1. It stays the delivery's.
int delivery_folder(const struct delivery *delivery);

// Both may be called from any thread.
struct delivery_counters delivery_count(struct delivery *delivery);
void delivery_set_max_disk(struct delivery *delivery, u64 bytes);

// Spools all that was submitted, sends for at most `timeout_ns`, says what is left, and frees
// `delivery`. Returns the final counters.
struct delivery_counters delivery_finish(struct delivery *delivery, u64 timeout_ns);
