// The memory of a JVM, as hotspot_image.h lays it out: the code cache, frames, methods with their
// scopes and lines, and a thread's object. A short input is the JVM's tables instead.
#include "base/scope.h"
#include "fuzz.h"
#include "hotspot_image.h"
#include "memory_image.h"
#include "target/memory/copied_memory.h"

// Its first words are the variables that describe them.
static void read_as_tables(struct bytes input)
{
    u8 block[MEMORY_BLOCK_BYTES] = { 0 };
    if (input.size)
        memcpy(block, input.data, input.size);
    struct bytes bytes = { block, sizeof(block) };
    scoped(copied_memory_free) struct copied_memory memory = copied_memory_new();
    copied_memory_add(&memory, 0, bytes);
    struct elf_segment segment = { .file_size = bytes.size,
                                   .memory_size = bytes.size,
                                   .type = PT_LOAD };
    struct elf_file elf = { .image = bytes, .segments = { &segment, 1, 1 } };
    u64 symbols[VM_SYMBOL_COUNT];
    for (size_t i = 0; i < VM_SYMBOL_COUNT; i++)
        symbols[i] = i * sizeof(u64);
    scoped(vm_structs_free) struct vm_structs structs =
        vm_structs_read(&memory.memory, &elf, 0, symbols);
    const struct vm_field *field = vm_find(&structs, "A::A A");
    fuzz_use_text(field ? field->type : "");
}

void fuzz_one(struct bytes input)
{
    struct hotspot_image_header header;
    if (input.size < sizeof(header)) {
        read_as_tables(input);
        return;
    }
    memcpy(&header, input.data, sizeof(header));
    scoped(image_memory_free) struct image_memory image =
        image_memory_of((struct bytes){ input.data + sizeof(header), input.size - sizeof(header) });
    hotspot_image_explore(&header, &image.memory);
}

void fuzz_seeds(void)
{
    enum { NAME = VM_SYMBOL_COUNT, ENTRY };
    u64 words[ENTRY + 2] = {
        [VM_STRUCTS] = ENTRY * sizeof(u64),
        [VM_STRUCT_STRIDE] = sizeof(u64),
        [VM_TYPES] = ENTRY * sizeof(u64),
        [VM_TYPE_STRIDE] = sizeof(u64),
        [NAME] = 'A',
        [ENTRY] = NAME * sizeof(u64),
    };
    fuzz_add_seed((struct bytes){ (const u8 *)words, sizeof(words) });
}
