// The memory of .NET, as dotnet_image.h lays it out: the map of code, unwind data, methods, PE
// images and their metadata.
#include "dotnet_image.h"
#include "fuzz.h"

void fuzz_one(struct bytes input)
{
    struct dotnet_image_header header;
    if (input.size < sizeof(header))
        return;
    memcpy(&header, input.data, sizeof(header));
    scoped(image_memory_free) struct image_memory image =
        image_memory_of((struct bytes){ input.data + sizeof(header), input.size - sizeof(header) });
    fuzz_confine(); // It may name a PDB.
    dotnet_image_explore(header, &image.memory);
}
