// A JIT's step reads more than the stack, and that memory soon changes. So where the native walk
// has to be finished later, the steps are taken beforehand, while the thread stands still: from the
// registers, and from each word of the stack that could be a return address into the runtime's
// code.
//
// Many such words are leftovers. The later walk looks its steps up by their exact registers, so a
// wrong guess is never used. Only with a link register does a word not tell where its callee's
// frame ends: see find_nearest_guess(). Shared with the kernel.
#pragma once

#include "walk/jit_step.h"
#include "walk/port.h"

enum { GUESS_LIMIT = 4 * MANAGED_FRAME_LIMIT, GUESS_MARKS = 1 << 14, GUESS_FOREIGN_FPS = 3 };

// The frame pointers to try with one return address, in this order.
enum guess_choice {
    GUESS_SAVED_FP = 1,
    GUESS_FOREIGN_FP = 2, // And the next two bits.
    GUESS_FIRST_FP = GUESS_FOREIGN_FP << GUESS_FOREIGN_FPS,
    GUESS_NO_FP = GUESS_FIRST_FP << 1,
};

// `marks` needs no clearing between searches.
struct guess_search {
    u64 slot, end; // The next word of the stack, and the end of the last.
    u64 word_before, word;
    u64 first_fp; // That of the innermost frame, which native code may have left alone.
    u64 foreign_fps[GUESS_FOREIGN_FPS]; // The latest that have been passed, and all different.
    u64 salt, address_mask;
    u32 choices; // enum guess_choice: those that are left for `word`.
    u32 origin;  // enum jit_origin
    u32 has_start;
    u32 count;
    struct guessed_step found;
    // Hashes of the steps that have been taken, by stack pointer. A chance match loses a frame, and
    // one stack may have a thousand, so 16 bits are too few.
    u32 marks[GUESS_MARKS];
};

// The search changes `walk`. `salt` differs from search to search.
walk_inline void guess_begin(struct guess_search *search, const struct native_walk *walk,
                             u64 stack_end, u64 salt)
{
    search->slot = walk->registers.general[REGISTER_SP] & ~(u64)(sizeof(u64) - 1);
    search->end = stack_end;
    search->first_fp =
        native_walk_knows(walk, REGISTER_FP) ? walk->registers.general[REGISTER_FP] : 0;
    for (u32 i = 0; i < GUESS_FOREIGN_FPS; i++)
        search->foreign_fps[i] = i + 1;
    search->salt = salt;
    search->word = search->choices = search->count = 0;
    search->address_mask = return_address_of(&walk->registers, ~0ULL);
    search->origin = JIT_FROM_GUESS;
    search->has_start = 1;
    if (HAS_LINK_REGISTER && native_walk_knows(walk, REGISTER_LINK % REGISTER_COUNT)) {
        search->word =
            walk->registers.general[REGISTER_LINK % REGISTER_COUNT] & search->address_mask;
        search->choices = GUESS_FIRST_FP;
    }
}

// While this holds, go on with guess_scan() and guess_offer(). Otherwise with guess_start().
walk_inline bool guess_needs_word(const struct guess_search *search)
{
    return !search->has_start && !search->choices;
}

// Reads the next `word`, which is 0 in a hole. False at the end of the search, or of all addresses.
walk_inline bool guess_scan(struct guess_search *search, struct walk_port *port)
{
    if (search->slot >= search->end || !search->slot)
        return false;
    search->word_before = search->word;
    if (!port_read_word(port, search->slot, &search->word)) {
        search->word = 0;
        search->slot |= 1023 & ~(sizeof(u64) - 1);
    }
    search->word &= search->address_mask;
    search->slot += sizeof(u64);
    return true;
}

walk_inline u32 guess_is_above(const struct guess_search *search, u64 fp)
{
    return fp - search->slot < search->end - search->slot;
}

walk_inline void guess_offer(struct guess_search *search, enum return_fit fit)
{
    u64 *fps = search->foreign_fps;
    if (fit == RETURN_IS_FOREIGN_FP && search->word != fps[0]) {
        fps[2] = search->word == fps[1] ? fps[2] : fps[1];
        fps[1] = fps[0];
        fps[0] = search->word;
    }
    if (fit == RETURN_WITH_FOREIGN_FP)
        search->choices = (GUESS_NO_FP << 1) - GUESS_FOREIGN_FP;
    if (fit == RETURN_WITH_FP || fit == RETURN_ALWAYS)
        search->choices = guess_is_above(search, search->word_before) * GUESS_SAVED_FP |
                          guess_is_above(search, search->first_fp) * GUESS_FIRST_FP |
                          (u32)(fit == RETURN_ALWAYS) * GUESS_NO_FP;
}

// Readies `walk` and `found` for a step. False if that very step has been taken already.
walk_inline bool guess_start(struct guess_search *search, struct native_walk *walk)
{
    u64 *general = walk->registers.general;
    if (!search->has_start) {
        u32 choice = search->choices & -search->choices;
        search->choices -= choice;
        walk->registers.pc = search->word;
        general[REGISTER_SP] = search->slot;
        general[REGISTER_FP] = choice == GUESS_SAVED_FP ? search->word_before : search->first_fp;
        for (u32 i = 0; i < GUESS_FOREIGN_FPS; i++) {
            if (choice == (u32)GUESS_FOREIGN_FP << i)
                general[REGISTER_FP] = search->foreign_fps[i];
        }
        walk->known = 1U << REGISTER_SP | (u32)(choice != GUESS_NO_FP) << REGISTER_FP;
        walk->interrupted = 0;
        search->origin = JIT_FROM_GUESS;
    }
    u64 fp = native_walk_knows(walk, REGISTER_FP) ? general[REGISTER_FP] : 0;
    search->found =
        (struct guessed_step){ .pc = walk->registers.pc, .sp = general[REGISTER_SP], .fp = fp };
    search->has_start = 0;

    u32 *mark = &search->marks[general[REGISTER_SP] / 16 % GUESS_MARKS];
    u32 hash = (u32)hash_word(hash_word(search->salt ^ fp, walk->registers.pc), search->found.sp);
    if (*mark != hash) {
        *mark = hash;
        return true;
    }
    if (search->origin == JIT_FROM_GUESS)
        search->choices = 0;
    return false;
}

// After the step has filled `found.step`. True if `found` is worth keeping.
walk_inline bool guess_finish(struct guess_search *search, struct native_walk *walk)
{
    const struct jit_step *step = &search->found.step;
    if (step->verdict == JIT_NOT_MINE)
        return false;
    if (search->origin == JIT_FROM_GUESS && !(step->flags & JIT_USED_FP))
        search->choices = 0;
    search->origin = step->verdict == JIT_IN_COPY ? JIT_FROM_GUESS : JIT_FROM_OWN;
    search->has_start = jit_step_apply(walk, step) == NATIVE_MORE && step->verdict != JIT_TO_NATIVE;
    if (++search->count == GUESS_LIMIT)
        search->has_start = search->choices = search->end = 0;
    return true;
}
