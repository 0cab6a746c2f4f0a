// The memory of a process with V8, as v8_image.h lays it out: frames, code with its positions and
// inlined calls, functions, and scripts.
#include "base/scope.h"
#include "fuzz.h"
#include "memory_image.h"
#include "v8_image.h"

void fuzz_one(struct bytes input)
{
    struct v8_image_header header;
    if (input.size < sizeof(header))
        return;
    fuzz_confine();
    memcpy(&header, input.data, sizeof(header));
    scoped(image_memory_free) struct image_memory image =
        image_memory_of((struct bytes){ input.data + sizeof(header), input.size - sizeof(header) });
    v8_image_explore(&header, &image.memory);
}
