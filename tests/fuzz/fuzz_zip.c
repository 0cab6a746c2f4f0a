// A zip archive, from which a library may be mapped.
#include "binary/elf/zip_member.h"
#include "fuzz.h"

void fuzz_one(struct bytes input)
{
    for (u64 offset = 0; offset < input.size; offset += 1 + input.size / 16) {
        struct zip_member member;
        if (!zip_member_find(input, offset, &member))
            continue;
        fuzz_check(member.file_offset <= offset && offset - member.file_offset < member.size);
        fuzz_check(member.size <= input.size - member.file_offset);
        fuzz_check(!member.name.size ||
                   member.name.data + member.name.size <= input.data + input.size);
    }
}

void fuzz_seeds(void)
{
}
