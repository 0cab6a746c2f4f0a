#include "binary/elf/elf_tables.h"

#include "base/scope.h"
#include "base/text.h"

struct file_range {
    u64 offset, size;
};

typedef vector(struct file_range) file_ranges;

static bool is_table(const GElf_Shdr *header, const char *name, bool is_go)
{
    static const char *const tables[] = {
        ".eh_frame", ".debug_frame", ".gnu_debug", ".plt", ".iplt", ".rela.plt", NULL,
    };
    // Go's table of functions refers to its other data.
    static const char *const go_tables[] = {
        ".go", ".rodata", ".data.rel.ro", ".noptrdata", ".rela", NULL,
    };
    u32 type = header->sh_type;
    if (type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB || type == SHT_NOTE)
        return true;
    return type != SHT_NOBITS &&
           (text_starts_with_any(name, tables) || (is_go && text_starts_with_any(name, go_tables)));
}

static file_ranges list_tables(const struct elf_file *file)
{
    file_ranges ranges = { 0 };
    GElf_Ehdr top;
    size_t names = 0, count = 0;
    if (!gelf_getehdr(file->elf, &top))
        return ranges;
    elf_getshdrstrndx(file->elf, &names);
    elf_getshdrnum(file->elf, &count);
    vector_push(&ranges, (struct file_range){ top.e_shoff, count * sizeof(Elf64_Shdr) });
    bool is_go = elf_file_has_section(file, ".go.buildinfo");
    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(file->elf, handle));) {
        GElf_Shdr header;
        if (gelf_getshdr(handle, &header) &&
            is_table(&header, elf_strptr(file->elf, names, header.sh_name) ?: "", is_go))
            vector_push(&ranges, (struct file_range){ header.sh_offset, header.sh_size });
    }
    // Without sections, they may be anywhere in what is loaded.
    for (size_t i = 0; !count && i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        if (segment->type == PT_LOAD)
            vector_push(&ranges, (struct file_range){ segment->file_offset, segment->file_size });
    }
    return ranges;
}

u64 elf_tables_size(const struct elf_file *file)
{
    scoped(vector_release) file_ranges ranges = list_tables(file);
    u64 size = 0;
    for (size_t i = 0; i < ranges.count; i++)
        size = min_u64(size + min_u64(ranges.items[i].size, file->image.size), file->image.size);
    return size;
}

bool elf_tables_fetch(const struct elf_file *file, enum chunk_hold hold)
{
    if (!file->lazy)
        return true;
    scoped(vector_release) file_ranges ranges = list_tables(file);
    for (size_t i = 0; i < ranges.count; i++) {
        if (!lazy_image_fetch(file->lazy, ranges.items[i].offset, ranges.items[i].size, hold))
            return false;
    }
    return true;
}
