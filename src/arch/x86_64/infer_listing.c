#include "arch/x86_64/infer_listing.h"

#include "base/alloc.h"
#include "base/map.h"

enum { PADDING_LINES_MAX = 64, SYMBOL_MARK = 1 };

u32 code_listing_find(const struct code_listing *listing, u64 elf_addr)
{
    u64 offset = elf_addr - listing->elf_addr;
    return offset < listing->code.size ? listing->line_at[offset] - 1 : NO_LINE;
}

u32 code_listing_skip_padding(const struct code_listing *listing, u32 index)
{
    for (u64 i = index; i < min_u64(listing->lines.count, index + (u64)PADDING_LINES_MAX); i++) {
        const struct code_line *line = &listing->lines.items[i];
        if (line->instruction.effect != EFFECT_PADDING || line->starts_function)
            return (u32)i;
    }
    return NO_LINE;
}

bool code_listing_may_start(const struct code_listing *listing, u32 index)
{
    if (!index)
        return true;
    const struct instruction *before = &listing->lines.items[index - 1].instruction;
    return !instruction_goes_on(before) || before->flow == FLOW_CALL ||
           before->effect == EFFECT_PADDING;
}

static struct instruction decode_line(const struct code_listing *listing, size_t offset)
{
    struct bytes rest = { listing->code.data + offset, listing->code.size - offset };
    struct instruction filler = {
        .elf_addr = listing->elf_addr + offset,
        .size = 1,
        .flow = FLOW_TRAP,
    };
    // Zeros between functions would decode in pairs, and could swallow the byte after them.
    if (!rest.data[0] && offset && !instruction_goes_on(&vector_last(&listing->lines).instruction))
        return filler;
    struct instruction instruction = instruction_decode(rest, filler.elf_addr);
    for (size_t i = 1; i < instruction.size; i++) {
        if (listing->line_at[offset + i] == SYMBOL_MARK)
            return filler;
    }
    return instruction;
}

static void mark_call_targets(struct code_listing *listing)
{
    for (size_t i = 0; i < listing->lines.count; i++) {
        const struct instruction *call = &listing->lines.items[i].instruction;
        u32 target = call->flow == FLOW_CALL ? code_listing_find(listing, call->target) : NO_LINE;
        if (target != NO_LINE && code_listing_may_start(listing, target))
            listing->lines.items[target].starts_function = true;
    }
}

static void mark_pointer_targets(struct code_listing *listing)
{
    u32 count = (u32)listing->lines.count;
    u32 *function_of = alloc_zeroed(count + 1, sizeof(u32));
    for (u32 i = 0, starts = 0; i < count; i++)
        function_of[i] = starts += listing->lines.items[i].starts_function;
    for (u32 i = 0; i < count; i++) {
        const struct instruction *lea = &listing->lines.items[i].instruction;
        u32 target = lea->flow == FLOW_NEXT && lea->effect != EFFECT_CONSTANT && lea->target
                         ? code_listing_find(listing, lea->target)
                         : NO_LINE;
        if (target != NO_LINE)
            listing->lines.items[target].is_label = true;
        if (target != NO_LINE && function_of[target] != function_of[i])
            listing->lines.items[target].is_pointed_to = true;
    }
    free(function_of);
}

// A function that ends with a call shows that the callee, abort for one, does not return.
static void mark_final_calls(struct code_listing *listing)
{
    struct map callees = map_of(u64, bool);
    for (u32 i = 0; i < listing->lines.count; i++) {
        struct code_line *line = &listing->lines.items[i];
        if (line->instruction.flow != FLOW_CALL)
            continue;
        u32 next = code_listing_skip_padding(listing, i + 1);
        line->never_returns = next != NO_LINE && listing->lines.items[next].starts_function;
        if (line->never_returns && line->instruction.target)
            map_insert(&callees, &line->instruction.target, NULL);
    }
    for (u32 i = 0; i < listing->lines.count; i++) {
        struct code_line *line = &listing->lines.items[i];
        if (line->instruction.flow == FLOW_CALL && map_find(&callees, &line->instruction.target))
            line->never_returns = true;
    }
    map_free(&callees);
}

struct code_listing code_listing_new(struct bytes code, u64 elf_addr, const u64_vector *symbols)
{
    struct code_listing listing = {
        .elf_addr = elf_addr,
        .code = code,
        .line_at = alloc_zeroed(code.size + 1, sizeof(u32)),
    };
    for (size_t i = 0; i < symbols->count; i++) {
        if (symbols->items[i] - elf_addr < code.size)
            listing.line_at[symbols->items[i] - elf_addr] = SYMBOL_MARK;
    }
    vector_reserve(&listing.lines, code.size / 3);
    for (size_t offset = 0; offset < code.size;) {
        struct code_line line = { .instruction = decode_line(&listing, offset),
                                  .starts_function = listing.line_at[offset] == SYMBOL_MARK };
        vector_push(&listing.lines, line);
        listing.line_at[offset] = (u32)listing.lines.count;
        offset += line.instruction.size;
    }
    mark_call_targets(&listing);
    mark_pointer_targets(&listing);
    mark_final_calls(&listing);
    return listing;
}

void code_listing_free(struct code_listing *listing)
{
    vector_free(&listing->lines);
    free(listing->line_at);
}
