#include "runtime/dotnet/pdb.h"

#include <libdeflate.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/dotnet/numbers.h"

enum { PATH_LIMIT = 4096, DEFLATE_RATIO_LIMIT = 1032 };

struct pdb {
    struct memory memory; // Its addresses are offsets in the file.
    struct buffer bytes;
    struct metadata metadata;
};

static bool read_bytes(struct memory *memory, u64 address, void *out, size_t size)
{
    struct cursor in = cursor_at(buffer_bytes(&((struct pdb *)memory)->bytes), address);
    struct bytes bytes = cursor_bytes(&in, size);
    if (bytes.size)
        memcpy(out, bytes.data, size);
    return !in.failed;
}

struct pdb *pdb_open(struct buffer *bytes, const u8 id[METADATA_PDB_ID_BYTES])
{
    struct pdb *pdb = alloc_new(struct pdb);
    *pdb = (struct pdb){ .memory.read = read_bytes, .bytes = *bytes };
    *bytes = (struct buffer){ 0 };
    u8 own[METADATA_PDB_ID_BYTES];
    if (metadata_open(&pdb->memory, 0, (u32)pdb->bytes.count, &pdb->metadata) &&
        pdb->metadata.pdb.size >= sizeof(own) &&
        read_bytes(&pdb->memory, pdb->metadata.pdb.address, own, sizeof(own)) &&
        !memcmp(own, id, sizeof(own)))
        return pdb;
    pdb_free(pdb);
    return NULL;
}

struct pdb *pdb_open_embedded(struct buffer *bytes, const u8 id[METADATA_PDB_ID_BYTES])
{
    scoped(buffer_free) struct buffer packed = *bytes, plain = { 0 };
    *bytes = (struct buffer){ 0 };
    struct cursor in = cursor_at(buffer_bytes(&packed), strlen("MPDB"));
    u32 size = cursor_u32(&in);
    if (!size || size > min_u64(PDB_SIZE_LIMIT, cursor_left(&in) * DEFLATE_RATIO_LIMIT))
        return NULL;
    vector_resize(&plain, size);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_whole =
        inflater && libdeflate_deflate_decompress(inflater, in.at, cursor_left(&in), plain.items,
                                                  size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_whole ? pdb_open(&plain, id) : NULL;
}

size_t pdb_size(const struct pdb *pdb)
{
    return pdb ? pdb->bytes.count : 0;
}

void pdb_free(struct pdb *pdb)
{
    if (pdb)
        buffer_free(&pdb->bytes);
    free(pdb);
}

// A separator, and then a blob for each part.
static bool add_path(struct pdb *pdb, u32 document, struct buffer *out)
{
    scoped(buffer_free) struct buffer parts = { 0 }, part = { 0 };
    u32 name = metadata_cell(&pdb->metadata, &pdb->memory, TABLE_DOCUMENTS, document, 0);
    if (!name || !metadata_blob(&pdb->metadata, &pdb->memory, name, &parts))
        return false;
    struct cursor in = cursor_over(buffer_bytes(&parts));
    u8 separator = cursor_u8(&in);
    for (size_t start = out->count; cursor_left(&in) && out->count - start < PATH_LIMIT;) {
        if (!metadata_blob(&pdb->metadata, &pdb->memory, cursor_compressed(&in), &part))
            return false;
        text_add_utf8(out, (struct bytes){ part.items, min_u64(part.count, PATH_LIMIT) });
        if (separator && cursor_left(&in))
            buffer_add_byte(out, '/');
    }
    return !in.failed;
}

bool pdb_read_method(struct pdb *pdb, u32 row, dotnet_spans *lines, struct buffer *path)
{
    scoped(buffer_free) struct buffer points = { 0 };
    u32 blob = metadata_cell(&pdb->metadata, &pdb->memory, TABLE_METHOD_LINES, row, 1);
    if (!blob || !metadata_blob(&pdb->metadata, &pdb->memory, blob, &points))
        return false;
    struct cursor in = cursor_over(buffer_bytes(&points));
    cursor_compressed(&in); // The signature of its locals.
    u32 document = metadata_cell(&pdb->metadata, &pdb->memory, TABLE_METHOD_LINES, row, 0)
                       ?: cursor_compressed(&in);
    u32 own_document = 0, offset = 0, line = 0;
    for (bool is_first = true; cursor_left(&in); is_first = false) {
        u32 distance = cursor_compressed(&in);
        if (!distance && !is_first) {
            document = cursor_compressed(&in);
            continue;
        }
        offset += distance;
        u32 height = cursor_compressed(&in), width = cursor_compressed(&in);
        if (!height && !width) // Code of the compiler's own, which stays with the line before.
            continue;
        line = own_document ? line + (u32)cursor_signed_compressed(&in) : cursor_compressed(&in);
        cursor_compressed(&in); // The column.
        own_document = own_document ?: document;
        vector_push(lines, (struct dotnet_span){ offset, document == own_document ? line : 0 });
    }
    return !in.failed && add_path(pdb, own_document, path);
}
