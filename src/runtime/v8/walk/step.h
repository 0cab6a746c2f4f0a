// V8's part in the native walk: see walk/jit_step.h.
//
// All its frames are linked by the frame pointer. What takes care is code that has no frame of its
// own yet, or no longer. In builtins the unwind rules know that, and the step is only asked where
// there is a frame. In generated code the instructions tell.
#pragma once

#include "runtime/v8/walk/code_search.h"
#include "runtime/v8/walk/deoptimizer.h"

walk_inline void v8_steps_begin(struct v8_stepper *stepper, struct walk_port *port,
                                const struct v8_config *config)
{
    stepper->moment = (u32)hash_word(stepper->common.image, stepper->common.moment) | 1;
    stepper->scan_end = 0;
}

// Code may lie anywhere, since each worker has a heap of its own.
walk_inline enum return_fit v8_may_return_to(const struct v8_stepper *stepper,
                                             const struct v8_config *config, u64 word)
{
    return word >> 20 && !(word >> USER_ADDRESS_BITS) ? RETURN_WITH_FP : RETURN_NEVER;
}

// The same place in the builtins, if it is in a copy of them that this sample has met.
walk_inline u64 v8_original_of(struct v8_stepper *stepper, const struct v8_config *config, u64 pc)
{
    const struct v8_page *page = v8_page_for(stepper, pc);
    bool is_copy =
        page->copy && page->moment == stepper->moment && pc - page->copy < config->builtins_size;
    return is_copy ? pc - page->copy + config->builtins : pc;
}

// Only V8's own code calls a JavaScript function. A builtin may have done so without a frame.
walk_inline void v8_return_to(struct v8_stepper *stepper, const struct v8_config *config,
                              struct jit_step *out, u64 pc, bool from_function)
{
    pc = v8_original_of(stepper, config, pc);
    u64 key = v8_key(stepper, pc);
    bool is_own =
        v8_in_builtins(config, pc) ? *v8_framed_builtin_for(stepper, key) == key : from_function;
    out->pc = pc;
    out->verdict = is_own ? JIT_TO_OWN : JIT_TO_NATIVE;
    out->flags = JIT_USED_FP;
}

// Goes by `return_place`.
walk_inline void v8_leave(struct v8_stepper *stepper, struct walk_port *port,
                          const struct v8_config *config, const struct native_walk *walk,
                          struct jit_step *out)
{
    u32 place = stepper->return_place;
    u64 pc = walk->registers.general[place % REGISTER_COUNT];
    out->sp = walk->registers.general[REGISTER_SP];
    out->fp = stepper->fp;
    if (place == V8_IN_FRAME) {
        // So it is while the deoptimiser's builtin takes the frame off the stack.
        if (stepper->fp < out->sp) {
            out->verdict = JIT_BROKEN;
            return;
        }
        out->fp = v8_slot(stepper, port, stepper->fp);
        out->sp = stepper->fp + 16;
    } else if (place < V8_IN_REGISTER) {
        out->sp += place + 8;
    }
    if (place == V8_IN_FRAME || place < V8_IN_REGISTER)
        pc = v8_slot(stepper, port, out->sp - 8);
    v8_return_to(stepper, config, out, pc, out->code.id && out->code.flags < V8_REGEXP);
}

// For an interrupted frame. False if the code cannot be read.
walk_inline bool v8_find_return_place(struct v8_stepper *stepper, struct walk_port *port,
                                      const struct native_walk *walk)
{
    if (!port_read(port, walk->registers.pc - sizeof(stepper->code.before), &stepper->code,
                   sizeof(stepper->code)))
        return false;
    stepper->return_place = v8_return_place(&stepper->code);
    return true;
}

walk_inline bool v8_is_wasm_frame(const struct v8_stepper *stepper, const struct v8_layout *layout)
{
    return stepper->context == 2ULL * layout->frame_wasm ||
           stepper->context == 2ULL * layout->frame_wasm_to_js;
}

// WebAssembly's code is no part of the heap. False for any other.
walk_inline bool v8_name_wasm(struct v8_stepper *stepper, struct walk_port *port,
                              const struct v8_layout *layout, const struct native_walk *walk,
                              struct jit_step *out)
{
    if (walk->interrupted && stepper->return_place == V8_IN_FRAME) {
        // A call goes through a table of jumps.
        const u64 *general = walk->registers.general;
        u64 word = HAS_LINK_REGISTER ? general[REGISTER_LINK % REGISTER_COUNT]
                                     : v8_slot(stepper, port, general[REGISTER_SP]);
        if (port_read(port, word - 8, &stepper->room, 8) &&
            v8_ends_with_call_of(stepper->room, word, walk->registers.pc))
            stepper->return_place = V8_AT_ENTRY;
    }
    bool is_wrapper = stepper->context == 2ULL * layout->frame_wasm_to_js;
    v8_name_kind(out, is_wrapper ? V8_WRAPPER : V8_WASM);
    return v8_is_wasm_frame(stepper, layout);
}

// Completes the site's function. Baseline code does not know its own, so the closure must tell.
walk_inline bool v8_find_function_of_code(struct v8_stepper *stepper, struct walk_port *port,
                                          const struct v8_config *config,
                                          const struct native_walk *walk, struct v8_code_site *site,
                                          u64 start)
{
    const struct v8_layout *layout = &config->layout;
    struct v8_known_function *known = &site->function;
    if (v8_was_just_met(stepper, known))
        return true;
    u64 shared = v8_shared_of_closure(stepper, port, config);
    if (!shared || shared != known->shared || !v8_script_is_same(stepper, port, known)) {
        u64 *room = &stepper->room;
        u64 code = v8_code_at(port, room, layout, start);
        if (site->kind != layout->kind_baseline) {
            if (!v8_identify_code(port, layout, code, &stepper->identity))
                return false;
            // A builtin that is moving its return address may have left a stale one in its place.
            if (!walk->interrupted && shared != stepper->identity.shared &&
                v8_forwarded(port, room, shared) !=
                    v8_forwarded(port, room, stepper->identity.shared))
                return false;
        } else if (!v8_identify_function(port, layout, shared, &stepper->identity)) {
            return false;
        }
        v8_remember_identity(stepper, known);
    }
    v8_note_met(stepper, known);
    return true;
}

walk_inline void v8_name_compiled(struct v8_stepper *stepper, struct walk_port *port,
                                  const struct v8_config *config, const struct native_walk *walk,
                                  struct v8_code_site *site, u64 start, struct jit_step *out)
{
    u64 offset = walk->registers.pc - start;
    bool is_baseline = site->kind == config->layout.kind_baseline;
    if (stepper->return_place != V8_IN_FRAME || !stepper->closure)
        stepper->closure = walk->registers.general[V8_REGISTER_FUNCTION];
    if (!v8_find_function_of_code(stepper, port, config, walk, site, start))
        v8_name_kind(out, V8_LOST);
    else if (is_baseline)
        v8_name_frame(out, V8_BASELINE, site->function.shared, site->function.cookie,
                      (s64)(offset - !walk->interrupted));
    else
        v8_name_frame(out, walk->interrupted ? V8_OPTIMIZED_INTERRUPTED : V8_OPTIMIZED_CALL, start,
                      site->function.cookie, (s64)offset);
}

enum v8_place { V8_PLACE_NONE, V8_PLACE_HEAP, V8_PLACE_ELSEWHERE };

// With V8_PLACE_NONE, `out` is complete.
walk_inline enum v8_place v8_find_code(struct v8_stepper *stepper, struct walk_port *port,
                                       const struct v8_config *config,
                                       const struct native_walk *walk, struct v8_code_site *site,
                                       u64 key, bool is_guess, struct jit_step *out)
{
    const struct v8_layout *layout = &config->layout;
    u64 address = walk->registers.pc - !walk->interrupted;
    if (!stepper->scan_end) {
        if (site->key == key && v8_site_is_current(stepper, port, layout, site, address))
            return V8_PLACE_HEAP;
        struct v8_page *page = v8_find_page(stepper, port, config, address);
        if (page->copy && address - page->copy < config->builtins_size) {
            out->pc = walk->registers.pc - page->copy + config->builtins;
            out->verdict = JIT_IN_COPY;
            out->flags = JIT_USED_FP;
            return V8_PLACE_NONE;
        }
        if (!walk->interrupted && stepper->context == 2ULL * layout->frame_wasm)
            return V8_PLACE_ELSEWHERE;
        if (page->skips_left && (walk->interrupted || !stepper->closure)) {
            page->key = --page->skips_left ? page->key : 0;
            return V8_PLACE_ELSEWHERE;
        }
        stepper->scan_end = address - layout->stream_header + 1;
        bool is_unlikely = stepper->context == 2ULL * layout->frame_wasm ||
                           (is_guess && !v8_has_function(stepper, port, config));
        stepper->scan_reach = is_unlikely ? V8_SHORT_REACH : V8_CODE_LIMIT;
    }
    enum v8_search search = v8_search_code(stepper, port, layout, address, site);
    if (search == V8_SEARCH_GOES_ON) {
        out->verdict = JIT_AGAIN;
        return V8_PLACE_NONE;
    }
    stepper->scan_end = 0;
    bool is_conclusive =
        stepper->scan_reach == V8_CODE_LIMIT || stepper->context == 2ULL * layout->frame_wasm;
    v8_page_for(stepper, address)->skips_left =
        search == V8_SEARCH_FAILED && is_conclusive ? V8_FOREIGN_SKIPS : 0;
    if (search == V8_SEARCH_FAILED)
        return V8_PLACE_ELSEWHERE;
    site->key = key;
    v8_find_prologue(stepper, port, layout, site, v8_site_start(site, address));
    return V8_PLACE_HEAP;
}

// Sets `return_place` for code in the heap that has not built its frame yet.
walk_inline void v8_mind_prologue(struct v8_stepper *stepper, struct walk_port *port,
                                  const struct v8_layout *layout, const struct native_walk *walk,
                                  const struct v8_code_site *site, u64 offset)
{
    if (walk->interrupted && offset < site->prologue_size)
        stepper->return_place = V8_AT_ENTRY;
    // Baseline code is then in the builtin that builds its frame. That ends with an object, and the
    // bytes before one can pass for a call.
    if (HAS_LINK_REGISTER || walk->interrupted || site->kind != layout->kind_baseline ||
        offset != site->prologue_size)
        return;
    u64 top = v8_slot(stepper, port, walk->registers.general[REGISTER_SP]);
    if (v8_follows_call(stepper, port, top) && v8_type(port, &stepper->room, top) == V8_NO_TYPE)
        stepper->return_place = 0;
}

// Weeds out most guesses before any search is made. Where a copy of the builtins runs, the
// original may not be in memory.
walk_inline bool v8_may_be_frame(struct v8_stepper *stepper, struct walk_port *port,
                                 const struct v8_config *config, const struct native_walk *walk)
{
    enum { TYPE_LIMIT = 128 };
    u64 pc = walk->registers.pc;
    bool is_typed = stepper->context - 1 < TYPE_LIMIT && !(stepper->context & 1);
    if (walk->interrupted || v8_original_of(stepper, config, pc) != pc)
        return true;
    return (is_typed || v8_is_object(stepper->closure)) &&
           (v8_in_builtins(config, pc) || v8_follows_call(stepper, port, pc));
}

// Reads the slots that tell what kind of frame it is.
walk_inline void v8_open_frame(struct v8_stepper *stepper, struct walk_port *port,
                               const struct native_walk *walk)
{
    stepper->fp = walk->registers.general[REGISTER_FP];
    stepper->context = v8_frame_slot(stepper, port, walk, V8_SLOT_CONTEXT);
    stepper->closure =
        stepper->context & 1 ? v8_frame_slot(stepper, port, walk, V8_SLOT_FUNCTION) : 0;
    stepper->return_place = V8_IN_FRAME;
}

// The builtin's frame stands for the function that is being deoptimised.
walk_inline void v8_step_from_deoptimizer(struct v8_stepper *stepper, struct walk_port *port,
                                          const struct v8_config *config,
                                          const struct native_walk *walk, struct jit_step *out)
{
    out->verdict = JIT_BROKEN;
    out->flags = JIT_USED_FP;
    if (!v8_open_copied_frame(stepper, port, config, walk, out))
        return;
    const struct v8_function_site *site = v8_find_function(stepper, port, config);
    if (site && site->function.script)
        v8_name_frame(out, V8_INTERPRETED, site->function.shared, site->function.cookie,
                      V8_NO_POSITION);
    v8_return_to(stepper, config, out, out->pc, out->code.id != 0);
}

walk_inline void v8_step(struct v8_stepper *stepper, struct walk_port *port,
                         const struct v8_config *config, const struct native_walk *walk,
                         enum jit_origin origin, struct jit_step *out)
{
    const struct v8_layout *layout = &config->layout;
    u64 pc = walk->registers.pc, address = pc - !walk->interrupted;
    if (!stepper->scan_end) {
        if (!native_walk_knows(walk, REGISTER_FP))
            return;
        if (!walk->interrupted && v8_is_deoptimizing(config, v8_original_of(stepper, config, pc))) {
            v8_step_from_deoptimizer(stepper, port, config, walk, out);
            return;
        }
        v8_open_frame(stepper, port, walk);
        if (origin == JIT_FROM_GUESS && !v8_may_be_frame(stepper, port, config, walk))
            return;
    }

    bool is_builtin = v8_in_builtins(config, address), may_be_compiled = false;
    if (is_builtin && origin == JIT_FROM_NATIVE && !walk->interrupted) {
        u64 key = v8_key(stepper, pc);
        *v8_framed_builtin_for(stepper, key) = key;
    } else if (!is_builtin) {
        if (address - (config->builtins - config->text_before) < config->text_size)
            return;
        u64 key = v8_key(stepper, address / V8_CODE_ALIGNMENT);
        struct v8_code_site *site = &stepper->sites[key % V8_CODE_SLOTS];
        enum v8_place place =
            v8_find_code(stepper, port, config, walk, site, key, origin == JIT_FROM_GUESS, out);
        if (place == V8_PLACE_NONE ||
            (walk->interrupted && !v8_find_return_place(stepper, port, walk)))
            return;
        if (place == V8_PLACE_ELSEWHERE) {
            // The first page of a copy of the builtins may not be in memory.
            is_builtin = may_be_compiled =
                !walk->interrupted && v8_has_function(stepper, port, config);
            if (!is_builtin && !v8_name_wasm(stepper, port, layout, walk, out))
                return;
        } else {
            u64 start = v8_site_start(site, address);
            v8_mind_prologue(stepper, port, layout, walk, site, pc - start);
            // With --interpreted-frames-native-stack each function has a copy of a builtin.
            is_builtin = site->kind == layout->kind_regexp - 1;
            if (site->kind >= layout->kind_baseline)
                v8_name_compiled(stepper, port, config, walk, site, start, out);
            else
                v8_name_kind(out, site->kind == layout->kind_regexp ? V8_REGEXP : V8_WRAPPER);
        }
    }
    if (is_builtin && stepper->closure && stepper->return_place == V8_IN_FRAME)
        v8_name_by_closure(stepper, port, config, walk, may_be_compiled, out);
    v8_leave(stepper, port, config, walk, out);
}
