// A core file, through `stackline dump`. Its last byte also chooses between text and JSON.
#include "fuzz.h"

void fuzz_one(struct bytes input)
{
    const char *style = input.size && input.data[input.size - 1] & 1 ? "--json" : "--locals";
    const char *path = fuzz_file_of(input).path;
    fuzz_confine();
    fuzz_command((const char *[]){ "dump", style, "--core", path, NULL });
}
