// A small HTTP server that listens on 127.0.0.1 alone, and answers one request on each connection.
// Clients are untrusted: their number and the size of a request are bounded, and one that stalls
// holds up nobody.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct http_server_request {
    const char *method;
    const char *path; // Without the query.
    const char *host; // The header's value, or NULL.
};

// It starts as all zeros. The server leaves the body out for HEAD.
struct http_server_reply {
    const char *status;    // Like "200 OK".
    struct buffer headers; // Each ends in CR LF. The server adds Connection and Content-Length.
    struct buffer body;
    struct bytes shared_body; // Follows `body`, and is not copied: it must outlive the run.
};

typedef void http_server_handler(void *context, const struct http_server_request *request,
                                 struct http_server_reply *reply);

// Takes *port, or for 0 sets it to any free one. Clients wait until the run. Returns the listening
// socket, or -1 with errno set.
must_use int http_server_listen(u16 *port);

// Answers until `stop_fd` is readable, and sleeps between requests.
must_use struct error *http_server_run(int listen_fd, int stop_fd, http_server_handler *handler,
                                       void *context);
