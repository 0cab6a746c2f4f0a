#include "memory_image.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/scope.h"

// A list that loops is followed up to a limit. This keeps such inputs from taking all the time.
enum { READ_LIMIT = 1 << 14 };

enum { WORD = 8 };

struct image_run {
    u64 address;
    struct bytes bytes;
};

static bool read_image(struct memory *memory, u64 address, void *out, size_t size)
{
    struct image_memory *image = (struct image_memory *)memory;
    size_t low = 0;
    for (size_t high = image->runs.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (image->runs.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    memset(out, 0, size); // Shows a buffer that is too small, also where the read fails.
    if (!low || ++image->reads > READ_LIMIT)
        return false;
    const struct image_run *run = &image->runs.items[low - 1];
    struct cursor in = cursor_at(run->bytes, address - run->address);
    if (!cursor_left(&in))
        return false;
    // Zeros follow a run, so that an object that claims to be longer can still be read.
    memcpy(out, in.at, min_u64(size, cursor_left(&in)));
    return true;
}

struct image_memory image_memory_of(struct bytes image)
{
    struct image_memory memory = { .memory = { read_image } };
    for (struct cursor in = cursor_over(image); cursor_left(&in);) {
        u64 address = cursor_u64(&in);
        vector_push(&memory.runs,
                    (struct image_run){ address, cursor_bytes(&in, cursor_u64(&in)) });
    }
    return memory;
}

void image_memory_free(struct image_memory *image)
{
    vector_free(&image->runs);
}

static bool read_noting(struct memory *memory, u64 address, void *out, size_t size)
{
    struct noting_memory *self = (struct noting_memory *)memory;
    if (!memory_read(&self->live.memory, address, out, size))
        return false;
    for (u64 word = address / WORD * WORD; word < address + size; word += WORD)
        vector_push(&self->addresses, word);
    return true;
}

struct noting_memory noting_memory_of(u32 pid)
{
    return (struct noting_memory){ { read_noting }, live_memory_of(pid), { 0 } };
}

static int compare_addresses(const void *a, const void *b)
{
    return compare_u64(*(const u64 *)a, *(const u64 *)b);
}

void noting_memory_print(struct noting_memory *self)
{
    const u64_vector *all = &self->addresses;
    vector_sort(all, compare_addresses);
    for (size_t i = 0; i < all->count;) {
        u64 start = all->items[i], end = start;
        for (; i < all->count && all->items[i] <= end; i++)
            end = all->items[i] + WORD;
        scoped(memory_free) u8 *bytes = alloc_zeroed(end - start, 1);
        memory_read(&self->live.memory, start, bytes, end - start);
        fwrite((u64[]){ start, end - start }, WORD, 2, stdout);
        fwrite(bytes, 1, end - start, stdout);
    }
    vector_free(&self->addresses);
}
