// The memory of a Python process, as python_image.h lays it out: thread states, frames, code
// objects with their line tables, values and asyncio's tasks.
#include "base/scope.h"
#include "fuzz.h"
#include "memory_image.h"
#include "python_image.h"
#include "runtime/python/line_table.h"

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
        for (u32 minor = 5; minor <= 11; minor++)
            decode_as_line_table(minor, input);
        return;
    }
    memcpy(&header, input.data, sizeof(header));
    scoped(image_memory_free) struct image_memory image =
        image_memory_of((struct bytes){ input.data + sizeof(header), input.size - sizeof(header) });
    fuzz_confine();
    python_image_explore(&header, &image.memory);
}

void fuzz_seeds(void)
{
    fuzz_add_text_seed("\x02\x01\x04\xff\x08\x80\xfe\x7f");
    fuzz_add_text_seed("\x80\x01\xd8\x04\x05\xe8\x42\x01\xf0\x03\x01\x02\x03\xf8");
}
