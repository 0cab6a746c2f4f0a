// The machine code of one function, or of a split-off part of one, with where its instructions come
// from. It refers to no table, so that it says the same in any recording. docs/format.md has the
// encoding.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/interner.h"

enum { MACHINE_CODE_MAX_SIZE = 256 << 10, MACHINE_CODE_MAX_DEPTH = 256 };

// A line of a function, which is inlined at the site `caller` unless that is 0.
struct code_site {
    u32 caller;
    u32 function, file; // In `texts`.
    u32 line;
};

// What holds for the instruction at `offset`. A site also holds for those up to the next.
struct code_note {
    u32 offset;
    u32 value;
};

typedef vector(struct code_note) code_notes;

// All zeros is an empty one. Without bytes, it says that its file has had several builds that
// cannot be told apart.
struct machine_code {
    struct interner texts;
    u32 path, build_id; // As its module has them, in `texts`.
    u32 machine;        // As in an ELF header.
    u64 elf_addr;
    struct buffer bytes;
    vector(struct code_site) sites; // Site n is item n - 1, and its caller has a lower number.
    code_notes runs;                // Sites, or 0. In order of offset.
    code_notes callees;             // The names of what calls and jumps leave for. Likewise.
};

void machine_code_free(struct machine_code *code);
void machine_code_encode(const struct machine_code *code, struct buffer *out);

// Takes the next one of a chunk. Free `out` after a failure too.
must_use bool machine_code_decode(struct cursor *in, struct machine_code *out);

static inline const char *machine_code_text(const struct machine_code *code, u32 id)
{
    return interner_text(&code->texts, id);
}

// All zeros for site 0.
static inline struct code_site machine_code_site(const struct machine_code *code, u32 number)
{
    return number ? code->sites.items[number - 1] : (struct code_site){ 0 };
}

static inline bool machine_code_holds(const struct machine_code *code, u64 elf_addr)
{
    return elf_addr - code->elf_addr < code->bytes.count;
}
