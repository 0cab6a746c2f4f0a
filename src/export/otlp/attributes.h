// What a user says about a profile, as keys with values: OpenTelemetry's resource attributes,
// Pyroscope's labels, Datadog's tags. All zeros is an empty set. The texts are valid UTF-8.
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct attribute {
    char *key;
    char *value;
};

struct attributes {
    struct attribute *items;
    size_t count;
    size_t capacity;
};

// Copies both, and replaces the value of a key that is there. A NULL value changes nothing.
void attributes_set(struct attributes *attributes, const char *key, const char *value);
void attributes_set_all(struct attributes *attributes, const struct attributes *from);

// NULL for a key that is not there.
const char *attributes_get(const struct attributes *attributes, const char *key);

void attributes_remove(struct attributes *attributes, const char *key);

// Adds a list like "a=1, b=x%2Cy", whose items may also be lines. An error does not quote it.
must_use struct error *attributes_parse(struct attributes *attributes, const char *list);

// Adds OTEL_RESOURCE_ATTRIBUTES, and OTEL_SERVICE_NAME as service.name.
must_use struct error *attributes_read_environment(struct attributes *attributes);

// A copy with '_' for each byte that is not a letter, a digit or one of `allowed`.
char *attributes_identifier(const char *text, const char *allowed);

void attributes_free(struct attributes *attributes);
