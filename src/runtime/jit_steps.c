#include "runtime/jit_steps.h"

#include <string.h>

#include "runtime/registry.h"
#include "target/memory/walk_port.h"
#include "walk/jit_guess.h"

// NULL for a runtime that is no JIT.
static const struct stepper_ops *stepper_of(const struct runtime_config *config)
{
    return runtime_registry[config->runtime]->stepper;
}

bool runtime_configs_have_jit(const struct runtime_configs *configs)
{
    for (u32 slot = 0; slot < configs->count; slot++) {
        if (stepper_of(&configs->items[slot]))
            return true;
    }
    return false;
}

static void begin(struct jit_walk *walk, const struct runtime_config *config)
{
    if (walk->begun_runtime == config->runtime)
        return;
    walk->begun_runtime = config->runtime;
    memset(&walk->stepper, 0, sizeof(walk->stepper));
    walk->stepper.common = (struct jit_stepper){ 1, 1, walk->thread_pointer };
    stepper_of(config)->begin(&walk->stepper, &(struct walk_port){ .memory = walk->memory },
                              config->own);
}

static void step(struct jit_walk *walk, const struct runtime_config *config,
                 const struct native_walk *native, enum jit_origin origin, struct jit_step *out)
{
    begin(walk, config);
    do {
        *out = (struct jit_step){ 0 };
        stepper_of(config)->step(&walk->stepper, &(struct walk_port){ .memory = walk->memory },
                                 config->own, native, origin, out);
    } while (out->verdict == JIT_AGAIN);
}

// A sample's memory, and what that lacks from the present, apart from the stack.
struct past_memory {
    struct memory memory;
    const struct jit_walk *walk;
    struct memory *then;
    u64 stack_start;
};

static bool read_past(struct memory *memory, u64 address, void *out, size_t size)
{
    const struct past_memory *past = (const struct past_memory *)memory;
    u64 top = past->walk->thread_pointer;
    bool is_stack = address >= past->stack_start && (address < top || top < past->stack_start);
    return memory_read(past->then, address, out, size) ||
           (!is_stack && memory_read(past->walk->present, address, out, size));
}

static void step_from_past(struct jit_walk *walk, const struct runtime_config *config,
                           const struct native_walk *native, struct jit_step *out)
{
    struct past_memory past = { { read_past }, walk, walk->memory, native_walk_frame(native).sp };
    walk->memory = &past.memory;
    step(walk, config, native, JIT_FROM_PAST, out);
    walk->memory = past.then;
}

// The index of the first guess that is not below `sp`.
static size_t guesses_from(const struct jit_walk *walk, u64 sp)
{
    size_t first = 0;
    for (size_t end = walk->guess_count; first < end;) {
        size_t middle = (first + end) / 2;
        if (walk->guesses[middle].sp < sp)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static const struct guessed_step *find_guess(const struct jit_walk *walk,
                                             const struct native_walk *native, u32 runtime)
{
    const u64 *general = native->registers.general;
    const struct guessed_step *found = NULL;
    for (size_t first = guesses_from(walk, general[REGISTER_SP]);
         first < walk->guess_count && walk->guesses[first].sp == general[REGISTER_SP]; first++) {
        const struct guessed_step *guess = &walk->guesses[first];
        if (guess->pc != native->registers.pc || guess->runtime != runtime)
            continue;
        if (native_walk_knows(native, REGISTER_FP) && guess->fp == general[REGISTER_FP])
            return guess;
        if (!(guess->step.flags & JIT_USED_FP))
            found = guess;
    }
    return found;
}

// With a link register, a function saves its return address anywhere in its frame, or nowhere. So
// the guess for the caller of native code has a stack pointer that is too low. It serves if the
// step went by the frame pointer, or if it can be moved.
static bool find_nearest_guess(const struct jit_walk *walk, const struct native_walk *native,
                               u32 runtime, struct jit_step *out)
{
    const u64 *general = native->registers.general;
    for (size_t i = guesses_from(walk, general[REGISTER_SP]); i--;) {
        const struct guessed_step *guess = &walk->guesses[i];
        if (guess->pc != native->registers.pc || guess->runtime != runtime)
            continue;
        *out = guess->step;
        u64 record[2];
        if (out->flags & JIT_FIXED_SIZE) {
            out->sp += general[REGISTER_SP] - guess->sp;
            if (!memory_read(walk->memory, out->sp - sizeof(record), record, sizeof(record)))
                return false;
            out->fp = record[0];
            out->pc = record[1];
            out->verdict = JIT_TO_OWN;
            return true;
        }
        if (out->flags & JIT_USED_FP && native_walk_knows(native, REGISTER_FP) &&
            guess->fp == general[REGISTER_FP])
            return true;
    }
    return false;
}

u32 jit_walk_step(struct jit_walk *walk, const struct native_walk *native, bool is_generated,
                  struct jit_step *out)
{
    u32 last_runtime = walk->last_runtime;
    walk->last_runtime = RUNTIME_NONE;
    for (u32 slot = 0; slot < walk->configs->count; slot++) {
        const struct runtime_config *config = &walk->configs->items[slot];
        bool is_own = config->runtime == last_runtime;
        if (!stepper_of(config) || !(is_own || is_generated))
            continue;
        const struct guessed_step *guess = find_guess(walk, native, config->runtime);
        if (guess)
            *out = guess->step;
        else if (!HAS_LINK_REGISTER || native->interrupted ||
                 !find_nearest_guess(walk, native, config->runtime, out))
            step(walk, config, native, is_own ? JIT_FROM_OWN : JIT_FROM_NATIVE, out);
        if (out->verdict == JIT_NOT_MINE && is_generated && walk->present &&
            stepper_of(config)->has_lasting_code)
            step_from_past(walk, config, native, out);
        if (out->verdict == JIT_TO_OWN)
            walk->last_runtime = config->runtime;
        if (out->verdict != JIT_NOT_MINE)
            return config->runtime;
    }
    return RUNTIME_NONE;
}

static void guess_for(struct jit_walk *walk, const struct runtime_config *config,
                      struct native_walk native, u64 stack_end, guessed_steps *out)
{
    struct walk_port port = { .memory = walk->memory };
    struct guess_search search = { 0 };
    begin(walk, config);
    guess_begin(&search, &native, stack_end, 0);
    for (;;) {
        if (guess_needs_word(&search)) {
            if (!guess_scan(&search, &port))
                return;
            guess_offer(&search, stepper_of(config)->may_return_to(&walk->stepper, config->own,
                                                                   search.word));
        } else if (guess_start(&search, &native)) {
            step(walk, config, &native, search.origin, &search.found.step);
            search.found.runtime = config->runtime;
            if (guess_finish(&search, &native))
                vector_push(out, search.found);
        }
    }
}

void jit_walk_guess(struct jit_walk *walk, const struct registers *registers, u64 stack_end,
                    guessed_steps *out)
{
    out->count = 0;
    struct native_walk native = { *registers, ALL_REGISTERS, 1, { 0 } };
    for (u32 slot = 0; slot < walk->configs->count; slot++) {
        if (stepper_of(&walk->configs->items[slot]))
            guess_for(walk, &walk->configs->items[slot], native, stack_end, out);
    }
    guessed_steps_sort(out);
}

static int compare_guesses(const void *a, const void *b)
{
    return compare_u64(((const struct guessed_step *)a)->sp, ((const struct guessed_step *)b)->sp);
}

void guessed_steps_sort(guessed_steps *guesses)
{
    vector_sort(guesses, compare_guesses);
}
