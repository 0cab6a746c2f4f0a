// The rule at a place in a function. Its unwind data lists what the prologue does, last first.
// Epilogues are not described, and are known by their instructions.
#pragma once

#include "runtime/dotnet/walk/state.h"

enum dotnet_unwind_operation {
    DOTNET_PUSH,
    DOTNET_ALLOCATE_LARGE,
    DOTNET_ALLOCATE_SMALL,
    DOTNET_SET_FP,
    DOTNET_SAVE,
    DOTNET_SAVE_FAR,
    DOTNET_SET_FP_LARGE = 11,
};

enum {
    DOTNET_UNWIND_HEAD_BYTES = 4,
    DOTNET_UNWIND_CODES = 24,
    DOTNET_UNWIND_CHAINED = 4 << 3,
    DOTNET_MACHINE_FP = 5, // The number of rbp in machine code.
    DOTNET_EPILOGUE_BYTES = 16,
};

// Returns how many further codes are its operand, or -1.
walk_inline int dotnet_undo(struct dotnet_rule *rule, const u16 *code, u32 frame_register,
                            bool is_done)
{
    u32 operation = code[0] >> 8 & 15, info = code[0] >> 12;
    u32 large = code[1] | (u32)code[2] << 16;
    if (operation == DOTNET_PUSH) {
        if (is_done && info == DOTNET_MACHINE_FP)
            rule->fp_slot = (s32)rule->size;
        rule->size += is_done * sizeof(u64);
        return 0;
    }
    if (operation == DOTNET_ALLOCATE_SMALL) {
        rule->size += is_done * (info + 1) * sizeof(u64);
        return 0;
    }
    if (operation == DOTNET_ALLOCATE_LARGE) {
        rule->size += is_done * (info ? large : code[1] * sizeof(u64));
        return info ? 2 : 1;
    }
    if (operation == DOTNET_SAVE || operation == DOTNET_SAVE_FAR)
        return info == DOTNET_MACHINE_FP ? -1 : operation == DOTNET_SAVE ? 1 : 2;
    if ((operation != DOTNET_SET_FP && operation != DOTNET_SET_FP_LARGE) ||
        frame_register % 16 != DOTNET_MACHINE_FP)
        return -1;
    if (is_done)
        *rule = (struct dotnet_rule){
            0, -1, (operation == DOTNET_SET_FP ? frame_register / 16 : large) * 16, true
        };
    return operation == DOTNET_SET_FP ? 0 : 2;
}

// Sets `found.rule` for that offset in `function`.
walk_shared int dotnet_read_rule(struct dotnet_stepper *stepper, struct walk_port *port, u64 offset)
{
    if (!stepper || !port)
        return 0;
    u64 address = stepper->code_base + stepper->function.unwind_data;
    const u8 *head = stepper->copy.bytes; // Flags, size of the prologue, codes, frame register.
    if (!port_read(port, address, &stepper->copy, DOTNET_UNWIND_HEAD_BYTES) ||
        head[0] & DOTNET_UNWIND_CHAINED)
        return 0;
    u64 count = head[2];
    asm volatile("" : "+r"(count));
    if (count > DOTNET_UNWIND_CODES ||
        !port_read(port, address, &stepper->copy, DOTNET_UNWIND_HEAD_BYTES + count * sizeof(u16)))
        return 0;

    stepper->found.rule = (struct dotnet_rule){ .fp_slot = -1 };
    int operands = 0;
    for (u32 i = 0; i < DOTNET_UNWIND_CODES && i < head[2]; i++) {
        const u16 *code = &stepper->copy.shorts[DOTNET_UNWIND_HEAD_BYTES / sizeof(u16) + i];
        operands = operands ? operands - 1
                            : dotnet_undo(&stepper->found.rule, code, head[3], (u8)*code <= offset);
        if (operands < 0)
            return 0;
        asm volatile("" ::: "memory"); // With the rule in memory, the verifier's paths merge.
    }
    return 1;
}

// A return, or a tail call. A jump through a register has the prefix 0x48 only if it is one.
walk_inline bool dotnet_leaves_function(const struct dotnet_stepper *stepper, const u8 *code,
                                        u64 offset)
{
    const struct dotnet_function *function = &stepper->function;
    u32 distance = code[1] | code[2] << 8 | code[3] << 16 | (u32)code[4] << 24;
    if (code[0] == 0xe9)
        return (u32)(offset + 5 + distance) >= function->end - function->start;
    return code[0] == 0xc3 || (code[0] == 0xff && code[1] == 0x25) ||
           ((code[0] & 0xf8) == 0x48 && code[1] == 0xff && (code[2] & 0x38) == 0x20);
}

// Replaces `found.rule` if only pops are left before the function leaves. Nothing else pops.
walk_shared int dotnet_check_epilogue(struct dotnet_stepper *stepper, struct walk_port *port,
                                      u64 offset)
{
    if (!stepper || !port)
        return 0;
    u64 size = stepper->function.end - stepper->function.start - offset;
    size = size < DOTNET_EPILOGUE_BYTES ? size : DOTNET_EPILOGUE_BYTES;
    asm volatile("" : "+r"(size));
    stepper->copy.words[0] = stepper->copy.words[1] = 0;
    if (size > DOTNET_EPILOGUE_BYTES ||
        !port_read(port, stepper->code_base + stepper->function.start + offset, &stepper->copy,
                   size))
        return 0;
    const u8 *code = stepper->copy.bytes;
    struct dotnet_rule rule = { .fp_slot = -1 };
    for (u32 i = 0; i < DOTNET_EPILOGUE_BYTES; i++) {
        if (code[i] == 0x58 + DOTNET_MACHINE_FP)
            rule.fp_slot = (s32)rule.size;
        i += code[i] == 0x41; // For r8 to r15.
        if ((code[i] & 0xf8) != 0x58)
            break;
        rule.size += sizeof(u64);
    }
    if (rule.size || dotnet_leaves_function(stepper, code, offset))
        stepper->found.rule = rule;
    return 1;
}
