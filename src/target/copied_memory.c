#include "target/copied_memory.h"

#include <string.h>

struct copied_piece {
    u64 address;
    size_t offset, size; // In `bytes`.
};

static bool copied_read(struct memory *memory, u64 address, void *out, size_t size)
{
    const struct copied_memory *copies = (const struct copied_memory *)memory;
    for (size_t i = copies->pieces.count; i--;) {
        const struct copied_piece *piece = &copies->pieces.items[i];
        u64 skipped = address - piece->address;
        if (skipped <= piece->size && size <= piece->size - skipped) {
            memcpy(out, copies->bytes.items + piece->offset + skipped, size);
            return true;
        }
    }
    return false;
}

struct copied_memory copied_memory_new(void)
{
    return (struct copied_memory){ .memory.read = copied_read };
}

void copied_memory_add(struct copied_memory *copies, u64 address, struct bytes bytes)
{
    if (!bytes.size)
        return;
    struct copied_piece *last = copies->pieces.count ? &vector_last(&copies->pieces) : NULL;
    if (last && last->address + last->size == address)
        last->size += bytes.size;
    else
        vector_push(&copies->pieces,
                    (struct copied_piece){ address, copies->bytes.count, bytes.size });
    buffer_add(&copies->bytes, bytes.data, bytes.size);
}

void copied_memory_clear(struct copied_memory *copies)
{
    copies->bytes.count = copies->pieces.count = 0;
}

void copied_memory_free(struct copied_memory *copies)
{
    buffer_free(&copies->bytes);
    vector_free(&copies->pieces);
}

static bool layered_read(struct memory *memory, u64 address, void *out, size_t size)
{
    const struct layered_memory *layers = (const struct layered_memory *)memory;
    return memory_read(layers->first, address, out, size) ||
           memory_read(layers->second, address, out, size);
}

struct layered_memory layered_memory_of(struct memory *first, struct memory *second)
{
    return (struct layered_memory){ { layered_read }, first, second };
}
