// Appends Protocol Buffers fields to a buffer. A top-level field is complete as soon as it is
// written, so a message of any size can be drained between two of them.
//
//     size_t sample = protobuf_begin(out, PROFILE_SAMPLE);
//     protobuf_uint(out, SAMPLE_VALUE, count);
//     protobuf_end(out, sample);
#pragma once

#include "base/buffer.h"

// Any of the varint types, for a value that is not negative. Zero is written too.
void protobuf_uint(struct buffer *out, u32 field, u64 value);

void protobuf_fixed64(struct buffer *out, u32 field, u64 value);
void protobuf_bytes(struct buffer *out, u32 field, struct bytes value);
void protobuf_text(struct buffer *out, u32 field, const char *text);

// Opens a nested message, or a packed list whose items are added with buffer_add_varint. The
// buffer must not be drained until the result has been passed to protobuf_end.
must_use size_t protobuf_begin(struct buffer *out, u32 field);
void protobuf_end(struct buffer *out, size_t start);
