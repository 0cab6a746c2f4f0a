// The frames that a deoptimisation would build at a call. In Maglev's code only these tell exactly
// what it has inlined there.
#pragma once

#include "base/vector.h"

// The number of operands of each opcode. The opcodes differ from release to release.
struct translation_opcodes {
    u32 count; // 0 if they are not known.
    u8 operands[64];
};

struct translated_frame {
    s32 bytecode_offset;
    s32 function; // An index into the code's literals.
};

typedef vector(struct translated_frame) translated_frames;

// Looks for V8's own table of them among a file's constants.
void translation_opcodes_find(struct bytes constants, struct translation_opcodes *out);

// Replaces `out` with the JavaScript frames of the translation at that offset, the outermost first.
// False if it is corrupt.
bool translation_frames(const struct translation_opcodes *opcodes, struct bytes translations,
                        u32 offset, translated_frames *out);
