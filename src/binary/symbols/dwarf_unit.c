#include "binary/symbols/dwarf_unit.h"

#include <dwarf.h>

enum {
    DEPTH_MAX = 256,
    RANGES_MAX = 16 << 20, // Any number of DIEs can share one long list.
};

struct code_range {
    u64 start;
    u64 end;
};

// These are kept in the order of the file, so a call's own inlines follow it.
struct inlined_call {
    void *die;
    u32 first_range;
    u32 end_range;
    u32 next_sibling;
};

struct stretch {
    u32 first;
    u32 end;
};

// Visits a DIE. If it walks the children, it returns what walk_children() did; otherwise NULL.
typedef u8 *die_visitor(struct dwarf_unit *unit, Dwarf_Die *die, unsigned depth);

void dwarf_unit_init(struct dwarf_unit *unit, Dwarf_Die root, const struct elf_file *code)
{
    *unit =
        (struct dwarf_unit){ .root = root, .code = code, .bodies = map_of(u64, struct stretch) };
}

void dwarf_unit_free(struct dwarf_unit *unit)
{
    vector_free(&unit->functions);
    vector_free(&unit->scopes);
    map_free(&unit->bodies);
    vector_free(&unit->inlines);
    vector_free(&unit->ranges);
}

static bool die_at(const struct dwarf_unit *unit, void *address, Dwarf_Die *out)
{
    return dwarf_die_addr_die(dwarf_cu_getdwarf(unit->root.cu), address, out) &&
           out->cu == unit->root.cu;
}

// Returns the address of the zero byte that ends the children, or NULL. The caller goes on from
// there: without DW_AT_sibling, dwarf_siblingof() would parse them all again at every level.
static u8 *walk_children(struct dwarf_unit *unit, Dwarf_Die *parent, unsigned depth,
                         die_visitor *visit)
{
    Dwarf_Die die;
    int status = depth < DEPTH_MAX ? dwarf_child(parent, &die) : 1;
    while (status == 0 && !unit->corrupt) {
        u8 *end = visit(unit, &die, depth + 1);
        Dwarf_Die next = { 0 };
        if (end) {
            if (!die_at(unit, end + 1, &next))
                return NULL;
            status = !end[1];
        } else {
            status = dwarf_siblingof(&die, &next);
        }
        if (status == 1) {
            // Running off the unit's end is fine only for the last of its top level.
            unit->corrupt |= !next.addr && depth;
            return next.addr && !*(u8 *)next.addr ? next.addr : NULL;
        }
        if (next.addr <= die.addr)
            status = -1;
        die = next;
    }
    unit->corrupt |= status < 0;
    return NULL;
}

// Passes over code that the linker discarded. False if there are too many.
static bool add_range(struct dwarf_unit *unit, struct code_range range)
{
    if (range.start < range.end && elf_file_is_code(unit->code, range.start))
        vector_push(&unit->ranges, range);
    unit->corrupt |= ++unit->ranges_read > RANGES_MAX;
    return !unit->corrupt;
}

// Appends to `ranges`.
static void read_ranges(struct dwarf_unit *unit, Dwarf_Die *die)
{
    struct code_range range;
    Dwarf_Attribute list;
    if (unit->split && dwarf_attr(die, DW_AT_ranges, &list)) {
        struct range_reader reader = split_ranges_open(unit->split, &list);
        while (split_ranges_next(&reader, &range.start, &range.end) && add_range(unit, range))
            ;
        unit->corrupt |= reader.in.failed;
        return;
    }
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0 &&
                           add_range(unit, range);)
        ;
}

static u8 *index_die(struct dwarf_unit *unit, Dwarf_Die *die, unsigned depth)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        read_ranges(unit, die);
        for (; unit->ranges.count; unit->ranges.count--) {
            struct code_range range = vector_last(&unit->ranges);
            range_index_add(&unit->functions, range.start, range.end - range.start,
                            (uintptr_t)die->addr);
        }
        break;
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        break;
    case DW_TAG_lexical_block:
        return walk_children(unit, die, depth, index_die);
    default:
        return NULL;
    }
    u8 *end = walk_children(unit, die, depth, index_die);
    u8 *inside = (u8 *)die->addr + 1;
    if (end)
        range_index_add(&unit->scopes, (uintptr_t)inside, (u64)(end - inside),
                        (uintptr_t)die->addr);
    return end;
}

static void index_unit(struct dwarf_unit *unit)
{
    if (unit->indexed)
        return;
    unit->indexed = true;
    walk_children(unit, &unit->root, 0, index_die);
    range_index_seal(&unit->functions);
    range_index_seal(&unit->scopes);
}

static u8 *index_inline(struct dwarf_unit *unit, Dwarf_Die *die, unsigned depth)
{
    int tag = dwarf_tag(die);
    if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
        return walk_children(unit, die, depth, index_inline);
    if (tag != DW_TAG_inlined_subroutine)
        return NULL;
    struct inlined_call call = { .die = die->addr, .first_range = (u32)unit->ranges.count };
    read_ranges(unit, die);
    call.end_range = (u32)unit->ranges.count;
    size_t index = unit->inlines.count;
    vector_push(&unit->inlines, call);
    u8 *end = walk_children(unit, die, depth, index_inline);
    unit->inlines.items[index].next_sibling = (u32)unit->inlines.count;
    return end;
}

static struct stretch body_of(struct dwarf_unit *unit, Dwarf_Die *function)
{
    bool added;
    struct stretch *body = map_insert(&unit->bodies, &function->addr, &added);
    if (added) {
        body->first = (u32)unit->inlines.count;
        walk_children(unit, function, 1, index_inline);
        body->end = (u32)unit->inlines.count;
    }
    return *body;
}

static bool call_holds(const struct dwarf_unit *unit, const struct inlined_call *call, u64 elf_addr)
{
    for (u32 i = call->first_range; i < call->end_range; i++) {
        if (unit->ranges.items[i].start <= elf_addr && elf_addr < unit->ranges.items[i].end)
            return true;
    }
    return false;
}

void dwarf_unit_chain(struct dwarf_unit *unit, u64 elf_addr, dwarf_dies *out)
{
    out->count = 0;
    index_unit(unit);
    const struct range *function = range_index_find(&unit->functions, elf_addr);
    Dwarf_Die die;
    if (!function || !die_at(unit, (void *)function->value, &die))
        return;
    vector_push(out, die);
    for (struct stretch left = body_of(unit, &die); left.first < left.end;) {
        const struct inlined_call *call = &unit->inlines.items[left.first];
        if (call_holds(unit, call, elf_addr) && die_at(unit, call->die, &die)) {
            vector_push(out, die);
            left = (struct stretch){ left.first + 1, call->next_sibling };
        } else {
            left.first = call->next_sibling;
        }
    }
}

bool dwarf_unit_parent(struct dwarf_unit *unit, const Dwarf_Die *die, Dwarf_Die *out)
{
    index_unit(unit);
    const struct range *scope = range_index_find(&unit->scopes, (uintptr_t)die->addr);
    return scope && die_at(unit, (void *)scope->value, out);
}
