// What a file with V8 says of itself: its version, and the constants for post-mortem debuggers,
// whose symbols start with "v8dbg_".
#pragma once

#include "base/map.h"
#include "binary/elf/elf_file.h"

struct v8_metadata {
    u32 major, minor;
    struct map constants;        // The hash of a name -> s32.
    struct bytes bytecode_sizes; // Empty unless a symbol leads to them.
};

// False if the file does not define V8. Otherwise call v8_metadata_free().
bool v8_metadata_read(struct elf_file *elf, struct v8_metadata *out);
void v8_metadata_free(struct v8_metadata *metadata);

// `name` is without the prefix, and without the type that ends the name of a field or a class, as
// in "class_Script__source" and "type_Script". Negative if it is missing.
s32 v8_metadata_constant(const struct v8_metadata *metadata, const char *name);
