#include "arch/x86_64/plt_names.h"

#include "base/cursor.h"

enum { SHORT_STUB_SIZE = 8, STUB_SIZE = 16, JUMPER_MAX_SIZE = 16 };

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define BND_PREFIX "\xf2"
#define JUMP_THROUGH_SLOT "\xff\x25"
#define PUSH_NUMBER "\x68"
#define MOVE_TO_R11 "\x41\xbb"
#define TWO_BYTE_NOP "\x66\x90"
#define EMPTY_FRAME "\x55\x48\x89\xe5\x5d"
#define NEAR_JUMP "\xe9"
#define SHORT_JUMP "\xeb"

static bool accept_code(struct cursor *in, const char *code)
{
    size_t size = strlen(code);
    bool found = cursor_left(in) >= size && memcmp(in->at, code, size) == 0;
    cursor_skip(in, found ? size : 0);
    return found;
}

static const char *relocation_target(struct elf_file *file, const struct symbol_table *table,
                                     const Elf64_Rela *relocation)
{
    if (ELF64_R_TYPE(relocation->r_info) == R_X86_64_IRELATIVE)
        return symbol_table_find_indirect(table, (u64)relocation->r_addend);
    struct cursor symbol = cursor_at(elf_file_section(file, ".dynsym").data,
                                     ELF64_R_SYM(relocation->r_info) * sizeof(Elf64_Sym));
    struct cursor name = cursor_at(elf_file_section(file, ".dynstr").data, cursor_u32(&symbol));
    const char *text = cursor_text(&name);
    return *text ? text : NULL;
}

static bool find_relocation(struct elf_file *file, u64 slot, Elf64_Rela *out)
{
    static const char *const sections[] = { ".rela.plt", ".rela.dyn" };
    for (size_t i = 0; i < array_count(sections); i++) {
        struct bytes data = elf_file_section(file, sections[i]).data;
        // From the end, since a long run of relative relocations comes first.
        for (size_t left = data.size / sizeof(*out); left; left--) {
            memcpy(out, data.data + (left - 1) * sizeof(*out), sizeof(*out));
            if (out->r_offset == slot)
                return true;
        }
    }
    return false;
}

static bool stub_relocation(struct elf_file *file, struct elf_section plt, u64 offset,
                            Elf64_Rela *out)
{
    struct cursor in = cursor_at(plt.data, offset - offset % SHORT_STUB_SIZE);
    bool is_short =
        accept_code(&in, JUMP_THROUGH_SLOT) && cursor_u32(&in) && accept_code(&in, TWO_BYTE_NOP);
    in = cursor_at(plt.data, offset - offset % (is_short ? SHORT_STUB_SIZE : STUB_SIZE));
    accept_code(&in, ENDBR64);
    if (accept_code(&in, PUSH_NUMBER)) {
        in = cursor_at(elf_file_section(file, ".rela.plt").data, cursor_u32(&in) * sizeof(*out));
        struct bytes entry = cursor_bytes(&in, sizeof(*out));
        return entry.data && memcpy(out, entry.data, sizeof(*out));
    }
    if (accept_code(&in, MOVE_TO_R11))
        cursor_u32(&in);
    accept_code(&in, BND_PREFIX);
    if (!accept_code(&in, JUMP_THROUGH_SLOT))
        return false;
    s32 distance = (s32)cursor_u32(&in);
    return find_relocation(file, plt.elf_addr + (u64)(in.at - plt.data.data + distance), out);
}

const char *stub_plt_target(struct elf_file *file, const struct symbol_table *table, u64 elf_addr)
{
    static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
    for (size_t i = 0; i < array_count(sections); i++) {
        struct elf_section plt = elf_file_section(file, sections[i]);
        Elf64_Rela relocation;
        if (elf_addr - plt.elf_addr < plt.data.size &&
            stub_relocation(file, plt, elf_addr - plt.elf_addr, &relocation))
            return relocation_target(file, table, &relocation);
    }
    return NULL;
}

// Where a function that only jumps goes; 0 for any other.
static u64 jump_target(struct elf_file *file, const struct range *function)
{
    struct cursor in = cursor_over(elf_file_bytes_at(file, function->start));
    in = cursor_over(cursor_bytes(&in, function->size));
    accept_code(&in, ENDBR64);
    accept_code(&in, EMPTY_FRAME);
    s64 distance = accept_code(&in, NEAR_JUMP)    ? (s32)cursor_u32(&in)
                   : accept_code(&in, SHORT_JUMP) ? (s8)cursor_u8(&in)
                                                  : 0;
    return distance && !in.failed && !cursor_left(&in) ? range_end(function) + (u64)distance : 0;
}

const char *stub_jumping_to(struct elf_file *file, const struct symbol_table *table,
                            u64 function_start)
{
    const struct range *found = NULL;
    for (size_t i = 0; i < table->ranges.count; i++) {
        const struct range *function = &table->ranges.items[i];
        if (function->size > JUMPER_MAX_SIZE || jump_target(file, function) != function_start)
            continue;
        if (found && found->start != function->start)
            return NULL;
        found = function;
    }
    return found ? symbol_table_find(table, found->start) : NULL;
}
