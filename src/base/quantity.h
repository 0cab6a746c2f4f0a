// Numbers, times and sizes as people write them, in options, config files and the environment.
// Each parser's error calls the setting `name`.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

must_use struct error *quantity_parse_uint(const char *name, const char *text, u32 least, u32 most,
                                           u32 *out);

// "2", "1.5s", "200ms" or "5m", up to some 30 years.
must_use struct error *quantity_parse_time(const char *name, const char *text, u64 *out_ns);

// K, M, G and T, also as Ki or KiB, are powers of 1024; kB, MB, GB and TB are powers of 1000.
must_use struct error *quantity_parse_size(const char *name, const char *text, u64 *out_bytes);

// "5", "2.5" or "5%".
must_use struct error *quantity_parse_percent(const char *name, const char *text, double *out);

// Appends a size like "12.3 kB".
void quantity_add_size(struct buffer *out, u64 bytes);
