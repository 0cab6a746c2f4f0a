#include "binary/symbols/split_dwarf.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/symbols/dwarf_handle.h"

// The columns of a package's index. The last has another meaning before DWARF 5.
enum { COLUMN_INFO = 1, COLUMN_ABBREV = 3, COLUMN_STR_OFFSETS = 6, COLUMN_RNGLISTS = 8 };

struct opened_unit {
    struct split_unit unit;
    struct dwarf_handle handle;
};

struct split_dwarf {
    struct debug_files *files;
    struct elf_file *debug;
    struct elf_file *package; // NULL until one has been found.
    vector(struct opened_unit *) units;
};

// One unit that is being looked for.
struct request {
    u64 id;
    struct opened_unit *opened;
};

struct split_dwarf *split_dwarf_new(struct debug_files *files, struct elf_file *debug)
{
    struct split_dwarf *split = alloc_new(struct split_dwarf);
    *split = (struct split_dwarf){ .files = files, .debug = debug };
    return split;
}

void split_dwarf_free(struct split_dwarf *split)
{
    if (!split)
        return;
    for (size_t i = 0; i < split->units.count; i++) {
        dwarf_handle_close(&split->units.items[i]->handle);
        free(split->units.items[i]);
    }
    vector_free(&split->units);
    free(split);
}

// The attribute that DWARF 5 has, or else GNU's forerunner.
static Dwarf_Attribute *either(Dwarf_Die *die, unsigned name, unsigned gnu_name,
                               Dwarf_Attribute *room)
{
    return dwarf_attr(die, name, room) ?: dwarf_attr(die, gnu_name, room);
}

bool split_dwarf_is_skeleton(Dwarf_Die *root)
{
    return either(root, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &(Dwarf_Attribute){ 0 });
}

static u64 id_of(Dwarf_CU *unit)
{
    u64 id = 0;
    dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

static struct bytes from_offset(struct bytes section, u64 offset)
{
    struct cursor in = cursor_at(section, offset);
    return cursor_bytes(&in, cursor_left(&in));
}

// Opens the unit with the wanted id, if these sections have it.
static bool open_unit(const struct request *request, struct dwarf_sections sections,
                      struct bytes lists)
{
    struct opened_unit *opened = request->opened;
    sections.addr = opened->unit.ranges.addresses;
    if (dwarf_handle_open_sections(&opened->handle, &sections)) {
        Dwarf_Half version;
        u8 type;
        for (Dwarf_CU *unit = NULL; dwarf_get_units(opened->handle.dwarf, unit, &unit, &version,
                                                    &type, &opened->unit.root, NULL) == 0;) {
            // libdw would look for the other half of what passes for a skeleton.
            if (type != DW_UT_split_compile || id_of(unit) != request->id ||
                !opened->unit.root.addr)
                continue;
            opened->unit.ranges.version = version;
            if (version >= 5)
                opened->unit.ranges.lists = lists;
            return true;
        }
    }
    dwarf_handle_close(&opened->handle);
    return false;
}

static struct dwarf_sections sections_of(struct elf_file *file)
{
    return (struct dwarf_sections){
        .info = elf_file_section(file, ".debug_info.dwo").data,
        .abbrev = elf_file_section(file, ".debug_abbrev.dwo").data,
        .str = elf_file_section(file, ".debug_str.dwo").data,
        .str_offsets = elf_file_section(file, ".debug_str_offsets.dwo").data,
    };
}

// gcc puts each type unit into a section of the same name.
static bool accept_dwo(void *request, struct elf_file *file)
{
    struct dwarf_sections sections = sections_of(file);
    struct bytes lists = elf_file_section(file, ".debug_rnglists.dwo").data;
    for (struct elf_section info = { 0 };
         (info = elf_file_section_after(file, ".debug_info.dwo", info.handle)).handle;) {
        sections.info = info.data;
        if (open_unit(request, sections, lists))
            return true;
    }
    return false;
}

// The index has a hash table of ids, and then a row of offsets and one of sizes for each unit.
struct package_row {
    u32 count;
    struct cursor kinds, offsets, sizes;
};

static bool find_row(struct bytes index, u64 id, struct package_row *out)
{
    struct cursor in = cursor_over(index);
    u32 version = cursor_u32(&in);
    u64 columns = cursor_u32(&in);
    u64 units = cursor_u32(&in);
    u64 slots = cursor_u32(&in);
    struct bytes ids = cursor_bytes(&in, slots * sizeof(u64));
    struct bytes rows = cursor_bytes(&in, slots * sizeof(u32));
    if (in.failed || (version != 2 && version != 5) || columns > UINT8_MAX)
        return false;
    for (u64 tries = 0, slot = id; tries < slots; tries++, slot += id >> 32 | 1) {
        struct cursor at_id = cursor_at(ids, (slot & (slots - 1)) * sizeof(u64));
        struct cursor at_row = cursor_at(rows, (slot & (slots - 1)) * sizeof(u32));
        u64 row = cursor_u32(&at_row);
        if (!row || row > units)
            return false;
        if (cursor_u64(&at_id) != id)
            continue;
        *out = (struct package_row){ (u32)columns, in, in, in };
        cursor_skip(&out->offsets, row * columns * sizeof(u32));
        cursor_skip(&out->sizes, (units + row) * columns * sizeof(u32));
        return true;
    }
    return false;
}

static struct bytes unit_part(struct package_row row, u32 kind, struct bytes section)
{
    for (u32 i = 0; i < row.count; i++) {
        struct cursor in = cursor_at(section, cursor_u32(&row.offsets));
        u32 size = cursor_u32(&row.sizes);
        if (cursor_u32(&row.kinds) == kind)
            return cursor_bytes(&in, size);
    }
    return (struct bytes){ 0 };
}

static bool accept_package(void *context, struct elf_file *file)
{
    const struct request *request = context;
    struct package_row row;
    if (!find_row(elf_file_section(file, ".debug_cu_index").data, request->id, &row))
        return false;
    struct dwarf_sections sections = sections_of(file);
    sections.info = unit_part(row, COLUMN_INFO, sections.info);
    sections.abbrev = unit_part(row, COLUMN_ABBREV, sections.abbrev);
    sections.str_offsets = unit_part(row, COLUMN_STR_OFFSETS, sections.str_offsets);
    struct bytes lists = elf_file_section(file, ".debug_rnglists.dwo").data;
    return open_unit(request, sections, unit_part(row, COLUMN_RNGLISTS, lists));
}

static struct split_ranges ranges_of(struct elf_file *debug, Dwarf_Die *skeleton)
{
    Dwarf_Attribute room;
    u64 addr_base =
        dwarf_handle_offset(either(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &room));
    u64 ranges_base = dwarf_handle_offset(dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &room));
    struct split_ranges ranges = {
        .addresses = from_offset(elf_file_section(debug, ".debug_addr").data, addr_base),
        .lists = from_offset(elf_file_section(debug, ".debug_ranges").data, ranges_base),
    };
    dwarf_lowpc(skeleton, &ranges.base);
    return ranges;
}

static bool find_unit(struct split_dwarf *split, Dwarf_Die *skeleton, struct request *request)
{
    if (split->package && accept_package(request, split->package))
        return true;
    struct debug_wish wish = { accept_package, request };
    if (!split->package && (split->package = debug_files_find_package(split->files, wish)))
        return true;
    Dwarf_Attribute room;
    const char *name =
        dwarf_formstring(either(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &room));
    const char *folder = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &room));
    return debug_files_find_dwo(split->files, folder ?: ".", name ?: "",
                                (struct debug_wish){ accept_dwo, request });
}

const struct split_unit *split_dwarf_unit(struct split_dwarf *split, Dwarf_Die *skeleton)
{
    scoped(memory_free) struct opened_unit *opened = alloc_new(struct opened_unit);
    opened->unit.ranges = ranges_of(split->debug, skeleton);
    if (!find_unit(split, skeleton, &(struct request){ id_of(skeleton->cu), opened }))
        return NULL;
    vector_push(&split->units, opened);
    return &take(opened)->unit;
}
