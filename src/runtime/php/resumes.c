// A generator becomes the current frame a moment before it is linked to its caller, and meanwhile
// has its last one. No data tells that leftover from a live link, but the code does.
#include "binary/elf/elf_code.h"
#include "runtime/php/internal.h"

enum { LINK_DISTANCE = 6, RESUME_SIZE_LIMIT = 16 << 10 };

static bool stores_field(const struct instruction *instruction)
{
    return instruction->effect == EFFECT_STORE && instruction->base != REGISTER_SP;
}

static bool links(const struct instruction *instruction)
{
    return stores_field(instruction) && instruction->offset == PHP_FRAME_CALLER;
}

// Whether a link lies within `distance` instructions, before the current frame is next stored.
static bool is_before_link(const struct code_segment *code, u64 elf_addr, s32 current, u32 distance)
{
    struct instruction at = code_instruction_at(code, elf_addr);
    if (links(&at))
        return true;
    if (!distance || (stores_field(&at) && at.offset == current))
        return false;
    return (at.flow <= FLOW_BRANCH &&
            is_before_link(code, elf_addr + at.size, current, distance - 1)) ||
           ((at.flow == FLOW_BRANCH || at.flow == FLOW_JUMP) &&
            is_before_link(code, at.target, current, distance - 1));
}

void php_find_unlinked(struct php_file *file, struct elf_file *elf)
{
    const struct elf_symbol *resume = &file->exports[PHP_RESUME_GENERATOR];
    const struct php_layout *layout = &file->config.layout;
    struct code_segment code = elf_code_segment(elf, resume->elf_addr);
    s32 current = layout->globals_bailout + layout->globals_frame;
    s32 placeholder_link = layout->generator_placeholder + PHP_FRAME_CALLER;
    for (u64 offset = 0; offset < min_u64(resume->size, RESUME_SIZE_LIMIT);) {
        struct instruction at = code_instruction_at(&code, resume->elf_addr + offset);
        if ((stores_field(&at) && at.offset == placeholder_link) ||
            is_before_link(&code, at.elf_addr, current, LINK_DISTANCE))
            vector_push(&file->unlinked, (struct text_range){ at.elf_addr, at.elf_addr + at.size });
        offset += at.size;
    }
}
