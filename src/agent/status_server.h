// Serves /health and /metrics on 127.0.0.1, from a thread of its own that sleeps between requests.
// A client that stalls holds up nobody.
#pragma once

#include "agent/status.h"

struct status_server;

// Takes the port, or for 0 any free one. Clients wait until the start. On success the caller owns
// *out.
must_use struct error *status_server_open(u32 port, struct status_server **out);
void status_server_close(struct status_server *server);

u32 status_server_port(const struct status_server *server);

// `get_status` is called on the server's thread.
must_use struct error *status_server_start(struct status_server *server,
                                           struct agent_status (*get_status)(void *context),
                                           void *context);
