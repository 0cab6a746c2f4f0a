// The bytes of a core file, decompressed if need be, and its program headers.
#pragma once

#include <elf.h>

#include "base/error.h"
#include "base/vector.h"

struct core_image {
    struct bytes bytes;
    vector(Elf64_Phdr) headers;
    u64 whole_size; // What the headers say that the file has. More than it has, if it was cut.
    u32 owner_uid;
    u64 written_unix_ns;
};

// Close it after a failure too.
must_use struct error *core_image_open(struct core_image *image, const char *path);
void core_image_close(struct core_image *image);
