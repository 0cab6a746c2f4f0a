#include "arch/fiber_code.h"

#include "arch/code_search.h"
#include "arch/system_calls.h"
#include "base/map.h"
#include "base/scope.h"
#include "base/vector.h"

enum {
    SWITCH_LINES_MAX = 48,
    SWITCH_CALLS_MAX = 5, // Between a fiber's function and the switch.
    SWITCH_SEARCH_LINES = 4096,
    CALLER_DISTANCE_MAX = 2 << 20,
};

// Takes a stack pointer from anything but the function's own frame.
static bool takes_other_stack(const struct instruction *instruction, u32 from_registers)
{
    return (instruction->effect == EFFECT_LOAD || instruction->effect == EFFECT_COPY) &&
           instruction->operand == REGISTER_SP && from_registers >> instruction->base & 1;
}

// A switch runs straight to the stack that its first two arguments name.
static bool is_switch(const struct code_segment *code, u64 elf_addr)
{
    u32 given = 1U << system_call_register(0) | 1U << system_call_register(1);
    for (u32 i = 0; i < SWITCH_LINES_MAX; i++) {
        struct instruction instruction = code_instruction_at(code, elf_addr);
        if (takes_other_stack(&instruction, given))
            return true;
        // arm64 cannot load into its stack pointer.
        if (HAS_LINK_REGISTER && instruction.effect == EFFECT_LOAD && given >> instruction.base & 1)
            given |= instruction.overwritten;
        if (instruction.flow != FLOW_NEXT)
            break;
        elf_addr += instruction.size;
    }
    return false;
}

struct path {
    u64 elf_addr;
    u64 mark; // What the search carries along it.
};

struct search {
    const struct code_segment *code;
    struct function_ends ends;
    vector(struct path) paths; // In the order found, so the nearest code comes first.
    struct map seen;
};

static void search_free(struct search *search)
{
    vector_free(&search->paths);
    map_free(&search->seen);
}

static void visit(struct search *search, u64 elf_addr, u64 mark)
{
    struct path path = { elf_addr, mark };
    bool is_new;
    map_insert(&search->seen, &path, &is_new);
    if (is_new)
        vector_push(&search->paths, path);
}

static struct search search_from(const struct code_segment *code, struct function_ends ends,
                                 u64 elf_addr)
{
    struct search search = { .code = code, .ends = ends, .seen = map_of(struct path, bool) };
    visit(&search, elf_addr, 0);
    return search;
}

static void visit_successors(struct search *search, const struct instruction *instruction, u64 mark)
{
    u64 next = instruction->elf_addr + instruction->size;
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
        visit(search, instruction->target, mark);
    // Compilers put at most padding between a call that never returns and their function's end.
    if (instruction_goes_on(instruction) && !search->ends.is_at(search->ends.context, next))
        visit(search, next, mark);
}

// The mark is the depth of calls.
static bool leads_to_switch(const struct search *outer, u64 elf_addr, u32 *budget)
{
    scoped(search_free) struct search search = search_from(outer->code, outer->ends, elf_addr);
    if (is_switch(search.code, elf_addr))
        return true;
    for (size_t i = 0; i < search.paths.count && *budget; i++, --*budget) {
        struct path path = search.paths.items[i];
        struct instruction instruction = code_instruction_at(search.code, path.elf_addr);
        bool leaves = instruction.flow == FLOW_CALL || instruction.flow == FLOW_JUMP;
        if (leaves && instruction.target && is_switch(search.code, instruction.target))
            return true;
        if (instruction.flow == FLOW_CALL && instruction.target && path.mark + 1 < SWITCH_CALLS_MAX)
            visit(&search, instruction.target, path.mark + 1);
        visit_successors(&search, &instruction, path.mark);
    }
    return false;
}

bool fiber_code_switches(const struct code_segment *code, u64 elf_addr, struct function_ends ends)
{
    u32 budget = SWITCH_SEARCH_LINES;
    return leads_to_switch(&(struct search){ .code = code, .ends = ends }, elf_addr, &budget);
}

static bool gives_up_stack(const struct code_segment *code, u64 elf_addr)
{
    struct cursor in = cursor_over(code_bytes_at(code, elf_addr));
    if (cursor_u32(&in) == LANDING_PAD ||
        (HAS_LINK_REGISTER && code_instruction_at(code, elf_addr).effect == EFFECT_PADDING))
        elf_addr += sizeof(u32);
    struct instruction first = code_instruction_at(code, elf_addr);
    // On arm64 glibc leaves its next context in a register, where no function finds an argument.
    if (HAS_LINK_REGISTER && first.effect == EFFECT_COPY && first.base == REGISTER_BASE)
        return true;
    return (first.effect == EFFECT_ALIGN && first.operand == REGISTER_SP) ||
           takes_other_stack(&first, 1U << REGISTER_BASE);
}

// The mark is the function that the path has called last.
bool fiber_code_never_returns(const struct code_segment *code, u64 elf_addr,
                              struct function_ends ends, u32 budget)
{
    if (gives_up_stack(code, elf_addr))
        return true;
    scoped(search_free) struct search search = search_from(code, ends, elf_addr);
    u32 switch_budget = SWITCH_SEARCH_LINES;
    bool calls = false;
    for (size_t i = 0; i < search.paths.count; i++) {
        struct path path = search.paths.items[i];
        struct instruction instruction = code_instruction_at(code, path.elf_addr);
        if (i == budget || !code_bytes_at(code, path.elf_addr).size)
            return false;
        bool returns = instruction.flow == FLOW_RETURN || instruction.flow == FLOW_COMPUTED_JUMP;
        if (returns && !(path.mark && leads_to_switch(&search, path.mark, &switch_budget)))
            return false;
        bool is_call = instruction.flow == FLOW_CALL;
        bool switches = instruction.flow == FLOW_JUMP && is_switch(code, instruction.target);
        calls |= is_call || switches;
        if (!switches)
            visit_successors(&search, &instruction, is_call ? instruction.target : path.mark);
    }
    // Without a call it may be padding, or bytes that are no code.
    return calls;
}

bool fiber_code_is_called(const struct code_segment *code, u64 elf_addr)
{
    u64 start = elf_addr - min_u64(elf_addr - code->elf_addr, CALLER_DISTANCE_MAX);
    struct bytes bytes = code_bytes_at(code, start);
    bytes.size = min_u64(bytes.size, 2 * CALLER_DISTANCE_MAX);
    return code_has_call(bytes, start, elf_addr);
}
