// Where the function of a "call:" event begins.
#pragma once

#include "engine/event/event.h"

struct call_sites {
    int file_fd;
    u64_vector file_offsets; // One for each function of that name, and for each clone of one.
};

// `wanted` is FUNCTION or FILE:FUNCTION. Free the result after a failure too.
must_use struct error *call_sites_find(const char *wanted, const struct event_request *request,
                                       struct call_sites *out);
void call_sites_free(struct call_sites *sites);
