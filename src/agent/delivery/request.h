// One request to a backend, complete but for the address and the credentials. This is all that the
// spool keeps, so it never holds a secret.
#pragma once

#include "base/buffer.h"

struct request {
    char *query; // Without the '?'. Both may be NULL.
    char *content_encoding;
    char *content_type;
    char *entity; // For Datadog-Entity-Id, or NULL.
    struct buffer body;
    u64 samples;
    u64 plain_size; // Of the profile, before compression.
    u64 start_unix_s;
};

// Appends all but the samples and the start, with a checksum.
void request_pack(const struct request *request, struct buffer *out);

// False for bytes that are damaged. Free the request either way.
must_use bool request_unpack(struct bytes packed, struct request *out);

// Both append. Compression into memory cannot fail.
void request_add_gzip(struct buffer *out, struct bytes plain);
void request_add_zstd(struct buffer *out, struct bytes plain);

void request_free(struct request *request);
