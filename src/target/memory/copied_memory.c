#include "target/memory/copied_memory.h"

#include <string.h>
#include <sys/uio.h>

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

// For bytes that are about to be counted in.
static void add_piece(struct copied_memory *copies, u64 address, size_t size)
{
    struct copied_piece *last = copies->pieces.count ? &vector_last(&copies->pieces) : NULL;
    if (last && last->address + last->size == address)
        last->size += size;
    else
        vector_push(&copies->pieces, (struct copied_piece){ address, copies->bytes.count, size });
}

void copied_memory_add(struct copied_memory *copies, u64 address, struct bytes bytes)
{
    if (!bytes.size)
        return;
    add_piece(copies, address, bytes.size);
    buffer_add(&copies->bytes, bytes.data, bytes.size);
}

void copied_memory_add_all(struct copied_memory *copies, const struct copied_memory *more)
{
    for (size_t i = 0; i < more->pieces.count; i++) {
        const struct copied_piece *piece = &more->pieces.items[i];
        copied_memory_add(copies, piece->address,
                          (struct bytes){ more->bytes.items + piece->offset, piece->size });
    }
}

struct bytes copied_memory_fetch(struct copied_memory *copies, u32 tid, u64 address, size_t size)
{
    vector_reserve(&copies->bytes, copies->bytes.count + size);
    struct iovec local = { copies->bytes.items + copies->bytes.count, size };
    struct iovec remote = { (void *)address, size };
    ssize_t done = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);
    if (done <= 0)
        return (struct bytes){ 0 };
    add_piece(copies, address, (size_t)done);
    copies->bytes.count += (size_t)done;
    return (struct bytes){ local.iov_base, (size_t)done };
}

u64 copied_memory_end(const struct copied_memory *copies, u64 address)
{
    for (size_t i = 0; i < copies->pieces.count; i++) {
        const struct copied_piece *piece = &copies->pieces.items[i];
        if (address - piece->address < piece->size)
            return piece->address + piece->size;
    }
    return 0;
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
