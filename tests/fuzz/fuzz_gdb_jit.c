// The memory of a process from address 0 on, which starts with the descriptor of GDB's JIT
// interface. Its second half is then read as what that memory has become.
#include <elf.h>
#include <string.h>

#include "fuzz.h"
#include "runtime/jit/gdb_jit.h"

struct input_memory {
    struct memory memory;
    struct bytes bytes;
};

static bool read_input(struct memory *memory, u64 address, void *out, size_t size)
{
    struct bytes bytes = ((struct input_memory *)memory)->bytes;
    if (address > bytes.size || size > bytes.size - address)
        return false;
    if (size)
        memcpy(out, bytes.data + address, size);
    return true;
}

void fuzz_one(struct bytes input)
{
    struct jit_table table;
    jit_table_init(&table);
    struct gdb_jit list = { 0 };
    for (u64 pass = 0; pass < 2 && input.size; pass++) {
        size_t skipped = pass * (input.size / 2);
        struct input_memory memory = { { read_input },
                                       { input.data + skipped, input.size - skipped } };
        gdb_jit_read(&list, &memory.memory, 10 + 10 * pass, &table);
    }
    for (size_t i = 0; i < min_u64(table.codes.count, 32); i++) {
        struct jit_symbol symbol;
        if (jit_table_find(&table, table.codes.items[i].start, 15, &symbol) == JIT_NAMED)
            fuzz_use_text(symbol.name);
    }
    gdb_jit_free(&list);
    jit_table_free(&table);
}

void fuzz_seeds(void)
{
    struct object {
        Elf64_Ehdr header;
        Elf64_Sym symbol;
        char names[24];
        Elf64_Shdr sections[3];
    };
    const struct object object = {
        .header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64 },
                    .e_type = ET_REL,
                    .e_shoff = offsetof(struct object, sections),
                    .e_shnum = 3 },
        .symbol = { .st_name = 1, .st_info = STT_FUNC, .st_shndx = 1, .st_size = 32 },
        .names = "\0_ZN3app4stepB2v1Ex",
        .sections = { { .sh_offset = offsetof(struct object, names), .sh_size = 24 },
                      { .sh_addr = 0x1000 },
                      { .sh_type = SHT_SYMTAB,
                        .sh_offset = offsetof(struct object, symbol),
                        .sh_size = sizeof(Elf64_Sym) } },
    };
    struct {
        u64 descriptor[3], entry[4];
        struct object object;
    } halves[2] = { { { 1, 0, 24 }, { 0, 0, 56, sizeof(object) }, object },
                    { .descriptor = { 1 } } };
    fuzz_add_seed((struct bytes){ (const u8 *)halves, sizeof(halves) });
}
