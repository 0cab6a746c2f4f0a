#include "collect/stack/generated_step.h"

#include <string.h>

#include "collect/stack/generated_frames.h"
#include "target/memory/walk_port.h"
#include "walk/jit_step.h"
#include "walk/native.h"

enum {
    FRAME_SIZE_LIMIT = 1 << 20,
    SCAN_LIMIT = 64 << 10,
    HOSTED_FRAME_LIMIT = 4096,
    EVAL_GROWTH_LIMIT = 512,
    CHAIN_LIMIT = 32
};

enum destination {
    TO_NOWHERE,
    TO_GENERATED_CODE, // After no call that we can see. Interpreters push such addresses.
    TO_TRAMPOLINE,     // Signal handlers and first functions return to where no call was made.
    TO_CALLER,
};

// A step that has been tried.
struct trial {
    struct native_walk after;
    enum native_status status;
    enum destination destination;
};

static u64 sp_of(const struct native_walk *native)
{
    return native->registers.general[REGISTER_SP];
}

static bool read_word(const struct generated_walk *walk, u64 address, u64 *out)
{
    return memory_read(walk->code.sample->memory, address, out, sizeof(*out));
}

static enum destination destination_of(struct generated_walk *walk, u64 pc)
{
    const struct mapping *mapping = code_memory_mapping(&walk->code, pc - 1);
    if (!mapping)
        return TO_NOWHERE;
    if (code_memory_follows_call(&walk->code, pc))
        return TO_CALLER;
    if (!mapping->module || !mapping->module->elf)
        return TO_GENERATED_CODE;
    u8 kind = rule_cache_find_mapped(walk->rules, mapping, pc - 1).kind;
    return kind == RULE_SIGNAL || kind == RULE_ROOT ? TO_TRAMPOLINE : TO_NOWHERE;
}

static struct trial try_rule(struct generated_walk *walk, const struct native_walk *native,
                             struct unwind_rule rule)
{
    struct trial trial = { .after = *native };
    trial.status = native_walk_step(
        &trial.after, &(struct walk_port){ .memory = walk->code.sample->memory }, &rule);
    if (trial.status == NATIVE_MORE)
        trial.destination = destination_of(walk, trial.after.registers.pc);
    return trial;
}

// Each frame leaves a return address, so where there is none, there is no frame.
static bool may_hold_frames(struct generated_walk *walk, const struct native_walk *native, u64 end)
{
    u64 start = sp_of(native);
    for (u64 slot = start, word; slot < end; slot += sizeof(word)) {
        if (slot - start >= SCAN_LIMIT || !read_word(walk, slot, &word) ||
            destination_of(walk, return_address_of(&native->registers, word)) != TO_NOWHERE)
            return true;
    }
    return false;
}

// Whether the word below `sp` begins a chain of frames in files that ends exactly at `end`.
static bool starts_chain(struct generated_walk *walk, struct native_walk chain, u64 sp, u64 end)
{
    chain.known &= 1U << REGISTER_SP | 1U << REGISTER_FP;
    chain.interrupted = 0;
    chain.registers.general[REGISTER_SP] = sp;
    if (!read_word(walk, sp - sizeof(u64), &chain.registers.pc) ||
        destination_of(walk, chain.registers.pc) != TO_CALLER)
        return false;
    for (u32 count = 0; count < CHAIN_LIMIT && sp_of(&chain) < end; count++) {
        u64 address = native_walk_frame(&chain).address;
        const struct mapping *mapping = code_memory_mapping(&walk->code, address);
        if (!mapping || !mapping->module)
            return false;
        struct trial trial =
            try_rule(walk, &chain, rule_cache_find_mapped(walk->rules, mapping, address));
        if (trial.destination != TO_CALLER)
            return false;
        chain = trial.after;
    }
    return sp_of(&chain) == end;
}

// Code that was read after the sample may have taken the place of the code that ran. If that
// had a smaller frame, its callers are in what now looks like the frame. Files call generated code
// through a pointer, which tells most leftovers of earlier calls from them.
static bool may_skip_callers(struct generated_walk *walk, const struct unwind_rule *rule,
                             const struct native_walk *native, u64 cfa)
{
    bool fp_agrees = rule->cfa_register == REGISTER_SP && rule_survives_moved_sp(rule, native);
    if (fp_agrees || code_memory_is_timely(&walk->code, code_line_of(native->registers.pc)))
        return false;
    u64 start = sp_of(native);
    for (u64 slot = start, word; slot + sizeof(u64) < cfa && slot - start < SCAN_LIMIT;
         slot += sizeof(u64)) {
        if (read_word(walk, slot, &word) && code_memory_calls_through_pointer(&walk->code, word) &&
            starts_chain(walk, *native, slot + sizeof(u64), cfa))
            return true;
    }
    return false;
}

static struct generated_rule lasting_rule(const struct generated_frame *frame, u64 pc,
                                          const struct frame_exit *exit, const struct trial *trial)
{
    struct generated_rule entry = {
        .line = code_line_of(pc),
        .offsets = frame->offsets,
        .rule = exit->rule,
        .flags = exit->moves_sp ? GENERATED_MOVES_SP : 0,
    };
    if (!exit->is_sure && trial->destination != TO_CALLER)
        return (struct generated_rule){ 0 };
    if (trial->destination == TO_CALLER && !(exit->rule.flags & RULE_RETURN_IN_REGISTER))
        entry.flags |= GENERATED_AFTER_CALL;
    memcpy(entry.witnesses, frame->witnesses, sizeof(entry.witnesses));
    entry.seal = generated_rule_seal(&entry, frame->code_hash);
    return entry;
}

static void take(struct generated_walk *walk, struct native_walk *native, const struct trial *trial,
                 bool moves_sp, struct generated_step *out)
{
    *native = trial->after;
    walk->moved_sp = moves_sp ? sp_of(native) : 0;
    out->status = NATIVE_MORE;
}

// False unless exactly one caller fits.
static bool step_by_exit(struct generated_walk *walk, struct native_walk *native,
                         const struct generated_frame *frame, struct generated_step *out)
{
    struct trial chosen = { .destination = TO_NOWHERE };
    const struct frame_exit *chosen_exit = NULL;
    for (const struct frame_exit *exit = frame->exits; exit < frame->exits + frame->exit_count;
         exit++) {
        if (walk->moved_sp == sp_of(native) && !rule_survives_moved_sp(&exit->rule, native))
            continue;
        // The call that the frame is in may be one that never returns.
        bool is_sure = exit->is_sure && (native->interrupted || !rule_is_frameless(&exit->rule));
        struct trial trial = try_rule(walk, native, exit->rule);
        if (is_sure && trial.status == NATIVE_UNREADABLE)
            out->status = NATIVE_UNREADABLE;
        if (trial.destination < (is_sure ? TO_GENERATED_CODE : TO_TRAMPOLINE))
            continue;
        if (chosen_exit && sp_of(&chosen.after) != sp_of(&trial.after))
            return false;
        chosen = trial;
        chosen_exit = exit;
    }
    if (!chosen_exit)
        return false;
    out->has_gap = may_skip_callers(walk, &chosen_exit->rule, native, sp_of(&chosen.after));
    out->lasting = lasting_rule(frame, native->registers.pc, chosen_exit, &chosen);
    take(walk, native, &chosen, chosen_exit->moves_sp, out);
    return true;
}

// The traces of LuaJIT never return. They run in the frame of the interpreter, enlarge it, and jump
// back into it. That frame ends at the return address of the nearest call of the interpreter.
static bool step_by_host(struct generated_walk *walk, struct native_walk *native,
                         const struct generated_frame *frame, struct generated_step *out)
{
    const struct mapping *mapping = code_memory_mapping(&walk->code, frame->host);
    u64 start, end, word;
    if (!frame->host || !mapping || !mapping->module || !mapping->module->elf ||
        !unwind_table_function(mapping->module->unwind, frame->host - mapping->bias, &start, &end))
        return false;
    struct frame_exit exit = { .rule = rule_cache_find_mapped(walk->rules, mapping, frame->host) };
    struct unwind_rule *rule = &exit.rule;
    if (rule->kind != RULE_OFFSET || rule->cfa_register != REGISTER_SP || rule_is_frameless(rule))
        return false;
    for (; rule->cfa_offset <= HOSTED_FRAME_LIMIT; rule->cfa_offset += sizeof(word)) {
        if (!read_word(walk,
                       sp_of(native) + (u64)(s64)rule->cfa_offset + (u64)(s64)rule->return_offset,
                       &word))
            return false;
        if (code_memory_direct_callee(&walk->code, word) - mapping->bias - start >= end - start)
            continue;
        struct trial trial = try_rule(walk, native, *rule);
        if (trial.destination != TO_CALLER)
            return false;
        out->lasting = lasting_rule(frame, native->registers.pc, &exit, &trial);
        take(walk, native, &trial, false, out);
        return true;
    }
    return false;
}

// PHP's JIT writes into shared memory. Its code runs in the frame of the eval function, which only
// its stubs enlarge, and leaves by jumps through pointers, which a search would take for returns.
static bool step_as_eval(struct generated_walk *walk, struct native_walk *native,
                         struct runtime *runtime, struct generated_step *out)
{
    const struct mapping *mapping = code_memory_mapping(&walk->code, runtime->eval_body);
    if (!mapping || !mapping->module || !mapping->module->elf)
        return false;
    struct frame_exit exit = { .rule = rule_cache_find_mapped(walk->rules, mapping,
                                                              runtime->eval_body) };
    if (exit.rule.kind != RULE_OFFSET)
        return false;
    u32 limit = exit.rule.cfa_register == REGISTER_SP ? EVAL_GROWTH_LIMIT : 0;
    for (u32 growth = 0; growth <= limit;
         growth += sizeof(u64), exit.rule.cfa_offset += sizeof(u64)) {
        struct trial trial = try_rule(walk, native, exit.rule);
        if (trial.status == NATIVE_UNREADABLE) {
            out->status = NATIVE_UNREADABLE;
            return true;
        }
        u64 caller = native_walk_frame(&trial.after).address;
        if (trial.destination != TO_CALLER ||
            runtime->ops->classify(runtime, caller) != NATIVE_CALLS_EVAL)
            continue;
        u64 pc = native->registers.pc;
        struct generated_frame frame = { .offsets = growth ? 1ULL << pc % CODE_LINE_BYTES : ~0ULL };
        struct code_line line;
        if (code_memory_line(&walk->code, code_line_of(pc), &line)) {
            frame.code_hash = code_line_hash(0, &line);
            out->lasting = lasting_rule(&frame, pc, &exit, &trial);
        }
        take(walk, native, &trial, false, out);
        return true;
    }
    return false;
}

static bool step_in_runtime(struct generated_walk *walk, struct native_walk *native,
                            struct generated_step *out)
{
    const struct runtime_set *runtimes = walk->code.process->runtimes;
    const struct mapping *mapping = code_memory_mapping(&walk->code, native->registers.pc);
    for (u32 i = 0; runtimes && mapping && mapping->is_shared && i < runtimes->configs.count; i++) {
        if (runtimes->items[i]->eval_body && step_as_eval(walk, native, runtimes->items[i], out))
            return true;
    }
    return false;
}

// All of YJIT's code runs in the frame that its entry has made, and goes from block to block by
// jumps through pointers. That frame ends at a call through a pointer in the interpreter.
static bool step_by_fixed_frame(struct generated_walk *walk, struct native_walk *native,
                                const struct generated_frame *frame, struct generated_step *out)
{
    const struct runtime *runtime = runtime_set_with_fixed_frames(walk->code.process->runtimes);
    struct frame_exit exit = frame->exits[0];
    struct unwind_rule *rule = &exit.rule;
    if (!runtime || frame->exit_count != 1 || exit.is_sure || exit.moves_sp ||
        rule->cfa_register != REGISTER_SP || rule->flags & RULE_FP_SAVED)
        return false;
    rule->cfa_offset += (s32)runtime->ops->jit_frame_size;
    rule->flags = (rule->flags & ~RULE_BASE_SAVED) | RULE_BASE_LOST;
    struct trial trial = try_rule(walk, native, *rule);
    u64 caller = trial.after.registers.pc;
    if (trial.destination != TO_CALLER || caller <= runtime->config.text_start ||
        caller > runtime->config.text_end ||
        !code_memory_calls_through_pointer(&walk->code, caller))
        return false;
    out->lasting = lasting_rule(frame, native->registers.pc, &exit, &trial);
    take(walk, native, &trial, false, out);
    return true;
}

// The frame pointer may be this frame's, that of any outer one, or data.
static void step_by_frame_pointer(struct generated_walk *walk, struct native_walk *native,
                                  const struct generated_frame *frame, struct generated_step *out)
{
    u64 sp = sp_of(native), fp = native->registers.general[REGISTER_FP];
    if (!native_walk_knows(native, REGISTER_FP) || fp - sp > FRAME_SIZE_LIMIT || fp % sizeof(u64))
        return;
    struct frame_exit exit = { .rule.kind = RULE_FRAME_POINTER };
    rule_expand(&exit.rule);
    exit.rule.kind = RULE_OFFSET;
    struct trial trial = try_rule(walk, native, exit.rule);
    bool chains_on = trial.after.registers.general[REGISTER_FP] - fp - 1 < FRAME_SIZE_LIMIT;
    if (trial.status == NATIVE_UNREADABLE)
        out->status = NATIVE_UNREADABLE;
    if (trial.destination < (chains_on ? TO_GENERATED_CODE : TO_TRAMPOLINE))
        return;

    bool has_prologue = frame->has_height && fp - sp == frame->height;
    // A frame record may lie anywhere in its frame, and a leaf has none.
    if (HAS_LINK_REGISTER && !has_prologue &&
        !runtime_set_with_fixed_frames(walk->code.process->runtimes))
        return;
    bool is_own = has_prologue || frame->uses_fp;
    exit.moves_sp = !has_prologue; // A bytecode interpreter may have enlarged its caller's frame.
    if (is_own)
        out->lasting = lasting_rule(frame, native->registers.pc, &exit, &trial);
    out->has_gap = !is_own && may_hold_frames(walk, native, fp);
    take(walk, native, &trial, exit.moves_sp, out);
}

// Of a blocked thread the kernel tells only the stack pointer. False if that has changed nothing.
static bool recover_frame_pointer(const struct generated_walk *walk, struct native_walk *native,
                                  const struct generated_frame *frame)
{
    if (native_walk_knows(native, REGISTER_FP) || walk->moved_sp == sp_of(native) ||
        !frame->has_height)
        return false;
    native->registers.general[REGISTER_FP] = sp_of(native) + frame->height;
    native->known |= 1U << REGISTER_FP;
    return true;
}

struct generated_step generated_walk_step(struct generated_walk *walk, struct native_walk *native)
{
    struct generated_step step = { .status = NATIVE_NO_RULE };
    if (step_in_runtime(walk, native, &step))
        return step;
    u64 pc = native->registers.pc;
    struct generated_frame frame = generated_frame_at(&walk->code, pc, false);
    if (step_by_exit(walk, native, &frame, &step) || step_by_host(walk, native, &frame, &step))
        return step;
    if (step_by_fixed_frame(walk, native, &frame, &step))
        return step;
    frame = generated_frame_at(&walk->code, pc, true);
    if (!recover_frame_pointer(walk, native, &frame) || !step_by_exit(walk, native, &frame, &step))
        step_by_frame_pointer(walk, native, &frame, &step);
    return step;
}
