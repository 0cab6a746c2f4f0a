// Hands one file to a viewer on the web, from an HTTP server that listens on 127.0.0.1 alone. The
// file's path holds a random token, and only the viewer's origin may read it from a page.
#pragma once

#include "base/error.h"

struct file_server {
    const char *origin; // Like "https://ui.perfetto.dev".
    int listener;
    int signals;
    u16 port;
    char *path; // "/TOKEN/NAME"
};

// Port 0 takes any that is free. From here on, SIGINT and SIGTERM wait for file_server_serve. Close
// it after a failure too.
must_use struct error *file_server_open(struct file_server *server, u16 port, const char *origin,
                                        const char *file_name);

// Serves the contents of `fd` until SIGINT or SIGTERM.
must_use struct error *file_server_serve(const struct file_server *server, int fd);

// All zeros is a closed one.
void file_server_close(struct file_server *server);
