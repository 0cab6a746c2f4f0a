#include "target/memory/thread_locals.h"

#include <string.h>

#include "arch/abi.h"
#include "base/cursor.h"
#include "base/text.h"
#include "binary/elf/relocations.h"

enum { MODULE_LIMIT = 1 << 16 };

struct search {
    struct elf_file *file;
    u64 bias;
    struct memory *memory;
    const struct elf_symbol *symbol;
    struct thread_local_variable found;
    bool is_found;
};

static bool is_executable(const struct elf_file *file)
{
    GElf_Ehdr header;
    if (gelf_getehdr(file->elf, &header) && header.e_type == ET_EXEC)
        return true;
    const struct elf_segment *dynamic = elf_file_segment(file, PT_DYNAMIC);
    struct cursor in =
        cursor_over(dynamic ? elf_file_bytes_at(file, dynamic->elf_addr) : (struct bytes){ 0 });
    for (u64 tag; (tag = cursor_u64(&in)) != DT_NULL;) {
        u64 value = cursor_u64(&in);
        if (tag == DT_DEBUG || (tag == DT_FLAGS_1 && value & DF_1_PIE))
            return true;
    }
    return false;
}

static bool find_in_executable(const struct elf_file *file, const struct elf_symbol *symbol,
                               struct thread_local_variable *out)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(file->elf, i, &header); i++) {
        if (header.p_type != PT_TLS)
            continue;
        s64 block = tls_executable_offset(header.p_vaddr, header.p_memsz, header.p_align ?: 1);
        *out = (struct thread_local_variable){ .offset = (s64)((u64)block + symbol->elf_addr) };
        return true;
    }
    return false;
}

// Only glibc has versions on its symbols.
bool thread_locals_are_musl(struct elf_file *file)
{
    struct bytes names = elf_file_section(file, ".dynstr").data;
    return names.size && !memmem(names.data, names.size, "GLIBC_2", strlen("GLIBC_2"));
}

// The module and the offset that a relocation's words in the GOT stand for.
static bool read_slot(const struct search *search, const Elf64_Rela *relocation, u64 *module,
                      u64 *offset)
{
    u32 type = ELF64_R_TYPE(relocation->r_info);
    u64 words[2] = { 0 };
    size_t size = type == RELOCATION_TLS_OFFSET ? sizeof(u64) : sizeof(words);
    if (!memory_read(search->memory, search->bias + relocation->r_offset, words, size) || !words[0])
        return false;
    if (type == RELOCATION_TLS_OFFSET ||
        (type == RELOCATION_TLS_DESCRIPTOR && tls_descriptor_is_static(words[1]))) {
        *module = 0;
        *offset = words[type == RELOCATION_TLS_DESCRIPTOR];
        return true;
    }
    // A descriptor that the loader has left for its first use points at its own relocation.
    if (type == RELOCATION_TLS_DESCRIPTOR &&
        (!memory_read(search->memory, words[1], words, sizeof(words)) ||
         words[0] == relocation->r_offset))
        return false;
    *module = words[0];
    *offset = words[1];
    return *module && *module < MODULE_LIMIT;
}

// One that names the variable leads to it, even where another file's definition has won. One that
// names no symbol leads to some part of the file's own block.
static bool visit(void *context, const Elf64_Rela *relocation)
{
    struct search *search = context;
    u32 type = ELF64_R_TYPE(relocation->r_info);
    if (type != RELOCATION_TLS_MODULE && type != RELOCATION_TLS_OFFSET &&
        type != RELOCATION_TLS_DESCRIPTOR)
        return true;
    bool is_named = ELF64_R_SYM(relocation->r_info);
    u64 module, offset;
    if ((is_named &&
         !text_equal(elf_relocation_symbol(search->file, relocation), search->symbol->name)) ||
        !read_slot(search, relocation, &module, &offset))
        return true;
    if (is_named)
        offset -= (u64)relocation->r_addend;
    else
        offset = (module ? 0 : offset - (u64)relocation->r_addend) + search->symbol->elf_addr;
    search->found =
        (struct thread_local_variable){ (s64)offset, (u32)module,
                                        module && thread_locals_are_musl(search->file) };
    search->is_found = true;
    return !is_named;
}

bool thread_local_find(struct elf_file *file, u64 bias, struct memory *memory,
                       const struct elf_symbol *symbol, struct thread_local_variable *out)
{
    if (symbol->type != STT_TLS)
        return false;
    if (is_executable(file))
        return find_in_executable(file, symbol, out);
    struct search search = { .file = file, .bias = bias, .memory = memory, .symbol = symbol };
    elf_each_relocation(file, visit, &search);
    *out = search.found;
    return search.is_found;
}
