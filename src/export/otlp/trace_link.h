// The trace that a sample belongs to, by its thread's labels.
#pragma once

#include "analysis/labelled_totals.h"

struct trace_link {
    u8 trace_id[16];
    u8 span_id[8]; // All zeros if there is none.
};

// A label counts if it is named like trace_id, traceId or "trace id", and is 32 hexadecimal digits.
// A span's has 16. False without a trace.
bool trace_link_find(struct label_list labels, struct trace_link *out);
