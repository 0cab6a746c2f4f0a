// Compresses a stream piece by piece. Each piece becomes a whole gzip member, so that the stream is
// a valid gzip file after any of them.
#pragma once

#include "base/buffer.h"

// Replaces the contents of `piece`. False if there is no memory for it.
must_use bool gzip_pack(struct buffer *piece);
