#include "collect/stack/frame_base.h"

#include "arch/instruction.h"
#include "base/text.h"
#include "binary/unwind/frame_height.h"
#include "target/memory/walk_port.h"
#include "walk/native.h"

enum { GO_STACK_TOP_OFFSET = 8 };

enum verdict { CANNOT_BE, MAY_BE, LEADS_TO_CALLER };

static void free_heights(void *heights)
{
    map_free(heights);
}

// Of a module, by elf_addr.
static const struct slot_type heights_slot = { .size = sizeof(struct map),
                                               .destroy = free_heights };

static struct frame_height height_at(struct module *module, u64 elf_addr, u8 base)
{
    struct map *heights = slots_get(&module->slots, &heights_slot);
    if (!heights->key_size)
        *heights = map_of(u64, struct frame_height);
    bool added;
    struct frame_height *height = map_insert(heights, &elf_addr, &added);
    if (added)
        *height = frame_height_find(module->elf, module->unwind, elf_addr, base);
    return elf_file_was_rewritten(module->elf) ? (struct frame_height){ 0 } : *height;
}

static bool follows_call(const struct frame_query *query, const struct mapping *mapping, u64 pc)
{
    u8 copy[CALL_SIZE_MAX];
    struct bytes code = { copy, sizeof(copy) };
    for (u64 size = CALL_SIZE_MIN; size <= CALL_SIZE_MAX; size++) {
        if (mapping->module)
            code = elf_file_bytes_at(mapping->module->elf, pc - size - mapping->bias);
        else if (!memory_read(query->sample->memory, pc - size, copy, size))
            return false;
        struct instruction call =
            instruction_decode((struct bytes){ code.data, min_u64(code.size, size) }, 0);
        if (call.flow == FLOW_CALL && call.size == size)
            return true;
    }
    return false;
}

static void set_register(struct native_walk *walk, u8 number, u64 value)
{
    walk->registers.general[number] = value;
    walk->known |= 1U << number;
}

// What the step would find, if the register had that value.
static enum verdict try_value(const struct frame_query *query, struct native_walk walk, u64 value)
{
    struct unwind_rule rule = query->rule;
    set_register(&walk, unwind_rule_base(&rule), value);
    enum native_status status =
        native_walk_step(&walk, &(struct walk_port){ .memory = query->sample->memory }, &rule);
    if (status != NATIVE_MORE)
        return status == NATIVE_BAD_FRAME ? CANNOT_BE : MAY_BE;
    u64 address = native_walk_frame(&walk).address;
    const struct mapping *mapping =
        address_space_find(query->space, address, query->sample->time_ns);
    if (!mapping)
        return CANNOT_BE;
    if (mapping->module && !mapping->module->elf)
        return MAY_BE;
    // Signal handlers and the first functions of threads return to where no call was made.
    u8 kind = rule_cache_find_mapped(query->rules, mapping, address).kind;
    return kind == RULE_SIGNAL || kind == RULE_ROOT ||
                   follows_call(query, mapping, walk.registers.pc)
               ? LEADS_TO_CALLER
               : MAY_BE;
}

// On the system stack it leaves its frame's distance from the top of the goroutine's stack, and the
// goroutine; or, if it was on the system stack already, the frame's address and zero.
static bool find_cgo_frame(const struct frame_query *query, u64 sp, u64 *out)
{
    u64 saved[2], top = 0;
    struct memory *memory = query->sample->memory;
    if (!memory_read(memory, sp, saved, sizeof(saved)))
        return false;
    u64 goroutine = saved[GO_CGO_GOROUTINE_WORD], depth = saved[GO_CGO_DEPTH_WORD];
    if (goroutine && !memory_read(memory, goroutine + GO_STACK_TOP_OFFSET, &top, sizeof(top)))
        return false;
    *out = goroutine ? top - depth : depth;
    return true;
}

// The values that the register can have, eight apart.
static bool find_values(const struct frame_query *query, const struct native_walk *walk, u64 *least,
                        u64 *most)
{
    struct module *module = query->mapping->module;
    struct native_frame frame = native_walk_frame(walk);
    u64 elf_addr = frame.address - query->mapping->bias;
    if (query->rule.flags & RULE_OTHER_STACK) {
        bool found =
            !walk->interrupted &&
            text_equal(unwind_table_go_name(module->unwind, elf_addr), "runtime.asmcgocall") &&
            find_cgo_frame(query, frame.sp, least);
        *most = *least;
        return found;
    }
    struct frame_height height = height_at(module, elf_addr, unwind_rule_base(&query->rule));
    *least = frame.sp + (u64)height.least;
    *most = frame.sp + (u64)height.most;
    return height.is_known;
}

bool frame_base_recover(const struct frame_query *query, struct native_walk *walk)
{
    u8 base = unwind_rule_base(&query->rule);
    if (walk->known >> base & 1)
        return true;
    u64 least = 0, most = 0, value = 0;
    if (!find_values(query, walk, &least, &most))
        return false;
    u32 possible = 0;
    for (u64 offset = 0; offset <= most - least; offset += sizeof(u64)) {
        enum verdict verdict = try_value(query, *walk, least + offset);
        possible += verdict != CANNOT_BE;
        if (verdict == LEADS_TO_CALLER)
            value = least + offset;
    }
    if (possible != 1 || !value)
        return false;
    set_register(walk, base, value);
    return true;
}
