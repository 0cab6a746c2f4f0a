// Cuts a recording into the requests that a backend's limits allow.
#pragma once

#include "agent/delivery/backend.h"

// `request` is only lent. With no body, it stands for samples that no request could hold.
typedef void request_handler(void *context, const struct request *request);

// A recording without samples makes no request. This may add to the recording's tables.
must_use struct error *split_upload(const struct backend *backend, struct recording *recording,
                                    request_handler *handle, void *context);
