// Sends one backend's requests from the spool, oldest first and one at a time, and decides after
// each reply whether the request is done, dropped, or tried again and when.
#pragma once

#include "agent/delivery/backend.h"
#include "agent/delivery/http.h"
#include "agent/delivery/spool.h"

struct sender {
    enum backend_kind kind;
    struct backend backend;
    struct spool *spool;
    struct http *http;
    struct backend_counters counters; // Those of attempts. The spool knows the others.

    struct request request; // These three while an attempt is under way.
    struct credentials credentials;
    struct transfer transfer;

    u32 failures;      // In a row.
    u64 retry_at_ns;   // By our own backoff.
    u64 allowed_at_ns; // By the server's Retry-After, or its limit on the rate.
    u64 quiet_until_ns;
    long logged_status;
};

// Does what is due, and returns when more will be: UINT64_MAX if that depends on a reply or a new
// request.
u64 sender_step(struct sender *sender);

// Forgets the backoff, for a last try.
void sender_hurry(struct sender *sender);

// Whether anything may still be sent before `deadline_ns`.
bool sender_has_work(const struct sender *sender, u64 deadline_ns);

// Gives up an attempt that is under way. Its request stays in the spool unless it was answered.
void sender_stop(struct sender *sender);

struct backend_counters sender_count(const struct sender *sender);
