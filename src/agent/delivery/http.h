// POST requests that run side by side on one thread, through libcurl. That brings some thirty
// libraries with it, so it is loaded only by an agent that has somewhere to send.
#pragma once

#include "agent/delivery/credentials.h"
#include "agent/delivery/endpoint.h"
#include "agent/delivery/request.h"

enum { HTTP_PROBLEM_SIZE = 256 };

struct http;

// All zeros is an idle one.
struct transfer {
    bool running;

    // Once it has stopped running. With no reply, the status is 0 and there is a problem.
    long status;
    char problem[HTTP_PROBLEM_SIZE];
    u64 retry_after_s;
    struct buffer reply; // Its start, if it is long.

    void *handle;
    struct curl_slist *headers;
};

// On success the caller owns *out.
must_use struct error *http_open(struct http **out);
void http_close(struct http *http);

// The transfer must stay in place, and the request's body last, until http_end.
void http_begin(struct http *http, struct transfer *transfer, const struct endpoint *endpoint,
                const struct credentials *credentials, const struct request *request);

// Takes what has come so far as the result, if it is still running.
void http_abandon(struct http *http, struct transfer *transfer);

// Leaves it idle.
void http_end(struct http *http, struct transfer *transfer);

// Moves the transfers on. Returns when one has stopped, `wake_fd` is readable or the time is over,
// and may return sooner.
void http_wait(struct http *http, int wake_fd, u64 timeout_ns);
