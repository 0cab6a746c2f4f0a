#include "collect/stack/fiber_root.h"

#include "arch/fiber_code.h"
#include "binary/elf/elf_code.h"

enum {
    STRAY_FRAMES_MAX = 4, // That a walk finds above a fiber's stack before it fails.
    EXIT_LINES_MAX = 256,
    ENTRY_LINES_MAX = 8192,
    THREAD_STACK_BYTES = 8 << 20,
    VERDICTS_MAX = 1 << 16,
};

enum verdict { UNASKED, NO, YES };

// Of one address.
struct verdicts {
    u8 is_planted; // The address after it follows no call.
    u8 is_exit;    // And the code there ends a fiber.
    u8 is_entry;   // The function that starts here has no direct caller, and does not return.
    u8 switches;   // And it switches stacks.
};

// A frame in a file that can be read.
struct site {
    struct module *module;
    u64 elf_addr;
    struct unwind_rule rule;
};

static void free_verdicts(void *verdicts)
{
    map_free(verdicts);
}

// Of a module, by elf_addr.
static const struct slot_type verdicts_slot = { .size = sizeof(struct map),
                                                .destroy = free_verdicts };

static struct verdicts *verdicts_at(struct module *module, u64 elf_addr)
{
    struct map *all = slots_get(&module->slots, &verdicts_slot);
    if (!all->key_size)
        *all = map_of(u64, struct verdicts);
    if (all->count == VERDICTS_MAX)
        map_free(all);
    return map_insert(all, &elf_addr, NULL);
}

static bool function_ends_at(void *table, u64 elf_addr)
{
    u64 start, end;
    return unwind_table_function(table, elf_addr - 1, &start, &end) && end == elf_addr;
}

static bool never_returns(struct module *module, u64 elf_addr, u32 budget)
{
    struct code_segment code = elf_code_segment(module->elf, elf_addr);
    struct function_ends ends = { function_ends_at, module->unwind };
    return fiber_code_never_returns(&code, elf_addr, ends, budget);
}

static bool follows_call(const struct elf_file *elf, u64 elf_addr)
{
    for (u64 size = CALL_SIZE_MIN; size <= CALL_SIZE_MAX; size++) {
        struct bytes code = elf_file_bytes_at(elf, elf_addr - size);
        code.size = min_u64(code.size, size);
        struct instruction call = instruction_decode(code, elf_addr - size);
        if (call.flow == FLOW_CALL && call.size == size &&
            (!call.target || elf_file_is_code(elf, call.target)))
            return true;
    }
    return false;
}

// An exit is a function of its own, or a few instructions among assembly that ends in a trap.
static bool is_exit(struct module *module, u64 elf_addr)
{
    u64 start, end;
    struct code_segment code = elf_code_segment(module->elf, elf_addr);
    bool is_inside = unwind_table_function(module->unwind, elf_addr, &start, &end) &&
                     start != elf_addr && code_instruction_at(&code, end - 1).flow != FLOW_TRAP;
    return !is_inside && elf_addr != module->elf->entry &&
           never_returns(module, elf_addr, EXIT_LINES_MAX);
}

static struct verdicts judge_return(const struct site *site)
{
    struct verdicts *verdicts = verdicts_at(site->module, site->elf_addr);
    if (verdicts->is_planted == UNASKED) {
        u64 target = site->elf_addr + 1;
        bool is_planted =
            site->rule.kind != RULE_SIGNAL && !follows_call(site->module->elf, target);
        verdicts->is_planted = is_planted ? YES : NO;
        verdicts->is_exit = is_planted && is_exit(site->module, target) ? YES : NO;
    }
    return *verdicts;
}

static struct verdicts judge_function(const struct site *site, struct rule_cache *rules)
{
    struct module *module = site->module;
    u64 start, end;
    if (!unwind_table_function(module->unwind, site->elf_addr, &start, &end))
        return (struct verdicts){ 0 };
    struct verdicts *verdicts = verdicts_at(module, start);
    if (verdicts->is_entry == UNASKED) {
        struct unwind_rule at_start = rule_cache_find(rules, module, start);
        struct code_segment code = elf_code_segment(module->elf, start);
        struct function_ends ends = { function_ends_at, module->unwind };
        bool is_entry = rule_is_frameless(&at_start) &&
                        never_returns(module, start, ENTRY_LINES_MAX) &&
                        !fiber_code_is_called(&code, start);
        verdicts->is_entry = is_entry ? YES : NO;
        verdicts->switches = is_entry && fiber_code_switches(&code, start, ends) ? YES : NO;
    }
    return *verdicts;
}

struct judged_stack {
    const struct native_stack *stack;
    struct rule_cache *rules;
    const struct address_space *space;
    const struct raw_sample *sample;
};

// The main thread's stack lies above all files, and another's below its thread pointer.
static bool may_be_threads_stack(const struct judged_stack *judged, u64 sp)
{
    const struct raw_sample *sample = judged->sample;
    if (sample->tid != sample->pid)
        return !sample->thread_pointer || sample->thread_pointer - sp < THREAD_STACK_BYTES;
    for (size_t i = judged->space->current.count; i--;) {
        const struct mapping *mapping = &judged->space->current.items[i];
        if (mapping->module && mapping->module->path[0] == '/')
            return sp > mapping->start;
    }
    return true;
}

// A thread's first function does not return either, and its return address may be corrupt.
static bool is_entry(const struct judged_stack *judged, size_t index, const struct site *site)
{
    struct verdicts verdicts = judge_function(site, judged->rules);
    return verdicts.is_entry == YES &&
           (verdicts.switches == YES ||
            !may_be_threads_stack(judged, judged->stack->frames.items[index].sp));
}

static bool find_site(const struct judged_stack *judged, size_t index, struct site *out)
{
    u64 address = judged->stack->frames.items[index].address;
    const struct mapping *mapping =
        address_space_find(judged->space, address, judged->sample->time_ns);
    if (!mapping || !mapping->module || !mapping->module->elf ||
        native_stack_step_at(judged->stack, index))
        return false;
    *out = (struct site){ mapping->module, address - mapping->bias,
                          rule_cache_find_mapped(judged->rules, mapping, address) };
    return true;
}

// Whether the frame's rule has read a return address, and in the place where one belongs.
static bool reads_return_address(const struct site *site)
{
    return (site->rule.kind == RULE_OFFSET || site->rule.kind == RULE_DEREF) &&
           !(site->rule.flags & (RULE_RETURN_IN_REGISTER | RULE_INJECTED_CALL));
}

// How many frames are the fiber's, or 0.
static size_t count_own_frames(const struct judged_stack *judged)
{
    size_t count = judged->stack->frames.count;
    struct site callee, caller;
    for (size_t i = count - min_u64(count - 1, STRAY_FRAMES_MAX); i < count; i++) {
        if (!find_site(judged, i - 1, &callee) || !reads_return_address(&callee) ||
            !find_site(judged, i, &caller))
            continue;
        struct verdicts verdicts = judge_return(&caller);
        if (verdicts.is_planted == YES)
            return verdicts.is_exit == YES || is_entry(judged, i - 1, &callee) ? i : 0;
    }
    bool found_no_code =
        judged->stack->end == END_UNMAPPED_CODE || judged->stack->end == END_BAD_FRAME;
    return found_no_code && find_site(judged, count - 1, &callee) &&
                   reads_return_address(&callee) && is_entry(judged, count - 1, &callee)
               ? count
               : 0;
}

void fiber_root_find(struct native_stack *stack, struct rule_cache *rules,
                     const struct address_space *space, const struct raw_sample *sample)
{
    if (!stack->frames.count || sample->from_frame_pointers || stack->end == END_ROOT ||
        stack->end == END_TOO_DEEP || stack->end == END_CODE_CHANGED)
        return;
    size_t count = count_own_frames(&(struct judged_stack){ stack, rules, space, sample });
    if (!count)
        return;
    stack->frames.count = count;
    while (stack->steps.count && vector_last(&stack->steps).index >= count)
        stack->steps.count--;
    stack->end = END_ROOT;
}
