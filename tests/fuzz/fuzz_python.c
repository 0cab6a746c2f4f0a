// The memory of a Python process, as python_image.h lays it out: thread states, frames, code
// objects with their line tables, values and asyncio's tasks.
#include "base/scope.h"
#include "fuzz.h"
#include "python_image.h"
#include "runtime/python/line_table.h"

// A list that loops is followed up to a limit. This keeps such inputs from taking all the time.
enum { READ_LIMIT = 1 << 14 };

struct run {
    u64 address;
    struct bytes bytes;
};

struct image_memory {
    struct memory memory;
    vector(struct run) runs;
    size_t reads;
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
    const struct run *run = &image->runs.items[low - 1];
    struct cursor in = cursor_at(run->bytes, address - run->address);
    if (!cursor_left(&in))
        return false;
    // Zeros follow a run, so that an object that claims to be longer can still be read.
    memcpy(out, in.at, min_u64(size, cursor_left(&in)));
    return true;
}

static void decode_as_line_table(u32 minor, struct bytes table)
{
    scoped(vector_release) python_line_ranges ranges = { 0 };
    python_lines_decode(minor, table, 1, &ranges);
    for (size_t i = 1; i < ranges.count; i++)
        fuzz_check(ranges.items[i - 1].end <= ranges.items[i].end);
}

void fuzz_one(struct bytes input)
{
    struct python_image_header header;
    if (input.size < sizeof(header)) {
        for (u32 minor = 9; minor <= 11; minor++)
            decode_as_line_table(minor, input);
        return;
    }
    memcpy(&header, input.data, sizeof(header));
    struct image_memory image = { .memory = { read_image } };
    for (struct cursor in = cursor_at(input, sizeof(header)); cursor_left(&in);) {
        u64 address = cursor_u64(&in);
        vector_push(&image.runs, (struct run){ address, cursor_bytes(&in, cursor_u64(&in)) });
    }
    fuzz_confine();
    python_image_explore(&header, &image.memory);
    vector_free(&image.runs);
}

void fuzz_seeds(void)
{
    fuzz_add_text_seed("\x02\x01\x04\xff\x08\x80\xfe\x7f");
    fuzz_add_text_seed("\x80\x01\xd8\x04\x05\xe8\x42\x01\xf0\x03\x01\x02\x03\xf8");
}
