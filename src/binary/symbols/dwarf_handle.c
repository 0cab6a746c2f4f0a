#include "binary/symbols/dwarf_handle.h"

#include <dwarf.h>
#include <string.h>

#include "arch/abi.h"
#include "base/alloc.h"

enum { SECTION_COUNT = 8, FIRST_SECTION = 2 };

struct elf_skeleton {
    Elf64_Ehdr header;
    Elf64_Shdr sections[FIRST_SECTION + SECTION_COUNT];
    char names[SECTION_COUNT][24];
};

static const struct elf_skeleton blank = {
    .header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                             EV_CURRENT },
                .e_type = ET_DYN,
                .e_machine = ELF_MACHINE,
                .e_version = EV_CURRENT,
                .e_shoff = offsetof(struct elf_skeleton, sections),
                .e_ehsize = sizeof(Elf64_Ehdr),
                .e_shentsize = sizeof(Elf64_Shdr),
                .e_shnum = FIRST_SECTION + SECTION_COUNT,
                .e_shstrndx = 1 },
    .sections[1] = { .sh_name = sizeof(blank.names) - 1,
                     .sh_type = SHT_STRTAB,
                     .sh_offset = offsetof(struct elf_skeleton, names),
                     .sh_size = sizeof(blank.names) },
    .names = { ".debug_info", ".debug_abbrev", ".debug_str", ".debug_str_offsets",
               ".debug_line_str", ".debug_addr", ".debug_ranges", ".debug_rnglists" },
};

// libdw 0.188 trusts a string section to end in NUL.
static struct bytes terminated(struct bytes strings)
{
    while (strings.size && strings.data[strings.size - 1])
        strings.size--;
    return strings;
}

bool dwarf_handle_open_sections(struct dwarf_handle *handle, const struct dwarf_sections *sections)
{
    const struct bytes real[SECTION_COUNT] = {
        sections->info,
        sections->abbrev,
        terminated(sections->str),
        sections->str_offsets,
        terminated(sections->line_str),
        sections->addr,
        sections->ranges,
        sections->rnglists,
    };
    struct elf_skeleton *image = handle->image = alloc_copy(&blank, sizeof(blank));
    for (size_t i = 0; i < SECTION_COUNT; i++)
        image->sections[FIRST_SECTION + i] = (Elf64_Shdr){ .sh_name = i * sizeof(image->names[0]),
                                                           .sh_type = SHT_PROGBITS,
                                                           .sh_size = 1 };
    handle->elf = elf_memory((char *)image, sizeof(*image));
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        // libdw 0.188 takes the first, and later ones the second.
        Elf_Scn *section = elf_getscn(handle->elf, FIRST_SECTION + i);
        Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
        if (!data || !raw)
            return false;
        data->d_buf = raw->d_buf = (void *)real[i].data;
        data->d_size = raw->d_size = real[i].size;
    }
    handle->dwarf = dwarf_begin_elf(handle->elf, DWARF_C_READ, NULL);
    return handle->dwarf;
}

bool dwarf_handle_open(struct dwarf_handle *handle, struct elf_file *file)
{
    struct bytes real[SECTION_COUNT];
    for (size_t i = 0; i < SECTION_COUNT; i++)
        real[i] = elf_file_section(file, blank.names[i]).data;
    return dwarf_handle_open_sections(handle, &(struct dwarf_sections){ real[0], real[1], real[2],
                                                                        real[3], real[4], real[5],
                                                                        real[6], real[7] });
}

void dwarf_handle_close(struct dwarf_handle *handle)
{
    dwarf_end(handle->dwarf);
    elf_end(handle->elf);
    free(handle->image);
    *handle = (struct dwarf_handle){ 0 };
}

u64 dwarf_handle_offset(const Dwarf_Attribute *attribute)
{
    if (!attribute)
        return 0;
    Dwarf_Attribute plain = *attribute;
    u8 offset_size = 4;
    dwarf_cu_info(plain.cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_size);
    if (plain.form == DW_FORM_sec_offset)
        plain.form = offset_size == 8 ? DW_FORM_data8 : DW_FORM_data4;
    else if (plain.form == DW_FORM_rnglistx)
        plain.form = DW_FORM_udata;
    plain.code = DW_AT_const_value;
    Dwarf_Word value;
    return dwarf_formudata(&plain, &value) == 0 ? value : 0;
}
