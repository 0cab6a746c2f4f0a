#include "base/gzip.h"

#include <libdeflate.h>

enum { LEVEL = 1 }; // A recording's chunks are compressed already.

bool gzip_pack(struct buffer *piece)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(LEVEL);
    if (!compressor)
        return false;
    struct buffer packed = { 0 };
    vector_reserve(&packed, libdeflate_gzip_compress_bound(compressor, piece->count));
    packed.count = libdeflate_gzip_compress(compressor, piece->items, piece->count, packed.items,
                                            packed.capacity);
    libdeflate_free_compressor(compressor);
    buffer_free(piece);
    *piece = packed;
    return true;
}
