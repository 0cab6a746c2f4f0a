#include "runtime/hotspot/vm_structs.h"

#include <stdio.h>
#include <string.h>

#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/memory/cached_memory.h"

enum { ENTRY_LIMIT = 8192, NAME_LIMIT = 256 };

const char *const vm_symbol_names[VM_SYMBOL_COUNT] = {
    [VM_STRUCTS] = "gHotSpotVMStructs",
    [VM_STRUCT_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [VM_STRUCT_TYPE_NAME] = "gHotSpotVMStructEntryTypeNameOffset",
    [VM_STRUCT_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [VM_STRUCT_TYPE_STRING] = "gHotSpotVMStructEntryTypeStringOffset",
    [VM_STRUCT_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
    [VM_STRUCT_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [VM_STRUCT_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [VM_TYPES] = "gHotSpotVMTypes",
    [VM_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [VM_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [VM_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

struct reader {
    struct memory *memory;
    const struct elf_file *elf;
    u64 bias;
    u64 values[VM_SYMBOL_COUNT];
};

static u64 read_word(const struct reader *reader, u64 address)
{
    u64 word = 0;
    return memory_read(reader->memory, address, &word, sizeof(word)) ? word : 0;
}

static u64 read_column(const struct reader *reader, u64 entry, enum vm_symbol column)
{
    return read_word(reader, entry + reader->values[column]);
}

// The texts are constants of the file.
static const char *read_text(const struct reader *reader, u64 entry, enum vm_symbol column)
{
    u64 address = read_column(reader, entry, column);
    struct bytes bytes = elf_file_bytes_at(reader->elf, address - reader->bias);
    struct cursor in = cursor_over((struct bytes){ bytes.data, min_u64(bytes.size, NAME_LIMIT) });
    return address ? cursor_text(&in) : "";
}

static void add(struct vm_structs *structs, const char *name, struct vm_field field)
{
    u64 key = text_hash(name);
    *(struct vm_field *)map_insert(&structs->fields, &key, NULL) = field;
}

static void read_fields(struct vm_structs *out, const struct reader *reader)
{
    for (u64 entry = reader->values[VM_STRUCTS], count = 0; count < ENTRY_LIMIT; count++) {
        const char *type = read_text(reader, entry, VM_STRUCT_TYPE_NAME);
        if (!*type)
            break;
        char name[2 * NAME_LIMIT + 2];
        snprintf(name, sizeof(name), "%s::%s", type,
                 read_text(reader, entry, VM_STRUCT_FIELD_NAME));
        bool is_static = (u32)read_column(reader, entry, VM_STRUCT_IS_STATIC);
        add(out, name,
            (struct vm_field){
                read_column(reader, entry, is_static ? VM_STRUCT_ADDRESS : VM_STRUCT_OFFSET),
                read_text(reader, entry, VM_STRUCT_TYPE_STRING) });
        entry += reader->values[VM_STRUCT_STRIDE];
    }
}

static void read_types(struct vm_structs *out, const struct reader *reader)
{
    for (u64 entry = reader->values[VM_TYPES], count = 0; count < ENTRY_LIMIT; count++) {
        const char *name = read_text(reader, entry, VM_TYPE_NAME);
        if (!*name)
            break;
        add(out, name, (struct vm_field){ read_column(reader, entry, VM_TYPE_SIZE), "" });
        entry += reader->values[VM_TYPE_STRIDE];
    }
}

struct vm_structs vm_structs_read(struct memory *memory, const struct elf_file *elf, u64 bias,
                                  const u64 symbols[VM_SYMBOL_COUNT])
{
    struct vm_structs structs = { .fields = map_of(u64, struct vm_field) };
    scoped(cached_memory_clear) struct cached_memory cache = cached_memory_of(memory);
    struct reader reader = { &cache.memory, elf, bias, { 0 } };
    for (size_t i = 0; i < VM_SYMBOL_COUNT; i++)
        reader.values[i] = read_word(&reader, symbols[i] + bias);
    read_fields(&structs, &reader);
    read_types(&structs, &reader);
    return structs;
}

void vm_structs_free(struct vm_structs *structs)
{
    map_free(&structs->fields);
}

const struct vm_field *vm_find(const struct vm_structs *structs, const char *names)
{
    for (size_t size; *names; names += size + (names[size] == ' ')) {
        size = strcspn(names, " ");
        u64 key = hash_bytes(names, size);
        const struct vm_field *field = map_find(&structs->fields, &key);
        if (field)
            return field;
    }
    return NULL;
}

u64 vm_value(const struct vm_structs *structs, const char *names)
{
    const struct vm_field *field = vm_find(structs, names);
    return field ? field->value : 0;
}

u64 vm_need(struct vm_structs *structs, const char *names)
{
    if (!structs->missing && !vm_find(structs, names))
        structs->missing = names;
    return vm_value(structs, names);
}
