// What a request carries to be let in. No part of it may be logged or stored, and no error here
// repeats one. All zeros is none.
#pragma once

#include "export/otlp/attributes.h"

struct credentials {
    struct attributes headers;
    char *user, *password; // For Basic authentication, or NULL.
};

// Each reads the secret `name` (see environment.h), and does nothing where there is none.
// This one is the value of `header`, after `prefix`.
must_use struct error *credentials_read_header(struct credentials *credentials, const char *name,
                                               const char *header, const char *prefix);
// This one is a list like "a=1,b=2".
must_use struct error *credentials_read_list(struct credentials *credentials, const char *name);

// Whether `text`, which came from a server, may repeat any of them.
bool credentials_appear_in(const struct credentials *credentials, struct bytes text);

void credentials_free(struct credentials *credentials);
