#include "runtime/api/function_parts.h"

#include <string.h>

#include "arch/code_search.h"
#include "base/map.h"
#include "base/scope.h"

enum { MAX_PARTS = 64, MAX_FUNCTION_SIZE = 4 << 20 };

void function_parts_add(text_ranges *ranges, u64 start, u64 end)
{
    if (start < end && ranges->count < MAX_PARTS && !text_ranges_hold(ranges, start))
        vector_push(ranges, (struct text_range){ start, end });
}

static struct unwind_rule rule_at(struct unwind_table *unwind, u64 elf_addr, unwind_rows *rows)
{
    unwind_table_rows(unwind, elf_addr, elf_addr + 1, rows);
    return rows->count ? rows->items[0].rule : (struct unwind_rule){ 0 };
}

// A jump stays in the function if the frame is built at both ends, and in the same way. That also
// weeds out the bytes that only look like a jump.
static bool is_inner_jump(struct unwind_table *unwind, u64 from, u64 to, unwind_rows *rows)
{
    struct unwind_rule source = rule_at(unwind, from, rows);
    struct unwind_rule target = rule_at(unwind, to, rows);
    return source.kind != RULE_NONE && !rule_is_frameless(&source) &&
           !memcmp(&source, &target, sizeof(source));
}

// With frame pointers all rules are alike, so a part must also be jumped to at its very start or
// more than once.
void function_parts_complete(struct elf_file *elf, struct unwind_table *unwind, text_ranges *ranges)
{
    struct text_range text = text_range_of(elf);
    scoped(vector_release) unwind_rows rows = { 0 };
    scoped(map_free) struct map reached = map_of(u64, u8);
    for (size_t i = 0; i < ranges->count; i++) {
        struct text_range part = ranges->items[i];
        struct bytes code = elf_file_bytes_at(elf, part.start);
        code.size = min_u64(min_u64(part.end - part.start, code.size), MAX_FUNCTION_SIZE);
        for (struct far_jump jump = { 0 }; code_next_far_jump(code, part.start, &jump);) {
            u64 target = jump.to;
            u64 start, end;
            if (target < text.start || target >= text.end || text_ranges_hold(ranges, target) ||
                !unwind_table_function(unwind, target, &start, &end) ||
                !is_inner_jump(unwind, jump.from, target, &rows))
                continue;
            u8 *count = map_insert(&reached, &start, NULL);
            if (target == start || ++*count == 3)
                function_parts_add(ranges, start, end);
        }
    }
}
