// Moves a recording of our own to the file where it is to stay, at once or as it grows.
#pragma once

#include "base/types.h"

// Appends the bytes of `fd` from `start` to `end`, which are whole flushes, to `out_fd`, and marks
// that file as the original, which a plain copy would not be. The recording grows by less than
// MOVE_GROWTH_BYTES. False, with errno set, on failure.
must_use bool recording_move(int fd, u64 start, u64 end, int out_fd, bool gzip);

enum { MOVE_GROWTH_BYTES = 256 };
