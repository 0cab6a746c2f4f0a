// The step from generated code that is no method. Few such stubs say what their frame is like, so a
// caller counts only if its call is seen to lead into the stub's blob.
#pragma once

#include "runtime/hotspot/walk/interpreted.h"

enum { HOTSPOT_C2_STUB_FRAME_LIMIT = 64 };

// The first eight bytes of the names of blobs whose code jumps on without a frame.
#define HOTSPOT_VTABLE_STUBS 0x6320656c62617476ULL       // "vtable chunks"
#define HOTSPOT_INLINE_CACHES 0x6143656e696c6e49ULL      // "InlineCacheBuffer"
#define HOTSPOT_METHOD_HANDLES 0x6148646f6874654dULL     // "MethodHandles adapters"
#define HOTSPOT_ADAPTERS 0x204932432f433249ULL           // "I2C/C2I adapters"
#define HOTSPOT_C1_STUB 0x69746e7552203143ULL            // "C1 Runtime ", and from JDK 24 the name
#define HOTSPOT_UNWIND_STUB 0x655f646e69776e75ULL        // "unwind_exception Runtime1 stub"
#define HOTSPOT_SIGNATURE_HANDLERS 0x732065766974616eULL // "native signature handlers"

#define HOTSPOT_UPCALL_STUB 0x735f6c6c61637075ULL // "upcall_stub"
#define HOTSPOT_FLUSH_STUB 0x63695f6873756c66ULL  // "flush_icache_stub"

// Where native code calls Java.
walk_inline void hotspot_step_to_native(struct hotspot_stepper *stepper, struct walk_port *port,
                                        u64 cfa, struct jit_step *out)
{
    hotspot_leave_frame(stepper, port, out, cfa);
    out->flags = JIT_USED_FP;
    out->verdict = hotspot_in_code_cache(stepper, out->pc) ? JIT_BROKEN : JIT_TO_NATIVE;
}

// These two are false if the stub's frame is of another kind. Most have a frame pointer.
walk_shared int hotspot_leave_linked_stub(struct hotspot_stepper *stepper, struct walk_port *port,
                                          const struct hotspot_config *config,
                                          const struct native_walk *walk, struct jit_step *out)
{
    if (!stepper || !port || !config || !walk || !out)
        return 0;
    u64 sp = walk->registers.general[REGISTER_SP], fp = hotspot_fp(walk);
    // The barrier at a method's entry has a word between the two.
    for (u32 gap = 0; gap < 2 && fp - sp < HOTSPOT_STUB_FRAME_LIMIT; gap++) {
        u64 cfa = fp + (2 + gap) * sizeof(u64);
        u64 pc = hotspot_slot(stepper, port, cfa - 8);
        if (hotspot_stub_returns_to(stepper, port, config, pc, cfa)) {
            hotspot_return_to(stepper, out, pc, cfa, hotspot_slot(stepper, port, fp));
            return 1;
        }
    }
    return 0;
}

// A stub that has a size may be jumped to, or may have patched the call. Its frame is whole where
// the frame pointer says so, or for one of C2's, the code.
walk_shared int hotspot_leave_sized_stub(struct hotspot_stepper *stepper, struct walk_port *port,
                                         const struct hotspot_config *config,
                                         const struct native_walk *walk, struct jit_step *out)
{
    if (!stepper || !port || !config || !walk || !out)
        return 0;
    u64 sp = walk->registers.general[REGISTER_SP], fp = hotspot_fp(walk);
    const struct hotspot_blob *blob = &stepper->blob;
    bool is_built_by_c2 = blob->frame_size - 1 < HOTSPOT_C2_STUB_FRAME_LIMIT &&
                          !hotspot_is_off_alignment(sp) && blob->frame_complete > 0 &&
                          (s64)(walk->registers.pc - blob->code) >= blob->frame_complete &&
                          !(walk->interrupted && hotspot_code_has_only_fp(&stepper->code));
    if (is_built_by_c2 || (blob->frame_size && fp + 16 == sp + blob->frame_size)) {
        hotspot_leave_frame(stepper, port, out, sp + blob->frame_size);
        if (hotspot_is_caller(stepper, port, config, out->pc, out->sp))
            return 1;
        out->verdict = JIT_BROKEN;
    }
    return 0;
}

// An adapter moves the arguments between the conventions of compiled code and of the interpreter.
// The sender's stack pointer is in its register only from some point on.
walk_inline void hotspot_step_from_adapter(struct hotspot_stepper *stepper, struct walk_port *port,
                                           const struct hotspot_config *config,
                                           const struct native_walk *walk, struct jit_step *out)
{
    hotspot_return_from_adapter(stepper, port, walk, out);
    u64 pc = out->pc, cfa = out->sp, sender_sp = hotspot_sender_sp(config, walk);
    stepper->callee = CALLEE_METHOD;
    if (!hotspot_in_compiled_code(stepper, pc))
        return;
    bool is_unmoved = hotspot_is_caller(stepper, port, config, pc, cfa);
    bool is_moved = sender_sp - cfa - 1 < HOTSPOT_STUB_FRAME_LIMIT &&
                    hotspot_is_caller(stepper, port, config, pc, sender_sp);
    out->sp = is_moved ? sender_sp : cfa;
    if (is_moved == is_unmoved)
        out->verdict = JIT_BROKEN;
}

walk_inline bool hotspot_step_past(struct hotspot_stepper *stepper, struct walk_port *port,
                                   const struct hotspot_config *config,
                                   const struct native_walk *walk, u64 words, struct jit_step *out)
{
    hotspot_return_past(stepper, port, walk, words, out);
    stepper->callee = CALLEE_METHOD;
    if (!hotspot_is_caller(stepper, port, config, out->pc, out->sp))
        out->verdict = JIT_BROKEN;
    return true;
}

// False if the blob is of another kind.
walk_shared int hotspot_step_from_jump(struct hotspot_stepper *stepper, struct walk_port *port,
                                       const struct hotspot_config *config,
                                       const struct native_walk *walk, struct jit_step *out)
{
    if (!stepper || !port || !config || !walk || !out)
        return 0;
    u64 name = hotspot_read(stepper, port, stepper->blob.name, sizeof(name));
    if (name == HOTSPOT_C1_STUB)
        name = hotspot_read(stepper, port, stepper->blob.name + sizeof("C1 Runtime"), sizeof(name));
    // This one calls with the stack aligned, under the return address of the method that it ends.
    if (name == HOTSPOT_UNWIND_STUB && !walk->interrupted)
        return hotspot_step_past(stepper, port, config, walk, 1, out);
    if (!walk->interrupted)
        return 0;
    if (name == HOTSPOT_ADAPTERS || name == HOTSPOT_METHOD_HANDLES) {
        hotspot_step_from_adapter(stepper, port, config, walk, out);
        return 1;
    }
    if (name != HOTSPOT_VTABLE_STUBS && name != HOTSPOT_INLINE_CACHES &&
        name != HOTSPOT_SIGNATURE_HANDLERS)
        return 0;
    return hotspot_step_past(stepper, port, config, walk, 0, out);
}

// The JVM's own code calls stubs too. Any frame of Java's in between would be larger than this lets
// pass, since it has the call stub's outside it.
walk_inline void hotspot_step_to_vm(struct hotspot_stepper *stepper, struct walk_port *port,
                                    const struct hotspot_config *config,
                                    const struct native_walk *walk, struct jit_step *out)
{
    u64 sp = walk->registers.general[REGISTER_SP], fp = hotspot_fp(walk);
    u64 from_call_stub = walk->registers.pc - stepper->call_stub_return + HOTSPOT_CALL_STUB_BEFORE;
    bool in_call_stub = from_call_stub < HOTSPOT_CALL_STUB_BEFORE + HOTSPOT_CALL_STUB_AFTER;
    u64 name = hotspot_read(stepper, port, stepper->blob.name, sizeof(name));
    bool is_upcall = name == HOTSPOT_UPCALL_STUB;
    struct unwind_rule rule = { .kind = RULE_FRAME_POINTER };
    if (name == HOTSPOT_FLUSH_STUB)
        rule = rule_at_entry();
    else if (walk->interrupted)
        rule_outside_frame(hotspot_nearby_code(&stepper->code), &rule);
    if (rule.kind != RULE_FRAME_POINTER) {
        hotspot_step_to_native(stepper, port, sp + (u32)rule.cfa_offset, out);
        out->fp = fp;
        if (HAS_LINK_REGISTER) {
            out->pc = walk->registers.general[REGISTER_LINK % REGISTER_COUNT];
            out->verdict = walk->interrupted ? JIT_TO_NATIVE : JIT_BROKEN;
        }
    } else if (fp - sp <
               (in_call_stub || is_upcall ? HOTSPOT_STUB_FRAME_LIMIT : HOTSPOT_CALL_STUB_FRAME)) {
        hotspot_step_to_native(stepper, port, fp + 16, out);
    }
    if (!is_upcall && (out->pc < config->text_start || out->pc >= config->text_end))
        out->verdict = JIT_BROKEN;
}

// `stepper->blob` is the stub's.
walk_inline void hotspot_step_from_stub(struct hotspot_stepper *stepper, struct walk_port *port,
                                        const struct hotspot_config *config,
                                        const struct native_walk *walk, struct jit_step *out)
{
    const struct hotspot_blob *blob = &stepper->blob;
    u64 sp = walk->registers.general[REGISTER_SP];
    hotspot_name_frame(out, HOTSPOT_STUB, blob->address, blob->name,
                       (s64)(native_walk_frame(walk).address - blob->address));
    if (blob->frame_size && !walk->interrupted) {
        hotspot_leave_frame(stepper, port, out, sp + blob->frame_size);
        stepper->callee = CALLEE_STUB_WITH_FRAME;
        out->flags = JIT_FIXED_SIZE;
        if (out->verdict == JIT_TO_OWN || stepper->is_guess)
            return;
        out->verdict = JIT_BROKEN;
    }
    out->flags = JIT_USED_FP;
    if (hotspot_step_from_jump(stepper, port, config, walk, out))
        return;
    if (!hotspot_leave_linked_stub(stepper, port, config, walk, out) &&
        !hotspot_leave_sized_stub(stepper, port, config, walk, out) &&
        !hotspot_leave_bare_stub(stepper, port, config, walk, out))
        hotspot_step_to_vm(stepper, port, config, walk, out);
}
