// Copies a recording with better names. Its functions, frames and stacks are made anew from
// what its samples need, its strings and modules get more rows, and all else is copied as it is.
#pragma once

#include "symbolize/namer.h"

// Appends the new recording to `fd`, and adds to *renamed the samples whose stacks have changed.
must_use struct error *rewrite_recording(struct namer *namer, const struct recording_file *file,
                                         int fd, u64 *renamed);
