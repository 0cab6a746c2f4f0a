// Joins the many small chunks of a recording that was flushed often, which then compress as if it
// had been written at once.
#pragma once

#include "base/buffer.h"

// `recording` is a finished one of our own. Appends all that it holds but for provisional samples.
must_use bool recording_compact(struct bytes recording, struct buffer *out);
