// The frames of a virtual thread that are not on the stack.
//
// When it parks, its frames are frozen into chunks on the Java heap. They are thawed a few at a
// time, and the outermost of those returns to a barrier. In a chunk they lie as they did on the
// stack, but with distances in place of addresses. Outside them all is the entry into the
// continuation, which is a frame of the carrier thread's.
#pragma once

#include "runtime/hotspot/walk/code_cache.h"

enum {
    HOTSPOT_ENTRY_SEARCH_LIMIT =
        32, // Steps of 16 bytes, past the arguments of the outermost frame.
    HOTSPOT_ENTRY_CONTINUATION = 16, // Where the entry refers to its object.
    HOTSPOT_EMPTY_CHUNK_LIMIT = 4,
};

walk_inline u64 hotspot_static(struct hotspot_stepper *stepper, struct walk_port *port,
                               const struct hotspot_config *config, enum hotspot_static which,
                               u32 size)
{
    return hotspot_read(stepper, port, config->text_start + config->statics[which], size);
}

walk_shared int hotspot_describe_continuations(struct hotspot_stepper *stepper,
                                               struct walk_port *port,
                                               const struct hotspot_config *config)
{
    if (!stepper || !port || !config)
        return 0;
    for (u32 i = 0; i < HOTSPOT_STATIC_COUNT; i++) {
        u32 size = i < HOTSPOT_FIRST_INT ? sizeof(u64) : i < HOTSPOT_FIRST_FLAG ? sizeof(u32) : 1;
        stepper->statics[i] =
            config->statics[i] ? hotspot_static(stepper, port, config, i, size) : 0;
    }
    return 0;
}

walk_inline u64 hotspot_reference(struct hotspot_stepper *stepper, struct walk_port *port,
                                  u64 address)
{
    const u64 *statics = stepper->statics;
    if (!statics[HOTSPOT_HAS_NARROW_OOPS])
        return hotspot_read(stepper, port, address, sizeof(u64));
    u64 narrow = hotspot_read(stepper, port, address, sizeof(u32));
    return narrow ? statics[HOTSPOT_HEAP_BASE] + (narrow << statics[HOTSPOT_HEAP_SHIFT] % 32) : 0;
}

// The frame pointer of an interpreted caller is saved as a distance from its slot.
walk_inline void hotspot_thaw_link(const struct hotspot_stepper *stepper, u64 slot,
                                   struct jit_step *out)
{
    out->fp = hotspot_in_interpreter(stepper, out->pc) ? slot + out->fp * sizeof(u64) : 0;
}

// Steps to the innermost frame of a chunk or of its parents, or else to the entry.
walk_shared int hotspot_enter_chunk(struct hotspot_stepper *stepper, struct walk_port *port,
                                    u64 chunk, struct jit_step *out)
{
    if (!stepper || !port || !out)
        return 0;
    const u64 *statics = stepper->statics;
    out->flags |= JIT_CALLER_ON_OTHER_STACK;
    for (u32 i = 0; chunk && i < HOTSPOT_EMPTY_CHUNK_LIMIT; i++) {
        u64 start = chunk + statics[HOTSPOT_CHUNK_STACK];
        u64 top = hotspot_read(stepper, port, chunk + statics[HOTSPOT_CHUNK_SP], sizeof(u32));
        u64 bottom =
            hotspot_read(stepper, port, chunk + statics[HOTSPOT_CHUNK_BOTTOM], sizeof(u32));
        chunk = hotspot_reference(stepper, port, chunk + statics[HOTSPOT_CHUNK_PARENT]);
        if (top >= bottom)
            continue;
        stepper->frozen.end = start + bottom * sizeof(u64);
        stepper->frozen.parent = chunk;
        hotspot_leave_frame(stepper, port, out, start + top * sizeof(u64));
        hotspot_thaw_link(stepper, out->sp - 16, out);
        return 0;
    }
    stepper->frozen.end = 0;
    hotspot_return_to(stepper, out, chunk ? 0 : statics[HOTSPOT_ENTRY_RETURN],
                      stepper->frozen.entry, 0);
    return 0;
}

// Where the frame of the entry begins, or 0.
walk_shared u64 hotspot_find_entry(struct hotspot_stepper *stepper, struct walk_port *port,
                                   const struct hotspot_config *config, u64 sp)
{
    if (!stepper || !port || !config ||
        !hotspot_find_blob(stepper, port, config, stepper->statics[HOTSPOT_ENTRY_RETURN],
                           &stepper->blob))
        return 0;
    for (u32 i = 0; i < HOTSPOT_ENTRY_SEARCH_LIMIT; i++) {
        u64 entry = ((sp + 15) & ~15ULL) + i * 16, cfa = entry + stepper->blob.frame_size;
        if (hotspot_is_caller(stepper, port, config, hotspot_slot(stepper, port, cfa - 8), cfa))
            return entry;
    }
    return 0;
}

walk_inline void hotspot_step_from_barrier(struct hotspot_stepper *stepper, struct walk_port *port,
                                           const struct hotspot_config *config, u64 sp,
                                           struct jit_step *out)
{
    const u64 *statics = stepper->statics;
    hotspot_name_frame(out, HOTSPOT_BARRIER, 1, 0, 0);
    // These two methods are made when they are first called.
    if (!statics[HOTSPOT_ENTRY_RETURN] || !statics[HOTSPOT_YIELD_METHOD]) {
        hotspot_describe_continuations(stepper, port, config);
        stepper->may_freeze = true;
    }
    u64 entry = stepper->frozen.entry = hotspot_find_entry(stepper, port, config, sp);
    if (!entry)
        return;
    stepper->callee = CALLEE_METHOD;
    // Those two collectors leave references stale until the program next loads them.
    u64 chunk = 0;
    if (!stepper->may_freeze && !statics[HOTSPOT_USES_Z] && !statics[HOTSPOT_USES_SHENANDOAH]) {
        u64 continuation = hotspot_slot(stepper, port, entry + HOTSPOT_ENTRY_CONTINUATION);
        chunk = hotspot_reference(stepper, port, continuation + statics[HOTSPOT_TAIL_CHUNK]);
    }
    hotspot_enter_chunk(stepper, port, chunk, out);
    if (!stepper->frozen.end)
        out->code.kind = MANAGED_MISSING;
}

// Completes the step from a frozen frame.
walk_inline void hotspot_leave_frozen(struct hotspot_stepper *stepper, struct walk_port *port,
                                      const struct hotspot_config *config,
                                      const struct native_walk *walk, struct jit_step *out)
{
    u64 link = out->sp - 16, reach = out->sp + 16;
    if (out->code.flags == HOTSPOT_INTERPRETED) {
        link = hotspot_fp(walk);
        u64 locals = hotspot_slot(stepper, port, link - (config->fixed_slots - 2U) * sizeof(u64));
        reach = link + (locals + 1) * sizeof(u64);
    } else if (out->code.flags != HOTSPOT_COMPILED_CALL) {
        out->verdict = JIT_BROKEN;
        return;
    }
    if (reach >= stepper->frozen.end)
        hotspot_enter_chunk(stepper, port, stepper->frozen.parent, out);
    else
        hotspot_thaw_link(stepper, link, out);
}
