// Moves a finished recording of our own to the file where it is to stay.
#pragma once

#include "base/types.h"

// Writes the first `size` bytes of `fd` to `out_fd`, and marks that file as the original, which a
// plain copy would not be. It grows by less than MOVE_GROWTH_BYTES. False, with errno set, on
// failure.
must_use bool recording_move(int fd, u64 size, int out_fd);

enum { MOVE_GROWTH_BYTES = 256 };
