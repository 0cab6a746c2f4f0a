// Reads the few kinds of term that names are made of.
#include "base/text.h"
#include "runtime/beam/internal.h"

enum {
    TABLE_SEGMENTS = 120, // In the table of atoms.
    SEGMENT_ATOMS = 1024,
    ATOM_BYTES_LIMIT = 4 * 255,
    STRING_LIMIT = 1024,
    FIRST_RELEASE_WITH_BINARIES = 28,
};

enum { TAG_MASK = 3, TAG_LIST = 1, POINTER_MASK = 7, SMALL_BITS = 4, TAG_SMALL = 15, NIL = 0x3b };
enum { HEADER_MASK = 0x3f, HEADER_SUB_BITS = 0x24, HEAP_BITS_DATA = 16 };

struct atom {
    u64 next, hash, index;
    s16 size, latin1_size;
    u32 order;
    u64 name; // Its bytes, or later a binary that holds them.
};

// A short binary holds its bytes. A long one has an address, and a start in bits.
static u64 bytes_of_binary(struct memory *memory, u64 term)
{
    u64 words[3], address = term & ~(u64)POINTER_MASK;
    if ((beam_word(memory, address) & HEADER_MASK) != HEADER_SUB_BITS)
        return address + HEAP_BITS_DATA;
    return memory_read(memory, address, words, sizeof(words))
               ? (words[1] & ~(u64)TAG_MASK) + words[2] / 8
               : 0;
}

bool beam_add_atom(const struct beam *vm, struct memory *memory, u64 term, struct buffer *out)
{
    u64 index = term >> BEAM_ATOM_TAG_BITS;
    u64 segments =
        beam_word(memory, vm->file->symbols[BEAM_ATOM_TABLE] + vm->bias + TABLE_SEGMENTS);
    u64 segment = beam_word(memory, segments + index / SEGMENT_ATOMS * sizeof(u64));
    struct atom atom;
    if (!beam_is_atom(term) ||
        !memory_read(memory, beam_word(memory, segment + index % SEGMENT_ATOMS * sizeof(u64)),
                     &atom, sizeof(atom)) ||
        (u32)atom.index != index || (u16)atom.size > ATOM_BYTES_LIMIT)
        return false;
    if (vm->file->release >= FIRST_RELEASE_WITH_BINARIES)
        atom.name = bytes_of_binary(memory, atom.name);
    u8 text[ATOM_BYTES_LIMIT];
    if (atom.size && !memory_read(memory, atom.name, text, (u16)atom.size))
        return false;
    text_add_utf8(out, (struct bytes){ text, (u16)atom.size });
    return true;
}

bool beam_add_string(struct memory *memory, u64 list, struct buffer *out)
{
    for (u32 count = 0; count < STRING_LIMIT && (list & TAG_MASK) == TAG_LIST; count++) {
        u64 cell[2];
        if (!memory_read(memory, list & ~(u64)POINTER_MASK, cell, sizeof(cell)) ||
            (cell[0] & TAG_SMALL) != TAG_SMALL || (cell[0] >> SMALL_BITS) - 1 >= 0x10ffff)
            return false;
        text_add_code_point(out, (u32)(cell[0] >> SMALL_BITS));
        list = cell[1];
    }
    return list == NIL;
}
