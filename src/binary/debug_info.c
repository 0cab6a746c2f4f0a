#include "binary/debug_info.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/interner.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/dwarf_handle.h"
#include "binary/dwarf_unit.h"
#include "binary/line_table.h"
#include "binary/split_dwarf.h"

enum { REFERENCES_MAX = 16, QUALIFIERS_MAX = 16, UNIT_RANGES_MAX = 16 << 20 };

struct unit {
    struct dwarf_unit dies;
    struct line_table *lines;
    struct line_table *files; // In place of `lines`, for a unit that only declares things.
    struct unit *split;       // For a skeleton: its other half, if that was found.
    bool is_skeleton;
    bool opened;
};

struct debug_info {
    const struct elf_file *code;
    struct split_dwarf *split;
    struct dwarf_handle main;
    struct dwarf_handle supplement;
    struct line_sections sections, supplement_sections;
    range_index listed;  // From .debug_aranges. A value is the offset of a unit's header.
    range_index scanned; // The same from the units themselves, made at the first miss.
    bool has_scanned;
    struct map units; // Dwarf_CU * -> struct unit *
    struct map
        functions; // Address of a function's DIE -> its struct symbol_frame, without a place.
    struct interner texts;
    dwarf_dies chain;
    bool corrupt;
};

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
    struct debug_info *info = memory_new(struct debug_info);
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

static struct unit *unit_of(struct debug_info *info, Dwarf_Die *die)
{
    struct unit **unit = map_insert(&info->units, &die->cu, NULL);
    if (!*unit) {
        Dwarf_Die root = *die;
        dwarf_diecu(die, &root, NULL, NULL);
        *unit = memory_new(struct unit);
        dwarf_unit_init(&(*unit)->dies, root, info->code);
    }
    return *unit;
}

static u64 number_of(Dwarf_Attribute *attribute)
{
    Dwarf_Word number;
    return dwarf_formudata(attribute, &number) == 0 ? number : 0;
}

// NULL if the unit has none.
static struct line_table *read_line_table(const struct line_sections *sections, Dwarf_Die *root,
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
    unit->lines = read_line_table(&info->sections, root, info->code);
    info->corrupt |= unit->lines && line_table_corrupt(unit->lines);
    unit->is_skeleton = split_dwarf_is_skeleton(root);
    const struct split_unit *half = unit->is_skeleton ? split_dwarf_unit(info->split, root) : NULL;
    if (half) {
        Dwarf_Die half_root = half->root;
        unit->split = unit_of(info, &half_root);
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
    struct unit *unit = unit_of(info, &root);
    if (!unit->opened)
        open_unit(info, unit);
    return unit;
}

// The DIE that declares what this one is an instance or the definition of.
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    for (unsigned i = 0; i < REFERENCES_MAX; i++) {
        Dwarf_Attribute attribute;
        Dwarf_Die next;
        if (!dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute)
                                   ?: dwarf_attr(&die, DW_AT_specification, &attribute),
                               &next))
            break;
        die = next;
    }
    return die;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *linkage_name_of(Dwarf_Die *die)
{
    return text_of(die, DW_AT_linkage_name) ?: text_of(die, DW_AT_MIPS_linkage_name);
}

static bool is_cxx(Dwarf_Die *root)
{
    int language = dwarf_srclang(root);
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

// gcc gives no linkage name to a C++ function that is local to its file, such as a lambda.
static void add_name(struct debug_info *info, Dwarf_Die *die, unsigned depth, struct buffer *out)
{
    int tag = dwarf_tag(die);
    bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    const char *linkage = linkage_name_of(die);
    const char *name = text_of(die, DW_AT_name);
    if (is_function && linkage && (!name || is_mangled(linkage))) {
        demangle(linkage, out);
        return;
    }
    if (is_function && !name)
        return;
    Dwarf_Die declaration = declaration_of(*die);
    struct dwarf_unit *unit = &unit_of(info, &declaration)->dies;
    Dwarf_Die parent;
    // A dwz supplement's units have no language.
    if (depth < QUALIFIERS_MAX && (is_cxx(&unit->root) || dwarf_srclang(&unit->root) < 0) &&
        dwarf_unit_parent(unit, &declaration, &parent)) {
        add_name(info, &parent, depth + 1, out);
        buffer_add_text(out, "::");
    }
    name = name ?: tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";
    buffer_add(out, name, strnlen(name, NAME_MAX_SIZE));
}

// A file's number counts in the unit that holds the attribute, which need not be that of the code.
static const char *declared_file(struct debug_info *info, struct unit *code_unit, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die root;
    if (!dwarf_attr_integrate(die, DW_AT_decl_file, &attribute) ||
        !dwarf_cu_die(attribute.cu, &root, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    struct unit *unit = unit_of(info, &root);
    struct line_table *table = unit == code_unit->split ? code_unit->lines : unit->lines;
    Dwarf *dwarf = dwarf_cu_getdwarf(attribute.cu);
    if (!table && !unit->files && (dwarf == info->main.dwarf || dwarf == info->supplement.dwarf))
        unit->files = read_line_table(
            dwarf == info->main.dwarf ? &info->sections : &info->supplement_sections, &root, NULL);
    table = table ?: unit->files;
    return table ? line_table_path(table, number_of(&attribute)) : NULL;
}

static const char *keep_text(struct debug_info *info, const char *text, size_t size)
{
    return interner_text(&info->texts, interner_add(&info->texts, text, size));
}

// rustc writes "push<u8, Global>" or "{closure#2}<u8>", where the symbol has only a hash.
static void identify_rust(struct debug_info *info, const char *own_name, struct symbol_frame *frame)
{
    const char *arguments = strchrnul(own_name, '<'), *number = strchr(own_name, '#');
    if (!text_ends_with(frame->name, arguments))
        frame->identity.signature = keep_text(info, arguments, strnlen(arguments, NAME_MAX_SIZE));
    if (*own_name == '{' && number)
        frame->identity.variant = 1 + (u32)strtoul(number + 1, NULL, 10);
}

static void identify(struct debug_info *info, Dwarf_Die *die, struct symbol_frame *frame)
{
    struct symbol_identity *identity = &frame->identity;
    const char *linkage = linkage_name_of(die);
    scoped(buffer_free) struct buffer signature = { 0 };
    if (linkage && is_mangled(linkage) &&
        demangle_traits(linkage, frame->name, &signature).is_rust) {
        if (text_starts_with(linkage, "_Z"))
            identify_rust(info, text_of(die, DW_AT_name) ?: "", frame);
        return;
    }
    identity->signature = keep_text(info, buffer_text(&signature), signature.count);
    bool is_external = dwarf_hasattr_integrate(die, DW_AT_external);
    identity->is_global =
        is_external && (linkage ? !strstr(linkage, "_GLOBAL__N") : !strpbrk(frame->name, ":<"));
    // gcc spells all lambdas of one function and type alike, where they are a template's argument.
    // It lists the instances last first.
    if (!linkage && strstr(frame->name, "<lambda(")) {
        Dwarf_Die declaration = declaration_of(*die);
        identity->variant = UINT32_MAX - (u32)dwarf_dieoffset(&declaration);
    }
}

// gcc puts the place of a lambda on its class alone.
static Dwarf_Die die_with_place(struct debug_info *info, Dwarf_Die *die)
{
    if (dwarf_hasattr_integrate(die, DW_AT_decl_line))
        return *die;
    Dwarf_Die declaration = declaration_of(*die), parent;
    bool found = dwarf_unit_parent(&unit_of(info, &declaration)->dies, &declaration, &parent);
    return found && !dwarf_hasattr(&parent, DW_AT_name) && dwarf_tag(&parent) != DW_TAG_namespace
               ? parent
               : *die;
}

static struct symbol_frame function_of(struct debug_info *info, struct unit *unit, Dwarf_Die *die)
{
    struct symbol_frame *frame = map_insert(&info->functions, &die->addr, NULL);
    if (frame->name)
        return *frame;
    scoped(buffer_free) struct buffer name = { 0 };
    add_name(info, die, 0, &name);
    *frame = (struct symbol_frame){ keep_text(info, buffer_text(&name), name.count), .file = "" };

    Dwarf_Die place = die_with_place(info, die);
    Dwarf_Attribute attribute;
    frame->first_line = (u32)number_of(dwarf_attr_integrate(&place, DW_AT_decl_line, &attribute));
    frame->identity = (struct symbol_identity){
        .source = declared_file(info, unit, &place),
        .variant = (u32)number_of(dwarf_attr_integrate(&place, DW_AT_decl_column, &attribute)),
        .is_part = !frame->first_line,
    };
    identify(info, die, frame);
    return *frame;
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
        vector_push(out, function_of(info, unit, die));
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
