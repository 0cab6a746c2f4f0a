// The tables in which the JVM describes its own structs, for its debugger. They are completed when
// the library is loaded, and so are read from the process.
#pragma once

#include "base/map.h"
#include "binary/elf/elf_file.h"
#include "target/memory/memory.h"

enum vm_symbol {
    VM_STRUCTS,
    VM_STRUCT_STRIDE,
    VM_STRUCT_TYPE_NAME,
    VM_STRUCT_FIELD_NAME,
    VM_STRUCT_TYPE_STRING,
    VM_STRUCT_IS_STATIC,
    VM_STRUCT_OFFSET,
    VM_STRUCT_ADDRESS,
    VM_TYPES,
    VM_TYPE_STRIDE,
    VM_TYPE_NAME,
    VM_TYPE_SIZE,
    VM_SYMBOL_COUNT,
};

extern const char *const vm_symbol_names[VM_SYMBOL_COUNT];

struct vm_field {
    u64 value;        // Its offset, or the address of a static. For a type, its size.
    const char *type; // Never NULL.
};

struct vm_structs {
    struct map fields;   // The hash of "Type::field", or of "Type" -> struct vm_field.
    const char *missing; // The first name that vm_need() was asked for in vain.
};

// `symbols` has their addresses in the file.
struct vm_structs vm_structs_read(struct memory *memory, const struct elf_file *elf, u64 bias,
                                  const u64 symbols[VM_SYMBOL_COUNT]);
void vm_structs_free(struct vm_structs *structs);

// `names` has one or several, with a space between two. NULL if the JVM has none of them.
const struct vm_field *vm_find(const struct vm_structs *structs, const char *names);

// The value, or 0.
u64 vm_value(const struct vm_structs *structs, const char *names);
u64 vm_need(struct vm_structs *structs, const char *names);
