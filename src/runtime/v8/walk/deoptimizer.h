// While the deoptimiser works out the frames that are to replace an optimised one, that one is off
// the stack, and only a copy of it is left.
#pragma once

#include "runtime/v8/walk/functions.h"

// Whether that is where the deoptimiser's builtin is returned to from that work.
walk_inline bool v8_is_deoptimizing(const struct v8_config *config, u64 pc)
{
    const u16 *returns = config->deoptimizer.returns;
    u64 offset = pc - config->builtins;
    return offset && (offset == returns[0] || offset == returns[1] || offset == returns[2]);
}

// Sets `closure`, and the caller's registers. The builtin has pushed the deoptimiser where the
// frame began, and then has aligned the stack.
walk_inline bool v8_open_copied_frame(struct v8_stepper *stepper, struct walk_port *port,
                                      const struct v8_config *config,
                                      const struct native_walk *walk, struct jit_step *out)
{
    u64 *words = stepper->block.words;
    out->sp = v8_slot(stepper, port, walk->registers.general[REGISTER_SP]) + sizeof(u64);
    u64 deoptimizer = v8_slot(stepper, port, out->sp - sizeof(u64));
    u64 copy = v8_field(port, &stepper->room, deoptimizer + 1, config->deoptimizer.input);
    u64 size = (u32)v8_field(port, &stepper->room, copy + 1, 0);
    u64 height = out->sp - walk->registers.general[REGISTER_FP];
    u64 fp = copy + config->deoptimizer.content + size - height;
    if (height < 16 || height > size || !port_read(port, fp + (u64)V8_SLOT_FUNCTION, words, 32))
        return false;
    stepper->closure = words[1] & 1 ? words[0] : 0;
    out->fp = words[2];
    out->pc = words[3];
    return true;
}
