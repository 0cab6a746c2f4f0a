#include "runtime/v8/translations.h"

#include "base/cursor.h"

// The opcodes start with the interpreter's two kinds of frame, and builtins' two. They end with one
// that has two operands, and the one that repeats a run of an earlier translation.
enum { INTERPRETED_OPCODES = 2, JAVASCRIPT_OPCODES = 4, LEAST_OPCODES = 24, OPERAND_LIMIT = 8 };

struct operation {
    u32 opcode;
    u64 operands[OPERAND_LIMIT];
};

void translation_opcodes_find(struct bytes constants, struct translation_opcodes *out)
{
    static const u32 after_interpreted[] = { 3, 3, 2, 1, 3, 4, 3 };
    const u8 *found = constants.size ? memmem(constants.data, constants.size, after_interpreted,
                                              sizeof(after_interpreted))
                                     : NULL;
    if (!found)
        return;
    struct cursor in =
        cursor_at(constants, (size_t)(found - constants.data) - INTERPRETED_OPCODES * sizeof(u32));
    for (u32 i = 0; i < sizeof(out->operands) && !out->count; i++) {
        u32 count = cursor_u32(&in);
        if (in.failed || count > OPERAND_LIMIT)
            return;
        out->operands[i] = (u8)count;
        if (i >= LEAST_OPCODES && count == 1 && out->operands[i - 1] == 2)
            out->count = i + 1;
    }
}

// A run that is repeated gets the last opcode, with its length as the operand.
static struct operation take_operation(const struct translation_opcodes *opcodes, struct cursor *in)
{
    struct operation operation = { .opcode = cursor_u8(in) };
    if (operation.opcode >= opcodes->count)
        return (struct operation){ opcodes->count - 1, { operation.opcode - opcodes->count } };
    for (u32 i = 0; i < opcodes->operands[operation.opcode]; i++)
        operation.operands[i] = cursor_varint(in);
    return operation;
}

static s32 signed_operand(u64 operand)
{
    return (operand & 1 ? -1 : 1) * (s32)(operand >> 1 & INT32_MAX);
}

bool translation_frames(const struct translation_opcodes *opcodes, struct bytes translations,
                        u32 offset, translated_frames *out)
{
    enum { BEGIN_LOOKBACK, BEGIN_JAVASCRIPT_FRAMES = 2 };
    out->count = 0;
    if (!opcodes->count)
        return false;
    struct cursor in = cursor_at(translations, offset);
    struct operation begin = take_operation(opcodes, &in);
    // A run repeats the operations at the same places in the earlier one.
    struct cursor earlier = cursor_at(translations, offset - begin.operands[BEGIN_LOOKBACK]);
    take_operation(opcodes, &earlier);
    u64 repeats = 0;
    for (s32 left = signed_operand(begin.operands[BEGIN_JAVASCRIPT_FRAMES]); left > 0;) {
        struct operation operation = take_operation(opcodes, &earlier);
        if (!repeats) {
            struct operation own = take_operation(opcodes, &in);
            repeats = own.opcode == opcodes->count - 1 ? own.operands[0] : 0;
            operation = repeats ? operation : own;
        }
        if (in.failed || (repeats && earlier.failed))
            return false;
        repeats -= repeats != 0;
        left -= operation.opcode < JAVASCRIPT_OPCODES;
        if (operation.opcode < INTERPRETED_OPCODES)
            vector_push(out, (struct translated_frame){ signed_operand(operation.operands[0]),
                                                        signed_operand(operation.operands[1]) });
    }
    return out->count != 0;
}
