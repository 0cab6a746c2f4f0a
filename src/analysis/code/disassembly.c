#include "analysis/code/disassembly.h"

#include "arch/assembly.h"
#include "base/scope.h"

// All the jumps to one instruction share a lane.
struct arrow {
    u32 target, first, last;
    u16 lane; // Its bit, or 0.
};

static struct bytes code_from(const struct machine_code *code, u32 offset)
{
    return (struct bytes){ code->bytes.items + offset, code->bytes.count - offset };
}

size_t disassembly_find(const struct disassembly *disassembly, u64 elf_addr)
{
    size_t low = 0;
    for (size_t high = disassembly->rows.count; low + 1 < high;) {
        size_t middle = low + (high - low) / 2;
        if (disassembly->rows.items[middle].offset <= elf_addr - disassembly->code->elf_addr)
            low = middle;
        else
            high = middle;
    }
    return low;
}

// Until it is known which instruction that is, a target is 1 more than an offset.
static void decode(struct disassembly *out)
{
    const struct machine_code *code = out->code;
    size_t run = 0, callee = 0;
    for (struct disassembled row = { 0 }; row.offset < code->bytes.count;) {
        for (; run < code->runs.count && code->runs.items[run].offset <= row.offset; run++)
            row.site = code->runs.items[run].value;
        for (row.callee = 0;
             callee < code->callees.count && code->callees.items[callee].offset <= row.offset;
             callee++) {
            if (code->callees.items[callee].offset == row.offset)
                row.callee = code->callees.items[callee].value;
        }
        struct assembly_step instruction =
            assembly_language_of(code->machine)
                ->step(code_from(code, row.offset), code->elf_addr + row.offset);
        bool jumps = instruction.jumps && machine_code_holds(code, instruction.target);
        row.target = jumps ? (u32)(instruction.target - code->elf_addr) + 1 : 0;
        vector_push(&out->rows, row);
        row.offset += instruction.size;
    }
}

static int compare_lengths(const void *left, const void *right)
{
    const struct arrow *a = left, *b = right;
    return compare_u64(a->last - a->first, b->last - b->first) ?: compare_u64(a->target, b->target);
}

static void draw_arrow(struct disassembled *rows, struct arrow *arrow)
{
    const u32 all = (1 << JUMP_LANES) - 1;
    u32 taken = 0;
    for (u32 i = arrow->first; i <= arrow->last && taken != all; i++)
        taken |= rows[i].above | rows[i].below | rows[i].joined;
    arrow->lane = (u16)(~taken & (taken + 1) & all);
    for (u32 i = arrow->first; arrow->lane && i < arrow->last; i++) {
        rows[i].below |= arrow->lane;
        rows[i + 1].above |= arrow->lane;
    }
    rows[arrow->target].joined |= arrow->lane;
    rows[arrow->target].is_target = arrow->lane;
}

// The shortest lie innermost, so that loops nest as they do in the source.
static void draw_jumps(struct disassembly *out)
{
    struct disassembled *rows = out->rows.items;
    scoped(memory_free) struct arrow *by_target = alloc_zeroed(out->rows.count, sizeof(*by_target));
    scoped(vector_release) vector(struct arrow) arrows = { 0 };
    for (u32 i = 0; i < out->rows.count; i++)
        by_target[i] = (struct arrow){ i, i, i, 0 };
    for (u32 i = 0; i < out->rows.count; i++) {
        if (!rows[i].target)
            continue;
        u32 target = (u32)disassembly_find(out, out->code->elf_addr + rows[i].target - 1);
        rows[i].target = target + 1;
        by_target[target].first = (u32)min_u64(by_target[target].first, i);
        by_target[target].last = (u32)max_u64(by_target[target].last, i);
    }
    for (u32 i = 0; i < out->rows.count; i++) {
        if (by_target[i].first < by_target[i].last)
            vector_push(&arrows, by_target[i]);
    }
    vector_sort(&arrows, compare_lengths);
    for (size_t i = 0; i < arrows.count; i++) {
        draw_arrow(rows, &arrows.items[i]);
        by_target[arrows.items[i].target].lane = arrows.items[i].lane;
    }
    for (u32 i = 0; i < out->rows.count; i++)
        rows[i].joined |= rows[i].target ? by_target[rows[i].target - 1].lane : 0;
}

void disassembly_make(struct disassembly *out, const struct machine_code *code)
{
    *out = (struct disassembly){ .code = code };
    if (!assembly_language_of(code->machine) || !code->bytes.count)
        return;
    decode(out);
    draw_jumps(out);
}

void disassembly_free(struct disassembly *disassembly)
{
    vector_free(&disassembly->rows);
}

void disassembly_spell(const struct disassembly *disassembly, size_t index, struct buffer *out)
{
    const struct machine_code *code = disassembly->code;
    const struct disassembled *row = &disassembly->rows.items[index];
    if (!assembly_language_of(code->machine)
             ->spell(code_from(code, row->offset), code->elf_addr + row->offset, out))
        buffer_add_text(out, "(bad)");
    if (row->callee)
        buffer_printf(out, " <%s>", machine_code_text(code, row->callee));
}
