// HotSpot's part in the native walk: see walk/jit_step.h.
#pragma once

#include "runtime/hotspot/walk/compiled.h"
#include "runtime/hotspot/walk/continuations.h"
#include "runtime/hotspot/walk/stubs.h"

walk_inline void hotspot_steps_begin(struct hotspot_stepper *stepper, struct walk_port *port,
                                     const struct hotspot_config *config)
{
    if (stepper->described_image == stepper->common.image)
        return;
    hotspot_describe(stepper, port, config);
    hotspot_describe_continuations(stepper, port, config);
}

walk_inline enum return_fit hotspot_may_return_to(const struct hotspot_stepper *stepper,
                                                  const struct hotspot_config *config, u64 word)
{
    return hotspot_in_code_cache(stepper, word) ? RETURN_ALWAYS : RETURN_NEVER;
}

walk_inline void hotspot_step_by_code(struct hotspot_stepper *stepper, struct walk_port *port,
                                      const struct hotspot_config *config,
                                      const struct native_walk *walk, enum hotspot_callee callee,
                                      struct jit_step *out)
{
    u64 pc = walk->registers.pc;
    if (walk->interrupted &&
        (walk->known != ALL_REGISTERS || !port_read(port, pc - sizeof(stepper->code.before),
                                                    &stepper->code, sizeof(stepper->code))))
        return;

    struct hotspot_call_site *site = hotspot_site_for(stepper, pc);
    if (hotspot_in_interpreter(stepper, pc)) {
        hotspot_step_interpreted(stepper, port, config, walk, callee, out);
        return;
    }
    if (pc == stepper->call_stub_return) {
        // Java has begun to run, so the interpreter has given back the room that it did not need.
        stepper->described_image = stepper->common.image;
        hotspot_name_frame(out, HOTSPOT_ENTRY, 1, 0, 0);
        hotspot_step_to_native(stepper, port, hotspot_fp(walk) + 16, out);
        return;
    }
    if (walk->interrupted || !hotspot_site_is_current(stepper, port, &config->blob, site, pc)) {
        if (!hotspot_find_blob(stepper, port, config, pc, &stepper->blob))
            return;
        if (!stepper->blob.is_method) {
            hotspot_step_from_stub(stepper, port, config, walk, out);
            return;
        }
        if (walk->interrupted) {
            if (hotspot_step_interrupted(stepper, port, config, walk, out))
                hotspot_confirm_caller(stepper, port, config, walk, out);
            return;
        }
        hotspot_remember_site(stepper, site, pc);
    }
    hotspot_step_from_call(stepper, port, config, walk, site, callee, out);
}

// Whether the innermost of a run of frames can have called the code that freezes them.
walk_inline bool hotspot_may_freeze(const struct hotspot_stepper *stepper,
                                    const struct native_walk *walk, const struct jit_step *step)
{
    bool calls_vm = stepper->callee == CALLEE_STUB_WITH_FRAME ||
                    (step->code.flags == HOTSPOT_INTERPRETED && step->code.position >= 0);
    return step->code.id == stepper->statics[HOTSPOT_YIELD_METHOD] ||
           (stepper->statics[HOTSPOT_PREEMPT_STUB] && calls_vm && !walk->interrupted);
}

walk_inline void hotspot_step(struct hotspot_stepper *stepper, struct walk_port *port,
                              const struct hotspot_config *config, const struct native_walk *walk,
                              enum jit_origin origin, struct jit_step *out)
{
    u64 pc = walk->registers.pc;
    if (!hotspot_in_code_cache(stepper, pc))
        return;
    if (origin != JIT_FROM_OWN) {
        stepper->callee = CALLEE_OTHER;
        stepper->frozen.end = 0;
        stepper->may_freeze = true;
    }
    stepper->is_guess = HAS_LINK_REGISTER && origin == JIT_FROM_GUESS;
    enum hotspot_callee callee = stepper->callee;
    stepper->callee = CALLEE_OTHER;
    out->verdict = JIT_BROKEN;
    if (pc == stepper->statics[HOTSPOT_RETURN_BARRIER] && !walk->interrupted) {
        hotspot_step_from_barrier(stepper, port, config, walk->registers.general[REGISTER_SP], out);
        return;
    }
    hotspot_step_by_code(stepper, port, config, walk, callee, out);
    if (stepper->frozen.end)
        hotspot_leave_frozen(stepper, port, config, walk, out);
    if (origin != JIT_FROM_OWN)
        stepper->may_freeze = hotspot_may_freeze(stepper, walk, out);
}
