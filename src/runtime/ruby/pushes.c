// Up to 3.0, Ruby moves its frame pointer before it fills the new control frame, which meanwhile
// holds the one that was last there. No data tells that leftover from a live frame, but the code
// does.
#include "arch/code_search.h"
#include "base/scope.h"
#include "runtime/ruby/internal.h"

enum { SEARCH_LIMIT = 48, PUSH_LIMIT = 96 };

// The instruction after the one that stores the new frame's address in the context, or 0.
static u64 after_publishing(const struct code_segment *code, const struct ruby_layout *layout,
                            u64 elf_addr)
{
    struct instruction sum = code_instruction_at(code, elf_addr);
    if (sum.effect != EFFECT_COPY || sum.base == REGISTER_SP)
        return 0;
    elf_addr += sum.size;
    for (u32 i = 0; i < SEARCH_LIMIT; i++) {
        struct instruction at = code_instruction_at(code, elf_addr);
        elf_addr += at.size;
        if (at.effect == EFFECT_STORE && at.operand == sum.operand && at.base != REGISTER_SP &&
            at.offset == layout->context_frame)
            return elf_addr;
        if (at.flow > FLOW_BRANCH || at.overwritten & 1U << sum.operand)
            break;
    }
    return 0;
}

// The frame is full by the time of a call, a return or the next bytecode.
static void add_push(struct map *pushing, const struct code_segment *code, u64 start)
{
    scoped(vector_release) u64_vector pending = { 0 };
    vector_push(&pending, start);
    for (size_t i = 0; i < pending.count && i < PUSH_LIMIT; i++) {
        struct instruction at = code_instruction_at(code, pending.items[i]);
        bool is_new = false;
        if (at.flow <= FLOW_BRANCH || at.flow == FLOW_JUMP)
            map_insert(pushing, &at.elf_addr, &is_new);
        if (is_new && at.flow != FLOW_JUMP)
            vector_push(&pending, at.elf_addr + at.size);
        if (is_new && at.flow != FLOW_NEXT)
            vector_push(&pending, at.target);
    }
}

struct map ruby_find_pushes(const struct code_segment *code, const struct ruby_layout *layout)
{
    struct map pushing = map_of(u64, u8);
    s8 step = (s8)-layout->frame_size;
    for (u64 at = 0; (at = code_next_sum(code->bytes, at, step)) < code->bytes.size; at++) {
        u64 start = after_publishing(code, layout, code->elf_addr + at);
        if (start)
            add_push(&pushing, code, start);
    }
    return pushing;
}
