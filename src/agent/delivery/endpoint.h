// Where a backend is, and how it is reached.
#pragma once

#include "base/error.h"

struct endpoint {
    char *url;
    char *shown;       // For messages: it has no query, which might hold a token.
    char *socket_path; // Of a Unix socket; NULL for TCP.
    bool is_local;     // On this machine, so that no proxy applies.
    u64 timeout_ns;    // For a whole request; 0 for none.
    // Paths, or NULL: the authorities to trust in place of the system's, and our own certificate.
    char *authorities, *authorities_dir, *certificate, *key;
};

// Accepts http://, https:// and unix:///PATH. No error repeats the URL.
must_use struct error *endpoint_check_url(const char *url, bool may_have_query);

// `path` is added to the URL, unless that ends in it already. With "" the URL is taken as it is.
must_use struct error *endpoint_set_url(struct endpoint *endpoint, const char *url,
                                        const char *path);

void endpoint_free(struct endpoint *endpoint);
