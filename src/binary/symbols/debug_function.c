// What DWARF says of a function: its name, and what tells it from others of that name.
#include <dwarf.h>

#include "base/scope.h"
#include "base/text.h"
#include "binary/symbols/debug_info_internal.h"
#include "binary/symbols/demangle.h"

enum { REFERENCES_MAX = 16, QUALIFIERS_MAX = 16 };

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
    struct dwarf_unit *unit = &debug_info_unit(info, &declaration)->dies;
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
    struct unit *unit = debug_info_unit(info, &root);
    struct line_table *table = unit == code_unit->split ? code_unit->lines : unit->lines;
    Dwarf *dwarf = dwarf_cu_getdwarf(attribute.cu);
    if (!table && !unit->files && (dwarf == info->main.dwarf || dwarf == info->supplement.dwarf))
        unit->files = debug_info_line_table(
            dwarf == info->main.dwarf ? &info->sections : &info->supplement_sections, &root, NULL);
    table = table ?: unit->files;
    return table ? line_table_path(table, number_of(&attribute)) : NULL;
}

static const char *keep_text(struct debug_info *info, const char *text, size_t size)
{
    return interner_keep(&info->texts, text, size);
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
    bool found =
        dwarf_unit_parent(&debug_info_unit(info, &declaration)->dies, &declaration, &parent);
    return found && !dwarf_hasattr(&parent, DW_AT_name) && dwarf_tag(&parent) != DW_TAG_namespace
               ? parent
               : *die;
}

struct symbol_frame debug_info_function(struct debug_info *info, struct unit *unit, Dwarf_Die *die)
{
    // All inlined copies of a function are described by one DIE.
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (dwarf_tag(die) == DW_TAG_inlined_subroutine &&
        dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin) &&
        dwarf_tag(&origin) == DW_TAG_subprogram)
        die = &origin;
    struct symbol_frame *frame = map_insert(&info->functions, &die->addr, NULL);
    if (frame->name)
        return *frame;
    scoped(buffer_free) struct buffer name = { 0 };
    add_name(info, die, 0, &name);
    *frame = (struct symbol_frame){ keep_text(info, buffer_text(&name), name.count), .file = "" };

    Dwarf_Die place = die_with_place(info, die);
    frame->first_line = (u32)number_of(dwarf_attr_integrate(&place, DW_AT_decl_line, &attribute));
    frame->identity = (struct symbol_identity){
        .source = declared_file(info, unit, &place),
        .variant = (u32)number_of(dwarf_attr_integrate(&place, DW_AT_decl_column, &attribute)),
        .is_part = !frame->first_line,
    };
    identify(info, die, frame);
    return *frame;
}
