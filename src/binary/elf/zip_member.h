// A library can be mapped straight from a zip archive that stores it uncompressed, as Android's
// packages do. The archive's bytes are untrusted.
#pragma once

#include "base/types.h"

struct zip_member {
    u64 file_offset, size;
    struct bytes name; // In the archive.
};

// The uncompressed member that holds the byte at `file_offset`. The archive may follow other data.
bool zip_member_find(struct bytes archive, u64 file_offset, struct zip_member *out);

// The same in a file, for a member that is an ELF file at the start of a page. The caller frees the
// result, which is the member's name, or NULL if there is none.
char *zip_member_find_elf(int fd, u64 file_offset, struct zip_member *out);
