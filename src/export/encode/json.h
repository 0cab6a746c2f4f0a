// Writes JSON as a stream, and supplies the commas. The text is also safe inside an HTML script
// element and on a terminal.
//
//     struct json json = { .out = out };
//     json_begin_object(&json);
//     json_key(&json, "samples");
//     json_uint(&json, count);
//     json_end_object(&json);
#pragma once

#include "export/encode/output.h"

struct json {
    struct output *out;
    bool after_value;
};

void json_begin_object(struct json *json);
void json_end_object(struct json *json);
void json_begin_array(struct json *json);
void json_end_array(struct json *json);
void json_key(struct json *json, const char *key);

void json_text(struct json *json, const char *text);
void json_uint(struct json *json, u64 value);
void json_int(struct json *json, s64 value);
void json_double(struct json *json, double value);
void json_exact(struct json *json, double value); // With all the digits that it takes.
void json_bool(struct json *json, bool value);
void json_null(struct json *json);

// value / 10^decimals, exactly: json_fixed(json, duration_ns, 9) writes seconds.
void json_fixed(struct json *json, u64 value, unsigned decimals);

// A value that is JSON already.
void json_raw(struct json *json, struct bytes value);

// A key and its value.
void json_put_text(struct json *json, const char *key, const char *text);
void json_put_uint(struct json *json, const char *key, u64 value);
void json_put_bool(struct json *json, const char *key, bool value);
void json_put_seconds(struct json *json, const char *key, u64 duration_ns);
void json_put_null(struct json *json, const char *key);
void json_put_text_or_null(struct json *json, const char *key, const char *text); // For "" too.
void json_put_uint_if(struct json *json, const char *key, bool is_known, u64 value);

// Appends what json_exact writes.
void json_add_exact(struct buffer *out, double value);

// Appends a quoted string, for values that are encoded once and written often.
void json_add_quoted(struct buffer *out, const char *text);
