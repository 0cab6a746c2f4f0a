#include "binary/symbols/debug_info.h"

#include <dwarf.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "binary/symbols/debug_info_internal.h"

enum { UNIT_RANGES_MAX = 16 << 20 };

static void add_unit_range(struct debug_info *info, range_index *index, u64 start, u64 size,
                           u64 unit_offset)
{
    if (size && elf_file_is_code(info->code, start))
        range_index_add(index, start, size, unit_offset);
}

// What this passes over, like 64-bit DWARF, is left to scan_units().
static void read_aranges(struct debug_info *info, struct bytes section)
{
    for (struct cursor sets = cursor_over(section); cursor_left(&sets);) {
        struct cursor in = cursor_over(cursor_bytes(&sets, cursor_u32(&sets)));
        u16 version = cursor_u16(&in);
        u32 unit_offset = cursor_u32(&in);
        if (version != 2 || cursor_u8(&in) != sizeof(u64))
            break;
        cursor_skip(&in, 5); // The size of a segment, and padding.
        while (cursor_left(&in)) {
            u64 start = cursor_u64(&in);
            add_unit_range(info, &info->listed, start, cursor_u64(&in), unit_offset);
        }
    }
    range_index_seal(&info->listed);
}

static void scan_units(struct debug_info *info)
{
    info->has_scanned = true;
    Dwarf_Die root;
    u64 budget = UNIT_RANGES_MAX;
    int status;
    for (Dwarf_CU *unit = NULL;
         !(status = dwarf_get_units(info->main.dwarf, unit, &unit, NULL, NULL, &root, NULL));) {
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0;
             root.addr && budget && (at = dwarf_ranges(&root, at, &base, &start, &end)) > 0;
             budget--)
            add_unit_range(info, &info->scanned, start, end - start,
                           dwarf_dieoffset(&root) - dwarf_cuoffset(&root));
        info->corrupt |= !root.addr || dwarf_tag(&root) == DW_TAG_invalid;
    }
    info->corrupt |= status < 0;
    range_index_seal(&info->scanned);
}

static struct line_sections line_sections_of(struct elf_file *file)
{
    return (struct line_sections){ elf_file_section(file, ".debug_line").data,
                                   elf_file_section(file, ".debug_line_str").data,
                                   elf_file_section(file, ".debug_str").data };
}

struct debug_info *debug_info_new(const struct elf_file *code, struct elf_file *debug,
                                  struct debug_files *files)
{
    struct elf_file *supplement = files->supplement;
    struct debug_info *info = alloc_new(struct debug_info);
    info->code = code;
    info->split = split_dwarf_new(files, debug);
    info->units = map_of(Dwarf_CU *, struct unit *);
    info->functions = map_of(void *, struct symbol_frame);
    info->corrupt = !dwarf_handle_open(&info->main, debug);
    if (info->corrupt)
        return info;
    if (supplement && dwarf_handle_open(&info->supplement, supplement)) {
        dwarf_setalt(info->main.dwarf, info->supplement.dwarf);
        info->supplement_sections = line_sections_of(supplement);
    }
    info->sections = line_sections_of(debug);
    read_aranges(info, elf_file_section(debug, ".debug_aranges").data);
    return info;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    for (struct map_entry entry = { 0 }; map_next(&info->units, &entry);) {
        struct unit *unit = *(struct unit **)entry.value;
        dwarf_unit_free(&unit->dies);
        line_table_free(unit->lines);
        line_table_free(unit->files);
        free(unit);
    }
    map_free(&info->units);
    map_free(&info->functions);
    interner_free(&info->texts);
    vector_free(&info->listed);
    vector_free(&info->scanned);
    vector_free(&info->chain);
    split_dwarf_free(info->split);
    dwarf_handle_close(&info->main);
    dwarf_handle_close(&info->supplement);
    free(info);
}

struct unit *debug_info_unit(struct debug_info *info, Dwarf_Die *die)
{
    struct unit **unit = map_insert(&info->units, &die->cu, NULL);
    if (!*unit) {
        Dwarf_Die root = *die;
        dwarf_diecu(die, &root, NULL, NULL);
        *unit = alloc_new(struct unit);
        dwarf_unit_init(&(*unit)->dies, root, info->code);
    }
    return *unit;
}

struct line_table *debug_info_line_table(const struct line_sections *sections, Dwarf_Die *root,
                                         const struct elf_file *code)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(root, DW_AT_comp_dir, &attribute));
    if (!dwarf_attr(root, DW_AT_stmt_list, &attribute))
        return NULL;
    return line_table_new(sections, dwarf_handle_offset(&attribute), folder, code);
}

static void open_unit(struct debug_info *info, struct unit *unit)
{
    unit->opened = true;
    Dwarf_Die *root = &unit->dies.root;
    unit->lines = debug_info_line_table(&info->sections, root, info->code);
    info->corrupt |= unit->lines && line_table_corrupt(unit->lines);
    unit->is_skeleton = split_dwarf_is_skeleton(root);
    const struct split_unit *half = unit->is_skeleton ? split_dwarf_unit(info->split, root) : NULL;
    if (half) {
        Dwarf_Die half_root = half->root;
        unit->split = debug_info_unit(info, &half_root);
        unit->split->dies.split = &half->ranges;
    }
}

static struct unit *unit_at(struct debug_info *info, u64 elf_addr)
{
    const struct range *range = range_index_find(&info->listed, elf_addr);
    if (!range && !info->has_scanned)
        scan_units(info);
    range = range ?: range_index_find(&info->scanned, elf_addr);
    if (!range)
        return NULL;
    Dwarf *dwarf = info->main.dwarf;
    Dwarf_Off next;
    size_t header_size;
    Dwarf_Die root;
    if (dwarf_nextcu(dwarf, range->value, &next, &header_size, NULL, NULL, NULL) != 0 ||
        !dwarf_offdie(dwarf, range->value + header_size, &root)) {
        info->corrupt = true;
        return NULL;
    }
    struct unit *unit = debug_info_unit(info, &root);
    if (!unit->opened)
        open_unit(info, unit);
    return unit;
}

static void set_place(struct unit *unit, u64 file, u64 line, struct symbol_frame *frame)
{
    frame->file = unit->lines ? line_table_path(unit->lines, file) : "";
    frame->line = *frame->file && line <= INT32_MAX ? (u32)line : 0;
}

void debug_info_lookup(struct debug_info *info, u64 elf_addr, symbol_frames *out)
{
    out->count = 0;
    struct unit *unit = info->main.dwarf ? unit_at(info, elf_addr) : NULL;
    if (!unit)
        return;
    struct dwarf_unit *dies = &(unit->split ?: unit)->dies;
    dwarf_unit_chain(dies, elf_addr, &info->chain);
    info->corrupt |= dies->corrupt;
    // Without a skeleton's other half, a line may be that of any function that was inlined here.
    if (dies->corrupt || (unit->is_skeleton && !unit->split && !info->chain.count))
        return;
    for (size_t i = 0; i < info->chain.count; i++) {
        Dwarf_Die *die = &info->chain.items[i];
        Dwarf_Attribute attribute;
        if (i) {
            u64 file = number_of(dwarf_attr(die, DW_AT_call_file, &attribute));
            u64 line = number_of(dwarf_attr(die, DW_AT_call_line, &attribute));
            set_place(unit, file, line, &vector_last(out));
        }
        vector_push(out, debug_info_function(info, unit, die));
    }
    u64 file;
    u32 line;
    if (unit->lines && line_table_find(unit->lines, elf_addr, &file, &line)) {
        if (!out->count)
            vector_push(out, (struct symbol_frame){ .name = "" });
        set_place(unit, file, line, &vector_last(out));
    }
}

bool debug_info_corrupt(const struct debug_info *info)
{
    return info->corrupt;
}
