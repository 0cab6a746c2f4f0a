// The memory of BEAM, as beam_image.h lays it out: its generated code, a process's stack, modules,
// lines and atoms.
#include "beam_image.h"
#include "fuzz.h"

void fuzz_one(struct bytes input)
{
    struct beam_image_header header;
    if (input.size < sizeof(header))
        return;
    memcpy(&header, input.data, sizeof(header));
    scoped(image_memory_free) struct image_memory image =
        image_memory_of((struct bytes){ input.data + sizeof(header), input.size - sizeof(header) });
    beam_image_explore(header, &image.memory);
}
