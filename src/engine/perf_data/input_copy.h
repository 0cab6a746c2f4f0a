// A file of perf's is read more than once, and not in order. A stream or a compressed file is first
// copied to one that allows that. Both functions give up early on what is not perf's.
#pragma once

#include "base/error.h"

// What is compressed stays so.
must_use struct error *import_copy_stream(int stream_fd, int copy_fd);

// Whether a regular file is in gzip, zstd or xz.
bool import_is_packed(int fd);
must_use struct error *import_copy_unpacked(int packed_fd, int copy_fd);
